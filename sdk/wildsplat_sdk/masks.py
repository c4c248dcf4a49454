"""The caller's masks, which say what to ignore in each photo."""

import os
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.photos import Photo, PhotoSource, Skipped, load_photo

Masks = PhotoSource | Iterable[PhotoSource | None]

_Image = str | os.PathLike | bytes | Image.Image
_SHAPE_SLACK = 0.03


def apply_masks(photos: Sequence[Photo | Skipped], masks: Masks) -> list[Photo | Skipped]:
    """`masks` is one for all the photos, or one or None for each. Zero marks what to ignore."""
    if isinstance(masks, _Image) or getattr(masks, "ndim", 0) == 2:
        each: list[object] = [masks] * len(photos)
    elif not isinstance(masks, Iterable) or len(each := list(masks)) != len(photos):
        raise WildSplatError(
            f"masks must be one mask, or a list of {len(photos)}: a mask or None for each photo."
        )
    return [
        photo.with_mask(_fitted(mask, photo))
        if isinstance(photo, Photo) and mask is not None
        else photo
        for photo, mask in zip(photos, each, strict=True)
    ]


def _fitted(mask: object, photo: Photo) -> np.ndarray:
    """At the size of the photo's pixels, of which any that it touches is ignored."""
    if isinstance(mask, _Image):
        image = load_photo(mask)
        values = image.pixels.max(2)
        kept = values > values.max() // 2  # resizing and JPEG leave greys
        if image.mask is not None:
            kept &= image.mask
    elif (values := np.asarray(mask)).ndim == 2 and values.size and values.dtype.kind in "buif":
        kept = values != 0
    else:
        raise WildSplatError(
            f"The mask of {photo.name} must be an image, or numbers of shape [height, width]."
        )
    height, width = kept.shape
    if abs(width * photo.height / (height * photo.width) - 1) > _SHAPE_SLACK:
        raise WildSplatError(
            f"{photo.name} is {photo.width}x{photo.height}, but its mask is {width}x{height}. "
            "Give a mask with the upright photo's proportions."
        )
    hidden = Image.fromarray((~kept).astype(np.float32))
    return np.asarray(hidden.resize(photo.pixels.shape[1::-1], Image.Resampling.BOX)) == 0
