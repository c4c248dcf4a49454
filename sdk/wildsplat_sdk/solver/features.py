"""SIFT features that are found as readily at dusk and in shadow as in sunlight."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wildsplat_sdk.solver.effort import Effort

MIN_SIDE = 48
SMOOTHING = 0.65  # before the photo is reduced, in its new pixels
# How much agreement in direction counts beside the descriptor. Most photos are held upright, but
# this is small enough that a turned one still matches.
UPRIGHT_WEIGHT = 0.3
CODE_LENGTH, CODE_SAMPLE = 64, 3000


@dataclass(frozen=True, eq=False)
class Features:
    """One photo's features, strongest first. Image vectors are complex numbers, x + iy."""

    pixels: np.ndarray  # complex64 [N], centres at +0.5
    frames: np.ndarray  # complex64 [N]: length is the size in pixels, angle the direction
    descriptors: np.ndarray  # uint8 [N, 128]
    width: int
    height: int

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def long_side(self) -> int:
        return max(self.width, self.height)

    def vectors(self, rows: np.ndarray | slice) -> np.ndarray:
        """Unit vectors whose dot product is the likeness: RootSIFT, then the direction."""
        counts, frames = self.descriptors[rows].astype(np.float32), self.frames[rows]
        root = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
        direction = as_rows(UPRIGHT_WEIGHT * frames / abs(frames))
        return np.hstack([root, direction], dtype=np.float32) / np.hypot(1, UPRIGHT_WEIGHT).item()

    @cached_property
    def spots(self) -> np.ndarray:
        """For each feature, the first at its pixel: SIFT repeats a spot for each direction."""
        _, first, inverse = np.unique(self.pixels, return_index=True, return_inverse=True)
        return first[inverse]

    @cached_property
    def sigmas(self) -> np.ndarray:
        """Expected error of each position, in pixels."""
        return np.hypot(0.25, 0.07 * abs(self.frames))


def as_rows(vectors: np.ndarray) -> np.ndarray:
    """Complex image vectors as float64 [..., 2]."""
    return np.stack([vectors.real, vectors.imag], -1, dtype=np.float64)


def short_codes(features: Sequence[Features]) -> list[np.ndarray]:
    """Each photo's `vectors` along their principal axes: half as long, and as telling."""
    every = sum(map(len, features)) // CODE_SAMPLE + 1
    sample = np.concatenate([own.vectors(np.s_[::every]) for own in features])
    mean = sample.sum(0) / max(len(sample), 1)
    axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -CODE_LENGTH:].copy()
    codes = ((own.vectors(np.s_[:]) - mean) @ axes for own in features)
    return [code / (np.linalg.norm(code, axis=1, keepdims=True) + 1e-9) for code in codes]


def levelled_grey(photo: np.ndarray) -> np.ndarray:
    """Grey with the same mean everywhere, and nearly the same contrast."""
    import cv2

    grey = cv2.cvtColor(np.ascontiguousarray(photo), cv2.COLOR_RGB2GRAY).astype(np.float32)
    height, width = grey.shape

    def local_mean(image: np.ndarray) -> np.ndarray:
        # A whole number of cells, for which resizing is several times faster.
        cells = cv2.copyMakeBorder(image, 0, -height % 8, 0, -width % 8, cv2.BORDER_REPLICATE)
        small = cv2.resize(cells, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        return cv2.resize(cv2.GaussianBlur(small, (0, 0), 4), None, fx=8, fy=8)[:height, :width]

    grey -= local_mean(grey)
    grey /= local_mean(abs(grey)) + 8
    grey *= 0.45
    return cv2.convertScaleAbs(np.tanh(grey, out=grey), alpha=127, beta=127.5)


def detect_features(grey: np.ndarray, effort: Effort) -> Features:
    """Of a photo's `levelled_grey`."""
    import cv2

    height, width = grey.shape
    if min(height, width) < MIN_SIDE:
        return _no_features(width, height)
    scale = min(1, effort.detection_side / max(grey.shape))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Smoothed, because aliasing makes features that no other photo repeats.
    smooth = cv2.GaussianBlur(grey, (0, 0), SMOOTHING / scale) if scale < 1 else grey
    finest = max(1, effort.detection_side / 500)  # so that a smaller size loses few scales
    sift = cv2.SIFT.create(effort.features, 3, 0.01, 20, finest, cv2.CV_8U, True)
    found, descriptors = sift.detectAndCompute(cv2.resize(smooth, size), None)
    if not found:
        return _no_features(width, height)
    table = np.array([(*k.pt, k.size, k.angle, -k.response) for k in found])
    order = np.lexsort(table.T)
    x, y, diameter, angle, _ = table[order].T
    pixels = ((x + 0.5) * width / size[0] + 1j * (y + 0.5) * height / size[1]).astype(np.complex64)
    frames = (diameter / scale * np.exp(1j * np.radians(angle))).astype(np.complex64)
    return Features(pixels, frames, descriptors[order], width, height)


def _no_features(width: int, height: int) -> Features:
    nothing = np.zeros(0, np.complex64)
    return Features(nothing, nothing, np.zeros((0, 128), np.uint8), width, height)
