"""Scenes with known cameras, split into input and held-out photos."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.synthetic import generate_place, random_lighting

GENERATED = "generated:"
_GENERATED_INPUTS, _GENERATED_TARGETS = 12, 4
_NO_DEPTH = (0, 65535)


@dataclass(frozen=True, eq=False)
class TrueDepth:
    z: np.ndarray  # [H, W] in the scene's units; not finite where unknown
    camera: Camera  # a depth sensor has its own


@dataclass(frozen=True, eq=False)
class KnownPhoto:
    name: str
    photo: Path | np.ndarray
    camera: Camera
    depth: TrueDepth | None = None


@dataclass(frozen=True)
class KnownScene:
    name: str
    context: list[KnownPhoto]  # a run with N views takes the first N
    targets: list[KnownPhoto]


def open_scene(source: PathLike, views: int, size: int) -> KnownScene:
    """A folder, or "generated:SEED" with at least `views` inputs of `size` pixels."""
    name = os.fspath(source)
    if not name.startswith(GENERATED):
        return _read(as_path(source))
    seed = name.removeprefix(GENERATED)
    if not seed.isdecimal() or len(seed) > 20:
        raise WildSplatError(f"{name} names no generated scene. Give a seed, as in {GENERATED}7.")
    return _generate(int(seed), max(views, _GENERATED_INPUTS), size)


def _generate(seed: int, views: int, size: int) -> KnownScene:
    """Every photo has its own light. Only the inputs have passers-by."""
    place = generate_place(seed)
    context = [
        KnownPhoto(f"input{index}", shot.rgb, shot.camera)
        for index, shot in enumerate(place.tourist_photos(views, size=size))
    ]
    targets = []
    for index, camera in enumerate(place.cameras(_GENERATED_TARGETS, seed=1, size=size)):
        shot = place.photograph(camera, random_lighting(seed * _GENERATED_TARGETS + index))
        targets.append(
            KnownPhoto(f"target{index}", shot.rgb, camera, TrueDepth(shot.depth, camera))
        )
    return KnownScene(f"generated-{seed}", context, targets)


def _read(folder: Path) -> KnownScene:
    path = folder / "cameras.json"
    try:
        listing = json.loads(path.read_bytes())
        views = {view["image"]: view for view in listing["views"]}
        context, targets = (
            [_photo(folder, views[name]) for name in listing[role]]
            for role in ("context", "targets")
        )
    except OSError as error:
        raise WildSplatError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. Give a folder "
            f"with images/ and cameras.json, or {GENERATED}SEED."
        ) from error
    except (KeyError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise WildSplatError(
            f'Cannot use {path}: {fault}. It must list "views", and name some of them in '
            '"context" and in "targets".'
        ) from error
    if not targets or {photo.name for photo in context} & {photo.name for photo in targets}:
        raise WildSplatError(f'{path} must name "targets" that are not in its "context".')
    return KnownScene(folder.resolve().name, context, targets)


def _photo(folder: Path, view: dict[str, Any]) -> KnownPhoto:
    path = folder / "images" / view["image"]
    path.stat()  # a missing photo is the data's fault, and must not be scored as the model's
    camera = Camera(
        intrinsics=view["K"],
        world_to_camera=view["world_to_camera"],
        width=view["width"],
        height=view["height"],
    )
    if "depth" not in view:
        return KnownPhoto(view["image"], path, camera)
    with Image.open(folder / view["depth"]) as image:
        millimetres = np.asarray(image)
    sensor = Camera(
        intrinsics=view.get("depth_K", camera.resized(*image.size).intrinsics),
        world_to_camera=view.get("depth_world_to_camera", camera.world_to_camera),
        width=image.width,
        height=image.height,
    )
    z = np.where(np.isin(millimetres, _NO_DEPTH), np.nan, millimetres / 1000).astype(np.float32)
    return KnownPhoto(view["image"], path, camera, TrueDepth(z, sensor))
