"""Niantic's .spz: how Gaussians are quantised into its six columns of bytes."""

from typing import BinaryIO

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.far_field import drawn_in
from wildsplat_sdk.gaussians import Gaussians, bulk_of, unit_quats, widths
from wildsplat_sdk.splat_files.blocks import in_blocks
from wildsplat_sdk.splat_files.spz_container import Packed, read_packed, to_gzip

_SCALES = np.exp(np.arange(256) / 16 - 10)  # what each byte stands for
_COLOUR_SCALE = 0.15
_MOST_FIXED = 2**23 - 1
_FRACTIONAL_BITS = range(23, 3, -1)  # those that the reference library writes
_STEPS_PER_GAUSSIAN = 8  # positions are at least this much finer than the typical Gaussian is wide
_OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # by the largest of x, y, z, w
_SHIFTS = np.array([20, 10, 0], np.uint32)
# Between right, down, forward and the format's right, up, back, either way.
_FLIP = np.array([1, -1, -1], np.float32)
# Each Gaussian's own axes turn too, as in the reference library. Its shape is the same.
_QUAT_FLIP = np.insert(_FLIP, 0, 1)
_BLOCK = 1 << 14  # Gaussians, whose temporaries then stay in cache


def encode(gaussians: Gaussians, bands: int) -> bytes:
    fitted, bits = _within_range(gaussians)
    sh_signs = _sh_signs(bands)

    def quantise(rows: slice) -> tuple[np.ndarray, ...]:
        fixed = np.rint(fitted.means[rows] * _FLIP * 2.0**bits).astype("<i4")
        sh = fitted.sh[rows, :bands].reshape(len(fixed), 3 * bands) * sh_signs
        return (
            fixed.reshape(-1, 1).view(np.uint8)[:, :3].reshape(-1, 9),
            _bytes(255 * fitted.opacities[rows, None].clip(0, 1)),
            _bytes(255 * (0.5 + _COLOUR_SCALE * sh[:, :3].clip(-9, 9))),
            _bytes(16 * (np.log(abs(fitted.scales[rows]).clip(_SCALES[0])) + 10)),
            _pack_rotations(fitted.quats[rows] * _QUAT_FLIP),
            _bytes(128 + 128 * sh[:, 3:].clip(-1, 1)),
        )

    columns = map(np.concatenate, zip(*in_blocks(quantise, len(fitted), _BLOCK), strict=True))
    return to_gzip(Packed._make([*columns, bits, True]))


def decode(file: BinaryIO, size: int) -> Gaussians:
    packed = read_packed(file, size)
    count, bands = len(packed.alphas), packed.sh.shape[1] // 3 + 1
    means, quats, scales, sh = (np.empty((count, n), np.float32) for n in (3, 4, 3, 3 * bands))

    def restore(rows: slice) -> None:
        words = np.zeros((means[rows].size, 4), np.uint8)
        words[:, 1:] = packed.positions[rows].reshape(-1, 3)  # at the top, so that the sign is kept
        means[rows] = words.view("<i4").reshape(-1, 3) * 2.0 ** -(packed.fractional_bits + 8)
        quats[rows] = _unpack_rotations(packed.rotations[rows])
        scales[rows] = _SCALES[packed.scales[rows]]
        sh[rows, :3] = (packed.colours[rows] / np.float32(255) - 0.5) / _COLOUR_SCALE
        sh[rows, 3:] = packed.sh[rows] / np.float32(128) - 1
        if packed.y_up:
            means[rows] *= _FLIP
            quats[rows] *= _QUAT_FLIP
            sh[rows] *= _sh_signs(bands)

    in_blocks(restore, count, _BLOCK)
    opacities = packed.alphas[:, 0] / np.float32(255)
    return Gaussians(
        means=means, quats=quats, scales=scales, opacities=opacities, sh=sh.reshape(-1, bands, 3)
    )


def _sh_signs(bands: int) -> np.ndarray:
    """What `_FLIP` does to a Gaussian's flattened coefficients."""
    turn = _core.harmonics_rotation(np.diag(_FLIP).ravel().tolist(), bands)
    return np.rint(turn.diagonal()).repeat(3).astype(np.float32)


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _within_range(gaussians: Gaussians) -> tuple[Gaussians, int]:
    """The Gaussians with a far sky drawn in, and the most fractional bits that then hold them."""
    if not len(gaussians):
        return gaussians, _FRACTIONAL_BITS[0]
    typical = float(np.median(widths(gaussians)))
    least = max(np.ceil(np.log2(_STEPS_PER_GAUSSIAN / max(typical, 1e-30))), _FRACTIONAL_BITS[-1])
    reach = _MOST_FIXED / 2.0**least
    offset = abs(bulk_of(gaussians)[0]).max()
    fitted = drawn_in(gaussians, max_scale=_SCALES[-1], max_distance=0.99 * (reach - offset))
    largest, farthest = abs(fitted.scales).max(), float(abs(fitted.means).max())
    if typical < 2 * _SCALES[0] or largest > 1.03 * _SCALES[-1]:
        raise WildSplatError(
            f"A .spz holds Gaussians from {_SCALES[0]:.1g} to {_SCALES[-1]:.0f} units wide, and "
            f"this scene's are typically {typical:.2g} and at most {largest:.2g}. Save a .ply, "
            "or change its units first, with scene.transformed(scale=...)."
        )
    if farthest > reach:
        raise WildSplatError(
            "The scene reaches too far from zero for the 24-bit positions of a .spz. Save a .ply, "
            "or move it first, with scene.transformed(translation=...)."
        )
    return fitted, next(bits for bits in _FRACTIONAL_BITS if farthest * 2**bits <= _MOST_FIXED)


def _pack_rotations(quats: np.ndarray) -> np.ndarray:
    """Two bits name the largest component. Each of the others has a sign and nine bits."""
    xyzw = np.roll(unit_quats(quats), -1, 1)
    largest = abs(xyzw).argmax(1)
    rows = np.arange(len(xyzw))[:, None]
    others = xyzw[rows, _OTHERS[largest]] * np.sign(xyzw[rows, largest[:, None]])
    fields = np.rint(abs(others) * 511 * np.sqrt(2)).astype(np.int64) + 512 * (others < 0)
    words = (fields << _SHIFTS).sum(1) + (largest << 30)
    return words.astype("<u4")[:, None].view(np.uint8)


def _unpack_rotations(stored: np.ndarray) -> np.ndarray:
    if stored.shape[1] == 3:  # version 2 holds x, y and z
        largest, others = np.full(len(stored), 3), stored / 127.5 - 1
    else:
        words = stored.view("<u4")
        fields = words >> _SHIFTS
        largest = words[:, 0] >> 30
        others = np.where(fields & 512, -1, 1) * (fields & 511) / (511 * np.sqrt(2))
    xyzw = np.sqrt((1 - (others**2).sum(1, keepdims=True)).clip(0)).repeat(4, 1)
    np.put_along_axis(xyzw, _OTHERS[largest], others, 1)
    return unit_quats(np.roll(xyzw, 1, 1))
