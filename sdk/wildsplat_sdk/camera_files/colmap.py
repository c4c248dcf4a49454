"""Reads the cameras of a COLMAP model, in text or binary."""

import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files.common import CameraFile, located
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.matrices import numbers, pose_matrix

# By COLMAP's model id: the name, then how many focal lengths and distortion terms it has.
_MODELS = {
    0: ("SIMPLE_PINHOLE", 1, 0),
    1: ("PINHOLE", 2, 0),
    2: ("SIMPLE_RADIAL", 1, 1),
    3: ("RADIAL", 1, 2),
    4: ("OPENCV", 2, 4),
    5: ("OPENCV_FISHEYE", 2, 4),
    6: ("FULL_OPENCV", 2, 8),
    8: ("SIMPLE_RADIAL_FISHEYE", 1, 1),
    9: ("RADIAL_FISHEYE", 1, 2),
    14: ("SIMPLE_FISHEYE", 1, 0),
    15: ("FISHEYE", 2, 0),
}
_IDS = {name: model for model, (name, _, _) in _MODELS.items()}
_POINT_BYTES = 24
_LONGEST_NAME = 4096

# Where it was read, its id, the pose (quaternion, translation), the camera's id, and the name.
_Image = tuple[str, int, Sequence[Any], int, str]


def model_suffix(folder: Path) -> str | None:
    """Which form of model a folder holds. Like COLMAP, this prefers binary."""
    for suffix in (".bin", ".txt"):
        if all((folder / f"{part}{suffix}").is_file() for part in ("cameras", "images")):
            return suffix
    return None


def read_model(folder: Path, suffix: str) -> CameraFile:
    binary = suffix == ".bin"
    lenses = dict((_binary_lenses if binary else _text_lenses)(folder / f"cameras{suffix}"))
    images = (_binary_images if binary else _text_images)(folder / f"images{suffix}")
    result = CameraFile(points=folder / f"points3D{suffix}")
    for where, image, pose, lens, name in images:
        result.ids[name] = image
        with located(where):
            if lens not in lenses:
                raise WildSplatError(
                    f"{name} uses camera {lens}, which cameras{suffix} lacks. "
                    "Take both files from one model."
                )
            result.add(name, replace(lenses[lens], world_to_camera=pose_matrix(pose[:4], pose[4:])))
    return result


def _model(model: int | str) -> tuple[str, int, int]:
    found = _IDS.get(model.upper()) if isinstance(model, str) else model
    if found not in _MODELS:
        raise WildSplatError(
            f"the camera model {model} is not supported. Run `colmap image_undistorter`, "
            "and use its images and model."
        )
    return _MODELS[found]


def _lens(model: int | str, width: Any, height: Any, values: Sequence[Any]) -> Camera:
    name, focals, terms = _model(model)
    parameters = numbers(f"{name}'s parameter list", values, (focals + 2 + terms,))
    fx, fy, (cx, cy) = parameters[0], parameters[focals - 1], parameters[focals : focals + 2]
    return Camera(
        intrinsics=np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]),
        world_to_camera=np.eye(4),
        width=width,
        height=height,
        distortion=parameters[focals + 2 :],
        fisheye="FISHEYE" in name,
    )


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if (text := line.strip()) and not text.startswith("#"):
                yield f"{path}, line {number}", text


def _text_lenses(path: Path) -> Iterator[tuple[int, Camera]]:
    seen = set()
    for where, line in _lines(path):
        with located(where):
            fields = line.split()
            if len(fields) < 5 or not _is_id(fields[0]):
                raise WildSplatError("expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS, with spaces.")
            if (lens := int(fields[0])) in seen:
                raise WildSplatError(f"camera {lens} is listed twice. Keep one of them.")
            seen.add(lens)
            camera = _lens(fields[1], fields[2], fields[3], fields[4:])
        yield lens, camera


def _text_images(path: Path) -> Iterator[_Image]:
    # People drop the empty lines of 2D points, so those are known by content and not position.
    points_may_follow = False
    for where, line in _lines(path):
        if points_may_follow and _lists_points(line):
            points_may_follow = False
            continue
        fields = line.split(maxsplit=9)
        if len(fields) < 10 or not (_is_id(fields[0]) and _is_id(fields[8])):
            raise WildSplatError(
                f"{where}: expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, with spaces."
            )
        points_may_follow = True
        yield where, int(fields[0]), fields[1:8], int(fields[8]), fields[9]


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) <= 20  # 64 bits; int() raises for thousands of digits


def _lists_points(line: str) -> bool:
    fields = line.split()
    return len(fields) % 3 == 0 and fields[-1].removeprefix("-").isdecimal()


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    size = struct.calcsize(f"<{layout}")
    if len(data := file.read(size)) < size:
        raise _cut_short()
    return struct.unpack(f"<{layout}", data)


def _cut_short() -> WildSplatError:
    return WildSplatError("the file is cut short or damaged. Export the model again.")


def _binary_lenses(path: Path) -> Iterator[tuple[int, Camera]]:
    with path.open("rb") as file, located(path):
        for _ in range(*_unpack(file, "Q")):
            lens, model, width, height = _unpack(file, "IiQQ")
            _, focals, terms = _model(model)
            yield lens, _lens(model, width, height, _unpack(file, f"{focals + 2 + terms}d"))


def _binary_images(path: Path) -> Iterator[_Image]:
    size = path.stat().st_size
    with path.open("rb") as file, located(path):
        for _ in range(*_unpack(file, "Q")):
            image, *pose, lens = _unpack(file, "I7dI")
            start = file.tell()
            name = file.read(_LONGEST_NAME).partition(b"\0")[0]
            file.seek(start + len(name) + 1)
            end = _unpack(file, "Q")[0] * _POINT_BYTES + file.tell()
            if end > size:
                raise _cut_short()
            file.seek(end)
            yield f"{path}, image {image}", image, pose, lens, os.fsdecode(name)
