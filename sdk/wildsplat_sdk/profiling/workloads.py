"""The photos of each case: the caller's or generated ones, cut to a count and resized to files."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from wildsplat_sdk import decoding
from wildsplat_sdk.camera_files import CameraSource, match_cameras
from wildsplat_sdk.camera_files.matching import Known
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.lens import Lens
from wildsplat_sdk.photos import Photo, PhotoSource, load_photos, photo_sources
from wildsplat_sdk.synthetic import generate_place

DEFAULT_VIEWS, DEFAULT_SIZE = 8, 800
_LARGEST_GENERATED = 1024  # the pipeline decodes to no more, so larger photos are enlarged


@dataclass(frozen=True)
class Workload:
    photos: PathLike | list[PhotoSource]
    cameras: CameraSource | None
    spare: PhotoSource  # for `look` and `locate`


def generated(views: int | None, size: int | None, posed: bool, scratch: Path) -> Workload:
    """JPEG files of one place, each in its own light and with its own passers-by."""
    place, size = generate_place(0), size or DEFAULT_SIZE
    drawn = min(size, _LARGEST_GENERATED)
    shots = place.tourist_photos(views or DEFAULT_VIEWS, size=drawn)
    shots.append(place.photograph(place.cameras(1, seed=1, size=drawn)[0], "sunset"))
    photos = [
        Photo(name="", pixels=s.rgb, width=s.camera.width, height=s.camera.height) for s in shots
    ]
    files, cameras = _written(photos, [shot.camera for shot in shots], size, scratch)
    return Workload(files[:-1], cameras[:-1] if posed else None, files[-1])


def supplied(
    photos: PathLike | Iterable[PhotoSource],
    cameras: CameraSource | None,
    views: int | None,
    size: int | None,
    scratch: Path,
) -> Workload:
    """The first `views` photos, untouched unless `size` is given. The spare is the next, if any."""
    sources = photo_sources(photos)
    if isinstance(sources, Path):
        frames = [frame for frame in load_photos(sources) if isinstance(frame, Photo)]
        if views is None and size is None:
            return Workload(sources, cameras, frames[len(frames) // 2].pixels)
        known: list[Known] = [None] * len(frames)
        if cameras is not None:
            matched, known = match_cameras(cameras, frames)
            frames = [frame for frame in matched if isinstance(frame, Photo)]
        sources, known = _written(frames, known, size, scratch)
        cameras, size = known if cameras is not None else None, None
    count = views or len(sources)
    if count > len(sources):
        raise WildSplatError(f"There are {len(sources)} photos, so {count} cannot be profiled.")
    if isinstance(cameras, Iterable) and not isinstance(cameras, str | Mapping):
        cameras = list(cameras)[:count]
    spare = sources[count] if count < len(sources) else sources[count // 2]
    if size is None:
        return Workload(sources[:count], cameras, spare)

    *entries, extra = load_photos([*sources[:count], spare], long_side=size)
    known = [None] * count
    if cameras is not None:
        entries, known = match_cameras(cameras, entries)
    usable = [index for index, entry in enumerate(entries) if isinstance(entry, Photo)]
    kept = [entry for entry in entries if isinstance(entry, Photo)]
    files, known = _written(kept, [known[index] for index in usable], size, scratch)
    if isinstance(extra, Photo):
        (spare,), _ = _written([extra], [None], size, scratch)
    return Workload(files, known if cameras is not None else None, spare)


def _written(
    photos: list[Photo], cameras: list[Known], size: int | None, scratch: Path
) -> tuple[list[PhotoSource], list[Known]]:
    """As files with a long side of `size`, so that decoding is timed too."""
    folder = Path(mkdtemp(dir=scratch))
    files: list[PhotoSource] = []
    resized: list[Known] = []
    for index, (photo, camera) in enumerate(zip(photos, cameras, strict=True)):
        scale = size / max(photo.width, photo.height) if size else 1
        shape = max(1, round(photo.width * scale)), max(1, round(photo.height * scale))
        exif = Image.Exif()
        if photo.focal_px:
            per_pixel = decoding.FULL_FRAME_DIAGONAL_MM / math.hypot(photo.width, photo.height)
            exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = round(photo.focal_px * per_pixel)
        path = folder / f"{index}.{'jpg' if photo.mask is None else 'png'}"
        Image.fromarray(photo.with_alpha).resize(shape).save(path, quality=92, exif=exif)
        files.append(path)
        if isinstance(camera, Lens):
            resized.append(Lens.of(camera.at(np.eye(4)).resized(*shape)))
        else:
            resized.append(camera and camera.resized(*shape))
    return files, resized
