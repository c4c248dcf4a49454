"""Photos as people have them: folders, videos, paths, bytes, PIL images and arrays."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from wildsplat_sdk import decoding, folders
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.masking import painted_over
from wildsplat_sdk.plugins import needing_packages
from wildsplat_sdk.progress import Progress, silent

MAX_PHOTOS = 5000
MAX_FILE_BYTES = 2 << 30
_PREVIEW_SIDE = 192

PhotoSource = PathLike | bytes | Image.Image | np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Photo:
    name: str
    pixels: np.ndarray  # uint8 [H, W, 3]: upright sRGB, reduced
    width: int  # of the upright photo at its original size
    height: int
    focal_px: float | None = None  # EXIF's suggestion, in original pixels
    path: Path | None = None
    orientation: int = 1  # the EXIF orientation that was applied
    mask: np.ndarray | None = None  # bool [H, W]: False where the photo is to be ignored

    def with_mask(self, mask: np.ndarray) -> "Photo | Skipped":
        """Ignoring also the pixels where `mask`, of the size of `pixels`, is False."""
        kept = mask if self.mask is None else mask & self.mask
        if kept.all():
            return self
        if not kept.any():
            return Skipped(self.name, "it is wholly transparent or masked; pass it without alpha")
        return replace(self, pixels=painted_over(self.pixels, kept), mask=kept)

    @property
    def with_alpha(self) -> np.ndarray:
        """As the core takes it: the pixels, with the mask as a fourth channel if there is one."""
        if self.mask is None:
            return self.pixels
        return np.dstack([self.pixels, self.mask * np.uint8(255)])


@dataclass(frozen=True)
class Skipped:
    """An input that cannot be used."""

    name: str
    reason: str


def load_photo(source: PhotoSource, *, long_side: int = 1024) -> Photo:
    """One photo, reduced so that neither side is over `long_side`."""
    source = _checked(source)
    photo = _load(source, source.name if isinstance(source, Path) else "The photo", long_side)
    if isinstance(photo, Skipped):
        raise WildSplatError(f"{photo.name} cannot be used: {photo.reason}.")
    return photo


def load_photos(
    photos: PathLike | Iterable[PhotoSource],
    *,
    long_side: int = 1024,
    threads: int = 0,
    progress: Progress = silent,
    most: int = MAX_PHOTOS,
    choose: Callable[[list[Photo | Skipped], int], list[Photo | Skipped]] | None = None,
) -> list[Photo | Skipped]:
    """One entry for each input: a folder's images in name order, a video's keyframes, or a list.

    `threads` of 0 uses every core, up to 8. Of more than `most` photos, `choose` is shown small
    previews, and only those that it does not skip are decoded in full.
    """
    sources = photo_sources(photos)
    if isinstance(sources, Path):
        return _keyframes(sources, long_side, progress)
    by_path = folders.short_names([source for source in sources if isinstance(source, Path)])
    names = [by_path[s] if isinstance(s, Path) else f"photo {i}" for i, s in enumerate(sources)]

    def load(given: Sequence[object], side: int, step: str) -> list[Photo | Skipped]:
        loaded = []
        pool = ThreadPoolExecutor(threads if threads > 0 else min(8, os.cpu_count() or 1))
        try:
            for photo in pool.map(_load, given, names, [side] * len(given)):
                loaded.append(photo)
                progress(step, len(loaded) / len(given))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # a large photo must not delay Ctrl-C
        return loaded

    wanted: Sequence[object] = sources
    if choose and len(sources) > most:
        previews = choose(load(sources, _PREVIEW_SIDE, "choosing photos"), most)
        wanted = [
            p if isinstance(p, Skipped) else s for p, s in zip(previews, sources, strict=True)
        ]
    return load(wanted, long_side, "reading photos")


def photo_sources(photos: PathLike | Iterable[PhotoSource]) -> list[PhotoSource] | Path:
    """The photos one by one, or the path of a video."""
    if not isinstance(photos, str | os.PathLike):
        return [_checked(source) for source in _listed(photos)]
    if (path := _existing(photos)).is_dir():
        return _listed(folders.images_in(path, unread=True))
    return [path] if path.suffix.lower() in decoding.SUFFIXES else path


def _listed(photos: Iterable[PhotoSource]) -> list[PhotoSource]:
    single = isinstance(photos, bytes | bytearray) or getattr(photos, "ndim", 4) < 3
    if single or not isinstance(photos, Iterable):
        raise WildSplatError(
            f"photos must be a folder, a video or a list of photos, not {type(photos).__name__}."
        )
    if isinstance(photos, np.ndarray) and photos.ndim == 3 and photos.shape[2] <= 4:
        raise WildSplatError("photos is a single image. Pass a list of photos.")
    sources = list(islice(photos, MAX_PHOTOS + 1))
    if not sources:
        raise WildSplatError("0 photos were given. A scene needs at least 2.")
    if len(sources) > MAX_PHOTOS:
        raise WildSplatError(f"Over {MAX_PHOTOS} photos were given. Pass fewer, or their video.")
    return sources


def _existing(source: PathLike) -> Path:
    if not os.fspath(source) or not os.path.exists(as_path(source)):  # noqa: PTH110  for long names
        raise WildSplatError(f"{os.fspath(source)!r} does not exist. Check the path.")
    return as_path(source)


def _checked(source: PhotoSource) -> PhotoSource:
    return _existing(source) if isinstance(source, str | os.PathLike) else source


def _keyframes(path: Path, long_side: int, progress: Progress) -> list[Photo | Skipped]:
    with needing_packages(f"Reading {path} as a video"):
        from wildsplat_sdk.video import keyframes

    return [
        Photo(name=f"frame_{k.index:06}", pixels=k.pixels, width=k.width, height=k.height)
        for k in keyframes(path, long_side, progress)
    ]


def _unreadable(path: Path) -> str | None:
    if path.is_dir():
        raise WildSplatError(f"{path} is a folder, where one photo was expected. Name the photo.")
    if not path.exists():
        return "it is a link to a file that is gone; copy the photo itself"
    if path.stat().st_size > MAX_FILE_BYTES:
        return f"it is over {MAX_FILE_BYTES >> 30} GB; shrink it"
    return folders.UNREAD.get(path.suffix.lower())


def _load(source: object, name: str, long_side: int) -> Photo | Skipped:
    """A bad argument raises; bad content is skipped."""
    if isinstance(source, Skipped):
        return source
    path = source if isinstance(source, Path) else None
    if reason := path and _unreadable(path):
        return Skipped(name, reason)
    given: Path | bytes | Image.Image
    if path or isinstance(source, bytes | bytearray | memoryview):
        given = path or bytes(source)  # type: ignore[call-overload]
    elif isinstance(source, Image.Image):
        given = source
    elif hasattr(source, "__array__"):
        given = decoding.from_array(name, np.asarray(source))
    else:
        raise WildSplatError(
            f"{name} is a {type(source).__name__}. Pass a path, bytes, a PIL image or an array."
        )
    too_large = f"it has over {decoding.MAX_PIXELS // 10**6} megapixels; shrink it"
    try:
        opened = (
            nullcontext(given) if isinstance(given, Image.Image) else decoding.open_image(given)
        )
        with opened as image:
            width, height = image.size
            if width * height > decoding.MAX_PIXELS:
                return Skipped(name, too_large)
            pixels, mask = decoding.upright_srgb(image, long_side, may_change=image is not given)
            orientation = decoding.orientation_of(image)
            focal = decoding.focal_prior(image, width, height)
    except Image.DecompressionBombError:
        return Skipped(name, too_large)
    except ModuleNotFoundError:
        return Skipped(name, "it is HEIC; run `pip install pillow-heif`, or save it as JPEG")
    except UnidentifiedImageError:
        return Skipped(name, "it is not an image in a known format; save it as JPEG or PNG")
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        return Skipped(name, f"it cannot be decoded ({str(error).strip()}); use a whole copy")
    if orientation >= 5:
        width, height = height, width
    photo = Photo(
        name=name,
        pixels=pixels,
        width=width,
        height=height,
        focal_px=focal,
        path=path,
        orientation=orientation,
    )
    return photo if mask is None else photo.with_mask(mask)
