"""Wide-gamut colours that a video or a HEIC names by number (ITU-T H.273), with no ICC profile."""

import numpy as np

# From linear RGB in these primaries to linear sRGB: BT.2020, and Display P3.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_CODES = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_CODES > 0.04045, ((_CODES + 0.055) / 1.055) ** 2.4, _CODES / 12.92)


def in_srgb(pixels: np.ndarray, primaries: int | None) -> np.ndarray:
    """uint8 RGB, whose curve is taken as sRGB's. HLG's is made to be shown so."""
    if primaries not in _TO_SRGB:
        return pixels
    linear = (_LINEAR[pixels] @ np.array(_TO_SRGB[primaries], np.float32).T).clip(0, 1)
    curved = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return np.rint(255 * curved).astype(np.uint8)
