"""antimatter15's .splat: no header, and 32 bytes a Gaussian. It has one colour for each."""

from typing import BinaryIO

import numpy as np

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gaussians import SH_C0, Gaussians, colour_bytes, unit_quats
from wildsplat_sdk.splat_files.limits import check_count

_ROW = np.dtype(
    [
        ("mean", "<f4", 3),
        ("scale", "<f4", 3),
        ("rgb", "u1", 3),
        ("opacity", "u1"),
        ("quat", "u1", 4),
    ]
)
_ROWS_CHECKED = 4096


def encode(gaussians: Gaussians, _bands: int) -> bytes:
    rows = np.empty(len(gaussians), _ROW)
    rows["mean"], rows["scale"] = gaussians.means, abs(gaussians.scales)
    rows["rgb"] = colour_bytes(gaussians.sh)
    rows["opacity"] = np.rint(255 * gaussians.opacities.clip(0, 1))
    quats = unit_quats(gaussians.quats)
    # A byte holds -1 but not +1, and either sign is the same rotation.
    quats[np.flatnonzero(quats > 127 / 128) // 4] *= -1
    rows["quat"] = np.rint(128 * quats + 128)
    return rows.tobytes()


def decode(file: BinaryIO, size: int) -> Gaussians:
    count, rest = divmod(size, _ROW.itemsize)
    if rest:
        raise WildSplatError(
            f"its size is no multiple of {_ROW.itemsize} bytes, so it is cut off or is not a "
            ".splat. Copy or export it again."
        )
    check_count(count)
    _check_rotations(np.frombuffer(file.read(_ROWS_CHECKED * _ROW.itemsize), _ROW))
    file.seek(0)
    rows = np.frombuffer(file.read(size), _ROW)
    return Gaussians(
        means=rows["mean"],
        quats=unit_quats(_quats(rows)),
        scales=rows["scale"],
        opacities=rows["opacity"] / np.float32(255),
        sh=(rows["rgb"][:, None] / np.float32(255) - 0.5) / SH_C0,
    )


def _quats(rows: np.ndarray) -> np.ndarray:
    return rows["quat"] / np.float32(128) - 1


def _check_rotations(rows: np.ndarray) -> None:
    """The format has no signature, but other bytes seldom make unit quaternions."""
    if 2 * np.count_nonzero(abs(np.linalg.norm(_quats(rows), axis=1) - 1) > 0.1) > len(rows):
        raise WildSplatError(
            "its rotations are not unit quaternions, so it is not a .splat. Check its extension."
        )
