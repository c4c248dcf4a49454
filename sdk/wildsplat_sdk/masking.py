"""Hiding the pixels of a photo that are to be ignored."""

import numpy as np
from PIL import Image, ImageFilter

_SMOOTHINGS = 3


def painted_over(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """RGB in which what `mask` does not keep is a smooth blend of what it does, which is not none.

    So the hidden colours reach nothing, and their outline gives the solver no false features.
    """
    return np.array(_filled(Image.fromarray(pixels), Image.fromarray(mask)).convert("RGB"))


def _filled(image: Image.Image, mask: Image.Image) -> Image.Image:
    alpha = mask.convert("L").point(lambda value: 255 * (value > 0))
    image.putalpha(alpha)
    if np.asarray(alpha).all():
        return image
    half = image.reduce(2)  # which weighs colours by alpha
    blend = _filled(half, half.getchannel("A")).resize(image.size, Image.Resampling.BILINEAR)
    for _ in range(_SMOOTHINGS):
        blend = Image.composite(image, blend, alpha).filter(ImageFilter.BoxBlur(1))
    return Image.composite(image, blend, alpha)
