"""From an image in any common form to upright 8-bit sRGB, with Pillow."""

import io
import math
import threading
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gamut import in_srgb

MAX_PIXELS = 250_000_000  # some phones take 200 million
_FORMATS = {
    "JPEG": ".jfif .jpe .jpeg .jpg",
    "PNG": ".apng .png",
    "WEBP": ".webp",
    "HEIF": ".heic .heics .heif .heifs .hif",
    "AVIF": ".avif .avifs",
    "TIFF": ".tif .tiff",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".pbm .pfm .pgm .pnm .ppm",
    "JPEG2000": ".j2c .j2k .jp2 .jpc .jpf .jpx",
}
SUFFIXES = frozenset(" ".join(_FORMATS.values()).split())

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_NEARLY = 0.97
_HUGE = 60_000_000  # pixels; to bound memory, threads decode such images in turn
_one_huge_image = threading.Lock()
_pillow_settings = threading.Lock()  # its limit on pixels is global, as are the warning filters


@cache
def _teach_pillow_heic() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _formats(source: Path | bytes) -> list[str]:
    """pillow-heif's wheels hold GPL code, so it is loaded only for a file that may need it."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        start = file.read(12)
    if start[4:8] == b"ftyp" and not start[8:].startswith(b"avi"):
        _teach_pillow_heic()
        return list(_FORMATS)
    return [name for name in _FORMATS if name != "HEIF"]


def open_image(source: Path | bytes) -> Image.Image:
    """Reads the header alone."""
    formats = _formats(source)
    file = source if isinstance(source, Path) else io.BytesIO(source)
    with _pillow_settings, warnings.catch_warnings(action="ignore"):
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            return Image.open(file, "r", formats)
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def from_array(name: str, array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise WildSplatError(
            f"{name} has shape {list(array.shape)}. Pass [height, width] for grey, or "
            "[height, width, channels] for RGB or RGBA."
        )
    if array.dtype.kind == "f":
        # Renders and resampling overshoot slightly; 0..255 and -1..1 are mistakes.
        if not (array.min() >= -0.25 and array.max() <= 1.5):
            raise WildSplatError(
                f"{name} holds floats from {array.min():g} to {array.max():g}. "
                "Scale them to 0..1, or pass uint8."
            )
        array = np.rint(array.clip(0, 1) * 255).astype(np.uint8)
    elif array.dtype == np.uint16:
        array = np.rint(array / np.float32(257)).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise WildSplatError(f"{name} holds {array.dtype}. Pass uint8, uint16 or floats in 0..1.")
    return Image.fromarray(array)


def reduced_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    scale = min(1, long_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _jpeg_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """A size that the decoder gives directly, if one falls just short. That halves the time.

    A quarter of a 12-megapixel photo is 1000 or 1008 pixels wide.
    """
    for divisor in (2, 4, 8):
        if _NEARLY * long_side <= max(width, height) // divisor <= long_side:
            return max(1, width // divisor), max(1, height // divisor)
    return reduced_size(width, height, long_side)


def _tags(image: Image.Image, directory: IFD | None = None) -> Mapping[int, Any]:
    """EXIF's first directory, or another. Damage there is no reason to lose the photo."""
    with _pillow_settings, warnings.catch_warnings(action="ignore"):
        try:
            return dict(image.getexif().get_ifd(directory) if directory else image.getexif())
        except Exception:  # Pillow raises many types
            return {}


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation still to be applied to a loaded image."""
    orientation = _tags(image).get(Base.Orientation)
    return int(orientation) if orientation in _TO_UPRIGHT else 1


def upright_srgb(
    image: Image.Image, long_side: int, *, may_change: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """uint8 [H, W, 3], and where it is opaque if it has alpha.

    If `image` may change, a JPEG is decoded at a reduced size.
    """
    is_jpeg = may_change and image.format in ("JPEG", "MPO")
    size = (_jpeg_size if is_jpeg else reduced_size)(*image.size, long_side)
    draft = image.draft(None, size) if may_change else None
    with _one_huge_image if image.width * image.height > _HUGE else nullcontext():
        image.load()
        small = _in_bytes(image).resize(size, Image.Resampling.LANCZOS, draft and draft[1], 3.0)
    if (orientation := orientation_of(image)) > 1:
        small = small.transpose(_TO_UPRIGHT[orientation])
    mask = None
    if small.mode in ("LA", "RGBA"):
        small, mask = small.convert(small.mode[:-1]), np.asarray(small.getchannel("A")) >= 128
    profile, named = image.info.get("icc_profile"), image.info.get("nclx_profile", {})
    pixels = np.array(_to_srgb(small, profile))
    return pixels if profile else in_srgb(pixels, named.get("color_primaries")), mask


def _in_bytes(image: Image.Image) -> Image.Image:
    """As L, RGB or CMYK, or as one of the first two with alpha."""
    if image.mode.startswith("I"):
        return from_array("The photo", np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        return from_array("The photo", np.asarray(image))
    mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    mode += "A" * image.has_transparency_data
    return image if image.mode == mode else image.convert(mode)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
        except ImageCms.PyCMSError:
            converted = None  # Viewers too show a photo with a broken profile as sRGB.
        image = converted or image
    return image.convert("RGB")


def focal_prior(image: Image.Image, width: int, height: int) -> float | None:
    """The focal length that EXIF suggests, in pixels of an image of this size."""
    tags = _tags(image, IFD.Exif)

    def positive(tag: int) -> float:
        try:
            return value if 0 < (value := float(tags[tag])) < math.inf else 0
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return 0

    if equivalent := positive(Base.FocalLengthIn35mmFilm):
        return equivalent / FULL_FRAME_DIAGONAL_MM * math.hypot(width, height)
    unit = _MM_PER_RESOLUTION_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    on_sensor = positive(Base.FocalLength) * positive(Base.FocalPlaneXResolution) / unit
    sensor_side = max(positive(Base.ExifImageWidth), positive(Base.ExifImageHeight))
    relative = on_sensor / (sensor_side or max(width, height))
    # Editors that shrink a photo often keep the sensor's resolution, which gives absurd values.
    return relative * max(width, height) if 0.25 < relative < 6 else None
