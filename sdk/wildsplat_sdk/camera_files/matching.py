"""Pairs the caller's cameras with their photos."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath

import numpy as np

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files.common import located
from wildsplat_sdk.camera_files.lens import fit
from wildsplat_sdk.camera_files.loading import read_camera_file
from wildsplat_sdk.decoding import SUFFIXES
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.lens import Lens
from wildsplat_sdk.photos import Photo, Skipped

Known = Camera | Lens | None
CameraSource = PathLike | Lens | Mapping[str, Known] | Iterable[Known]


def match_cameras(
    cameras: CameraSource, photos: Sequence[Photo | Skipped]
) -> tuple[list[Photo | Skipped], list[Known]]:
    """Undistorted photos and their pinhole cameras, in each photo's upright, original pixels.

    `cameras` is a camera file, a mapping by name, one for each photo in order, or one lens for all.
    """
    upright = True
    if isinstance(cameras, str | os.PathLike):
        size = next(((p.width, p.height) for p in photos if isinstance(p, Photo)), None)
        file = read_camera_file(as_path(cameras), size)
        cameras, upright = file.cameras, file.upright
    if isinstance(cameras, Lens):
        aligned: list[Known] = [cameras] * len(photos)
    elif isinstance(cameras, Mapping):
        aligned = _by_name(cameras, photos)
    elif not isinstance(cameras, Iterable):
        raise WildSplatError(
            f"cameras must be a path, a Lens, a mapping or a list, not a {type(cameras).__name__}."
        )
    elif len(aligned := list(cameras)) != len(photos):
        raise WildSplatError(
            f"{len(aligned)} cameras were given for {len(photos)} photos. "
            "Give one for each, or None where there is none."
        )
    pairs = [_pair(photo, camera, upright) for photo, camera in zip(photos, aligned, strict=True)]
    return [photo for photo, _ in pairs], [camera for _, camera in pairs]


def _pair(photo: Photo | Skipped, camera: object, upright: bool) -> tuple[Photo | Skipped, Known]:
    if isinstance(photo, Skipped) or camera is None:
        return photo, None
    with located(photo.name):
        if isinstance(camera, Lens):
            photo, unplaced = fit(photo, camera.at(np.eye(4)), upright=upright)
            return photo, Lens.of(unplaced)
        if not isinstance(camera, Camera):
            raise WildSplatError(f"its camera is a {type(camera).__name__}. Pass a Camera.")
        return fit(photo, camera, upright=upright)


def _parts(name: object) -> list[str]:
    """A path's parts, last first, whichever system's separators and accents it has."""
    return list(PureWindowsPath(unicodedata.normalize("NFC", str(name).strip())).parts[::-1]) or [
        ""
    ]


def _stem(parts: list[str]) -> str:
    stem, dot, suffix = parts[0].casefold().rpartition(".")
    return stem if dot + suffix in SUFFIXES else parts[0].casefold()


def _likeness(first: list[str], second: list[str]) -> tuple[int, bool, bool]:
    """How well two paths with one stem agree: in folders, then in name, then in case."""
    folders = len(os.path.commonprefix([first[1:], second[1:]]))  # noqa: RUF071
    return folders, first[0].casefold() == second[0].casefold(), first[0] == second[0]


def _by_name(cameras: Mapping[str, Known], photos: Sequence[Photo | Skipped]) -> list[Known]:
    by_stem = defaultdict(list)
    for name in cameras:
        by_stem[_stem(_parts(name))].append(name)
    paths = [
        _parts(p.path.absolute() if isinstance(p, Photo) and p.path else p.name) for p in photos
    ]
    claims = defaultdict(list)  # by camera name: (likeness, index of the photo)
    for index, parts in enumerate(paths):
        ranked = sorted(
            ((_likeness(parts, _parts(name)), name) for name in by_stem[_stem(parts)]), reverse=True
        )
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise WildSplatError(
                f"{photos[index].name} could be {ranked[0][1]} or {ranked[1][1]} among the "
                "cameras. Keep the photos in the folders that the cameras name."
            )
        if ranked:
            claims[ranked[0][1]].append((ranked[0][0], index))
    if not claims:
        raise WildSplatError(
            f"No camera is named after a photo: the cameras begin {list(cameras)[:3]} and the "
            f"photos {[photo.name for photo in photos[:3]]}. Use the cameras made for these photos."
        )
    aligned: list[Known] = [None] * len(photos)
    for name, claimants in claims.items():
        best = max(likeness for likeness, _ in claimants)
        winners = [index for likeness, index in claimants if likeness == best]
        if len({tuple(paths[index][1:]) for index in winners}) > 1:
            raise WildSplatError(
                f"The camera {name} could be for {photos[winners[0]].name} or "
                f"{photos[winners[-1]].name}. Name the cameras by folder and file."
            )
        for index in winners:
            aligned[index] = cameras[name]
    return aligned
