from dataclasses import dataclass, field

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.errors import WildSplatError

SH_C0 = 0.28209479177387814  # a colour is 0.5 + SH_C0 * sh[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Gaussians:
    """Read-only float32 views, which scenes that differ only in colour share."""

    means: np.ndarray  # [G, 3], measured from `origin`
    quats: np.ndarray  # [G, 4], w first
    scales: np.ndarray  # [G, 3], standard deviations in world units
    opacities: np.ndarray  # [G], 0..1
    sh: np.ndarray  # [G, (degree + 1)^2, 3]
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))  # float64

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            try:
                view = np.ascontiguousarray(value, "f8" if name == "origin" else "f4").view()
            except (TypeError, ValueError) as error:
                raise WildSplatError(f"The Gaussians' {name} must be numbers: {error}") from error
            view.flags.writeable = False
            object.__setattr__(self, name, view)
        if self.origin.shape != (3,) or not np.isfinite(self.origin).all():
            raise WildSplatError("The Gaussians' origin must be three finite numbers.")
        _core.check_shapes(self)

    def __len__(self) -> int:
        return len(self.opacities)


def bulk_of(gaussians: Gaussians) -> tuple[np.ndarray, float]:
    """The median of the means, and their median distance from it, which a far sky barely moves."""
    means = gaussians.means[:: len(gaussians) // 100_000 + 1].astype(np.float64)
    means = means[np.isfinite(means).all(1)]
    if not len(means):
        return np.zeros(3), 0
    centre = np.median(means, 0)
    return centre, float(np.median(np.linalg.norm(means - centre, axis=1)))


def widths(gaussians: Gaussians) -> np.ndarray:
    """Each Gaussian's largest scale."""
    x, y, z = abs(gaussians.scales).T  # NumPy is slow to reduce a short axis
    return np.maximum(np.maximum(x, y), z)


def colour_bytes(sh: np.ndarray) -> np.ndarray:
    """uint8 [G, 3]: each Gaussian's colour, averaged over all directions."""
    return np.rint(255 * (0.5 + SH_C0 * sh[:, 0]).clip(0, 1)).astype(np.uint8)


def unit_quats(quats: np.ndarray) -> np.ndarray:
    """float64, since the squares of float32 can vanish or overflow. Zero stays zero."""
    wide = quats.astype(np.float64)
    return wide / np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None].clip(1e-300)
