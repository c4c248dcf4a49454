"""Photos to reconstruct from, with others of the same place to judge the result by."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.solver import solve_cameras
from wildsplat_sdk.synthetic import (
    LIGHTINGS,
    Lighting,
    Place,
    Shot,
    generate_room,
    generate_town,
    random_lighting,
)

TARGET_SIDE = 448
FIRST_ROOM = 100_000  # seeds from here on give rooms, and those below it towns


@dataclass(frozen=True)
class Sources:
    textures: Path | None = None
    skies: Path | None = None
    scenes: tuple[Path, ...] = ()  # folders with images/ and cameras.json
    albums: tuple[tuple[Path, ...], ...] = ()  # unposed photos of one place each


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: np.ndarray  # uint8 [H, W, 3]
    camera: Camera
    depth: np.ndarray | None = None  # where it is known exactly


@dataclass(frozen=True)
class PhotoSet:
    context: list[Picture]
    targets: list[Picture]


def quality_of(seed: int) -> Literal["fast", "balanced"]:
    """The networks serve both, which differ in their tokens and pixels."""
    return "balanced" if seed % 3 else "fast"


def generated_set(seed: int, sources: Sources, *, size: int, targets: int) -> PhotoSet:
    """Tourists' photos of a town. For rooms and a quarter of towns, one walk in constant light."""
    random = np.random.default_rng([seed, 7])
    textures = sources.textures if random.random() < 0.5 else None
    count = int(random.integers(3, 9))
    walking = random.random() < 0.25
    first, pictures = _light(random, sources), []
    place: Place
    if seed >= FIRST_ROOM:
        place, walking = generate_room(seed, textures=textures), True
        cameras = place.cameras(count + targets, size=size)
        first = replace(LIGHTINGS["overcast"], exposure=random.uniform(0.7, 1.4))
    else:
        place = town = generate_town(seed, textures=textures)
        cameras = (town.walk if walking else town.cameras)(count + targets, size=size)
    for order, index in enumerate(random.permutation(len(cameras))):
        camera = cameras[index]
        if order >= count:
            scale = TARGET_SIDE / size
            camera = camera.resized(round(camera.width * scale), round(camera.height * scale))
        if walking:
            shot = place.photograph(camera, first)
        else:
            people = int(random.integers(0, 4)) if order < count else 0
            shot = place.photograph(camera, _light(random, sources), occluders=people, seed=order)
        pictures.append(
            _through_a_lens(shot, np.random.default_rng([seed, 0 if walking else order]))
        )
    return PhotoSet(pictures[:count], pictures[count:])


def _light(random: np.random.Generator, sources: Sources) -> Lighting:
    seed = int(random.integers(1 << 31))
    light = random_lighting(seed, skies=sources.skies if random.random() < 0.15 else None)
    if random.random() < 0.3:  # exposed for the building, so that the sky burns out
        glare = random.uniform(1.5, 4)
        sky = {part: tuple(glare * np.array(getattr(light, part))) for part in ("zenith", "cloud")}
        light = replace(light, **sky)  # type: ignore[arg-type]
    return light


def _through_a_lens(shot: Shot, random: np.random.Generator) -> Picture:
    """Adds what real photos have: vignetting, a tone curve, noise, JPEG, and an inexact pose."""
    height, width = shot.depth.shape
    image = shot.rgb.astype(np.float32) / 255
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    image *= (1 - random.uniform(0, 0.12) * (x * x + y * y)).astype(np.float32)[..., None]
    grey = image.mean(2, keepdims=True)
    image = (grey + random.uniform(0.45, 1.1) * (image - grey)).clip(0, 1)
    image = image ** np.exp(random.normal(0.2, 0.2)) * random.uniform(0.85, 1.25)
    image += random.uniform(-0.3, 0.6) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    image += random.uniform(0, 0.01) * np.random.default_rng(shot.rgb[0]).standard_normal(
        image.shape, np.float32
    )
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(75, 96))]
    encoded = cv2.imencode(".jpg", (image.clip(0, 1) * 255).round().astype(np.uint8), quality)[1]
    intrinsics = shot.camera.intrinsics.copy()
    intrinsics[:2, 2] += random.normal(0, 4e-4 * width, 2)
    rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return Picture(rgb, replace(shot.camera, intrinsics=intrinsics), shot.depth)


def real_set(seed: int, sources: Sources, *, targets: int) -> PhotoSet:
    """A random part of one of the scenes or albums, which take turns. The larger come up more."""
    places = [_scene(folder) for folder in sources.scenes]
    places += [_album(paths) for paths in sources.albums]
    turns = [place for turn in range(3) for place in places if len(place) > 6 * turn]
    pictures = turns[seed % len(turns)]
    random = np.random.default_rng([seed, 8])
    most = min(10, len(pictures) - 1)
    count = int(random.integers(min(4, most), most + 1))
    chosen = [pictures[index] for index in random.permutation(len(pictures))]
    return PhotoSet(chosen[:count], [reduced(p) for p in chosen[count : count + targets]])


def reduced(picture: Picture) -> Picture:
    """At the size that pictures are judged at."""
    height, width = picture.rgb.shape[:2]
    scale = TARGET_SIDE / max(height, width)
    size = round(width * scale), round(height * scale)
    rgb = np.asarray(Image.fromarray(picture.rgb).resize(size, Image.Resampling.LANCZOS))
    return Picture(rgb, picture.camera.resized(*size))


@cache
def _scene(folder: Path) -> list[Picture]:
    listing = json.loads((folder / "cameras.json").read_text(encoding="utf-8"))
    if "targets" in listing:
        raise WildSplatError(f"{folder} is an evaluation scene, so it cannot be trained on.")
    return [
        Picture(
            load_photo(folder / "images" / view["image"]).pixels,
            Camera(
                intrinsics=view["K"],
                world_to_camera=view["world_to_camera"],
                width=view["width"],
                height=view["height"],
            ),
        )
        for view in listing["views"]
    ]


@cache
def _album(paths: tuple[Path, ...]) -> list[Picture]:
    photos = [load_photo(path).pixels for path in paths]
    cameras = solve_cameras(photos, threads=1).cameras
    return [Picture(rgb, camera) for rgb, camera in zip(photos, cameras, strict=True) if camera]
