"""Checks and conversions for the matrices that describe a camera."""

import numpy as np
from numpy.typing import ArrayLike

from wildsplat_sdk.errors import WildSplatError

_ROUNDING = 5e-3  # rotations printed with three decimals stay inside this
_EXACT = 1e-6  # and float32 ones inside this
_LARGEST = 1e30  # products of a few such numbers stay finite


def numbers(name: str, value: ArrayLike, *shapes: tuple[int, ...]) -> np.ndarray:
    """A finite float64 copy of `value`, in one of `shapes`, if any are given."""
    try:
        array = np.array(value, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise WildSplatError(f"{name} must be numbers: {error}.") from error
    if shapes and array.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise WildSplatError(f"{name} must have shape {wanted}, not {list(array.shape)}.")
    if not np.isfinite(array).all():
        raise WildSplatError(f"{name} is not finite. Replace its NaN or infinite values.")
    if (largest := abs(array).max(initial=0)) > _LARGEST:
        raise WildSplatError(f"{name} holds {largest:.3g}, which is too large. Check its source.")
    return array


def pinhole(value: ArrayLike) -> np.ndarray:
    """[3, 3] intrinsics, checked."""
    form = "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
    k = numbers("intrinsics", value, (3, 3))
    if k[2, :2].any() and not k[:2, 2].any():
        raise WildSplatError(f"intrinsics is transposed. Write it row by row, as {form}.")
    if abs(k[2] - (0, 0, 1)).max() > _EXACT:
        raise WildSplatError(f"intrinsics ends in the row {k[2].tolist()}. Write it as {form}.")
    if min(k[0, 0], k[1, 1]) <= 0:
        raise WildSplatError(
            f"intrinsics has focal lengths {k[0, 0]:g} and {k[1, 1]:g}. Both must be positive; "
            "a negative one means a mirrored image or axes other than OpenCV's."
        )
    if max(abs(k[0, 1]), abs(k[1, 0])) > 1e-4 * k[0, 0]:
        raise WildSplatError(f"intrinsics is skewed. Rectify the photo, and write it as {form}.")
    k[0, 1], k[1, 0], k[2] = 0, 0, (0, 0, 1)
    return k


def rigid(name: str, value: ArrayLike) -> np.ndarray:
    """A [3, 4] or [4, 4] pose as [4, 4], checked to be rigid up to rounding."""
    given = numbers(name, value, (3, 4), (4, 4))
    if len(given) == 4 and abs(given[3] - (0, 0, 0, 1)).max() > _EXACT:
        if abs(given[:, 3] - (0, 0, 0, 1)).max() <= _EXACT:
            raise WildSplatError(
                f"{name} is transposed: its translation lies in the last row. Pass its transpose."
            )
        raise WildSplatError(f"{name} is not rigid: its last row must be [0, 0, 0, 1].")
    stretch = np.linalg.svd(given[:3, :3], compute_uv=False)
    if abs(stretch - 1).max() > _ROUNDING:
        if stretch[0] - stretch[2] < 2 * _ROUNDING * stretch[0]:
            raise WildSplatError(
                f"{name} is scaled by {stretch[1]:.4g}. Divide the scale out of its rotation."
            )
        raise WildSplatError(
            f"{name} is not rigid: it stretches by {stretch[2]:.4g} to {stretch[0]:.4g}. "
            "Pass a rotation and a translation alone, without the intrinsics."
        )
    if np.linalg.det(given[:3, :3]) < 0:
        raise WildSplatError(
            f"{name} is mirrored (determinant -1). Convert it from left-handed axes, "
            "or flip two camera axes in place of one."
        )
    return np.vstack([given[:3], (0, 0, 0, 1)])


def tidy(world_to_camera: np.ndarray) -> np.ndarray:
    """The pose with coarse rounding removed from its rotation, and its centre kept."""
    rotation = world_to_camera[:3, :3]
    if abs(rotation @ rotation.T - np.eye(3)).max() <= _EXACT:
        return world_to_camera
    u, _, vt = np.linalg.svd(rotation)
    return np.vstack([u @ vt @ np.linalg.solve(rotation, world_to_camera[:3]), (0, 0, 0, 1)])


def pose_matrix(quaternion_wxyz: ArrayLike, translation: ArrayLike) -> np.ndarray:
    """[4, 4] from a Hamilton quaternion, w first, and a translation."""
    quaternion = numbers("The quaternion", quaternion_wxyz, (4,))
    length = np.linalg.norm(quaternion)
    if abs(length - 1) > 4 * _ROUNDING:
        raise WildSplatError(f"The quaternion has length {length:.4g}. A rotation's has length 1.")
    w, x, y, z = quaternion / length
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    pose = np.eye(4)
    pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
    pose[:3, 3] = numbers("The translation", translation, (3,))
    return pose


def quaternion_of(rotation: np.ndarray) -> np.ndarray:
    """The unit quaternion of a [3, 3] rotation, w first and not negative."""
    spin = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    trace = np.trace(rotation)
    # This is 4 q q^T, and its longest row is the least touched by rounding.
    outer = np.block([[1 + trace, spin], [spin[:, None], rotation + rotation.T]])
    outer[1:, 1:] += (1 - trace) * np.eye(3)
    row = outer[outer.diagonal().argmax()]
    return row / np.copysign(np.linalg.norm(row), row[0])
