"""The photos that export calibrates on, and the others that it measures on."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from wildsplat_export.graph_spec import GraphSpec
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.photos import Photo, PhotoSource, load_photos
from wildsplat_sdk.synthetic import generate_place

MOST_PHOTOS = 12


def sample_photos(photos: PathLike | Iterable[PhotoSource] | None) -> list[np.ndarray]:
    """An even spread of `photos`, or else photos of a generated place."""
    if photos is None:
        return [shot.rgb for shot in generate_place().tourist_photos(4, size=448)]
    usable = [photo.pixels for photo in load_photos(photos) if isinstance(photo, Photo)]
    if len(usable) < 2:
        raise WildSplatError(
            f"Calibration needs at least 2 readable photos, not {len(usable)}. Give 8 or so."
        )
    return usable[:: math.ceil(len(usable) / MOST_PHOTOS)]


def calls_on(spec: GraphSpec, photos: Sequence[np.ndarray], area: int) -> list[dict[str, Tensor]]:
    """Inputs for an engine that takes photos, all with the first one's shape and `area` pixels."""
    name = spec.photo_input
    assert name is not None
    axes, sides = spec.dynamic[name], photos[0].shape[:2]
    zoom = math.sqrt(area / math.prod(sides))
    height, width = (
        int(np.clip(round(side * zoom / axis.step) * axis.step, axis.min, axis.max))
        for side, axis in zip(sides, (axes[2], axes[3]), strict=True)
    )
    pictures = (ImageOps.fit(Image.fromarray(rgb), (width, height)) for rgb in photos)
    fitted = np.stack([np.asarray(picture) for picture in pictures])
    images = (torch.from_numpy(fitted).permute(0, 3, 1, 2) / 255).contiguous()
    return [{**spec.defaults, name: part} for part in ([images] if 0 in axes else images.split(1))]
