"""Finding a small patch of one photo in another, to a fraction of a pixel.

A patch is a centre and two axes, complex [N, 3]. Its samples are centre + x * first + y * second.
"""

from dataclasses import dataclass

import numpy as np

RADIUS = 5
SEARCH = 7  # steps each way along the first axis
ITERATIONS = 3
MIN_FIRST_CORRELATION = 0.55
MIN_CORRELATION = 0.75
LEVELS = 5  # half an octave apart
SHAPE_STIFFNESS = 2.0


def _grid(half_width: int, half_height: int) -> np.ndarray:
    """Rows of 1, x and y for each sample, with x changing slowest."""
    x, y = np.mgrid[-half_width : half_width + 1, -half_height : half_height + 1].reshape(2, -1)
    return np.array([np.ones(len(x)), x, y], np.float32)


SIDE = 2 * RADIUS + 1
PATCH, BORDERED = _grid(RADIUS, RADIUS), _grid(RADIUS + 1, RADIUS + 1)
STRIP = _grid(RADIUS + SEARCH, RADIUS)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A photo at several sizes, one below the other, so that one call samples them all."""

    grey: np.ndarray
    atlas: np.ndarray
    scales: np.ndarray  # [LEVELS, 2]
    tops: np.ndarray

    @staticmethod
    def of(grey: np.ndarray) -> "Pyramid":
        import cv2

        size = np.array(grey.shape[::-1])
        sizes = np.round(size * 0.5 ** (np.arange(LEVELS)[:, None] / 2)).astype(int).clip(1)
        tops = np.cumsum([0, *sizes[:, 1]])
        atlas = np.zeros((tops[-1], size[0]), np.uint8)
        levels: list[np.ndarray] = []
        for top, (width, height) in zip(tops, sizes.tolist(), strict=False):
            source = levels[-2] if len(levels) >= 2 else grey
            levels.append(cv2.resize(source, (width, height), interpolation=cv2.INTER_AREA))
            atlas[top : top + height, :width] = cv2.GaussianBlur(levels[-1], (0, 0), 0.6)
        return Pyramid(grey, atlas, sizes / size, tops[:-1])

    def sample(self, patches: np.ndarray, grid: np.ndarray) -> np.ndarray:
        import cv2

        area = abs((patches[:, 1].conj() * patches[:, 2]).imag)
        level = np.clip(np.log2(area + 1e-9).round(), 0, LEVELS - 1).astype(int)
        x, y = patches.real * self.scales[level, :1], patches.imag * self.scales[level, 1:]
        x[:, 0] -= 0.5
        y[:, 0] += self.tops[level] - 0.5
        maps = x.astype(np.float32) @ grid, y.astype(np.float32) @ grid
        return cv2.remap(self.atlas, *maps, cv2.INTER_LINEAR).astype(np.float32)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", a, b)


def _standardised(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of zero mean and unit length, and their former lengths."""
    samples = samples - samples.mean(1, keepdims=True)
    lengths = np.sqrt(_dot(samples, samples))[:, None] + 1e-3
    return samples / lengths, lengths


def _slide(template: np.ndarray, strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each template's best step along its strip, and whether that is a clear winner."""
    windows = np.lib.stride_tricks.sliding_window_view(strip - 128, SIDE**2, 1)[:, ::SIDE]
    spread = _dot(windows, windows) - np.einsum("nsk->ns", windows) ** 2 / SIDE**2
    scores = _dot(windows, template[:, None]) / np.sqrt(np.maximum(spread, 1))
    best, top = scores.argmax(1), scores.max(1)
    rival = np.where(abs(np.arange(scores.shape[1]) - best[:, None]) > 2, scores, -1).max(1)
    return best - SEARCH, (top > MIN_FIRST_CORRELATION) & (1 - top < 0.8 * (1 - rival))


def align(
    source: Pyramid, target: Pyramid, patches: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which of the source's `patches` were found, at which pixels, and with what sigmas.

    Each is sought along the first axis of its guess, then freed to shift and shear by
    inverse-compositional Lucas-Kanade on the normalised correlation.
    """
    bordered = source.sample(patches, BORDERED).reshape(-1, SIDE + 2, SIDE + 2)
    template, length = _standardised(bordered[:, 1:-1, 1:-1].reshape(-1, SIDE**2))
    steps, clear = _slide(template, target.sample(guesses, STRIP))
    found = np.flatnonzero(clear)
    if not len(found):
        return found, np.zeros(0, complex), np.zeros(0)
    bordered, template, length, warps = (a[found] for a in (bordered, template, length, guesses))
    warps[:, 0] += steps[found] * warps[:, 1]

    along = bordered[:, 2:, 1:-1] - bordered[:, :-2, 1:-1]
    across = bordered[:, 1:-1, 2:] - bordered[:, 1:-1, :-2]
    slopes = np.stack([along, across], 1).reshape(-1, 2, 1, SIDE**2) / (2 * length[..., None, None])
    jacobian = (slopes * PATCH).reshape(-1, 6, SIDE**2)
    jacobian -= jacobian.mean(2, keepdims=True)
    hessian = jacobian @ jacobian.transpose(0, 2, 1)
    inverse = np.linalg.inv(hessian + np.diag([1e-4, SHAPE_STIFFNESS, SHAPE_STIFFNESS] * 2))
    for _ in range(ITERATIONS):
        seen, _ = _standardised(target.sample(warps, PATCH))
        correlation = _dot(seen, template)
        difference = seen / np.maximum(correlation, 0.7)[:, None] - template
        step = (inverse @ (jacobian @ difference[..., None])).reshape(-1, 2, 3)
        warps -= warps[:, 1:2] * step[:, 0] + warps[:, 2:] * step[:, 1]

    variance = (inverse[:, 0, 0] + inverse[:, 3, 3]) * np.maximum(1 - correlation, 0) / SIDE**2
    sigmas = abs(guesses[found, 1]) * np.sqrt(0.08**2 + 8 * variance)
    good = (correlation > MIN_CORRELATION) & (np.hypot(*step[:, :, 0].T) < 0.2)
    return found[good], warps[good, 0], sigmas[good]
