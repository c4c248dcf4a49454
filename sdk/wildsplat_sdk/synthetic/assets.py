"""Optional photographed textures and skies."""

import numpy as np

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.folders import images_in
from wildsplat_sdk.photos import load_photo

GAMMA = 2.2


def random_image(rng: np.random.Generator, folder: PathLike) -> np.ndarray:
    """One of a folder's images, in linear RGB."""
    paths = images_in(as_path(folder))
    pixels = load_photo(paths[rng.integers(len(paths))], long_side=4096).pixels
    return (pixels.astype(np.float32) / 255) ** GAMMA
