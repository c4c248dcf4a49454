"""Checking output paths before the long work, and writing to them after it."""

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files import load_cameras, save_cameras
from wildsplat_sdk.cli.console import wrote
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing
from wildsplat_sdk.flythrough import framing
from wildsplat_sdk.scene import Scene


def check_output(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise WildSplatError(f"Cannot write {path}: end its name in {', '.join(suffixes)}.")
    try:
        if path.is_dir():
            raise WildSplatError(f"Cannot write {path}: it is a folder. Name a file.")
        folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    except OSError as error:
        raise WildSplatError(f"Cannot write {path}: {error.strerror}.") from error
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise WildSplatError(
            f"Cannot write {path}: {folder} is not a folder that you can write to."
        )


def cameras_beside(scene_path: Path, *, shifted: bool = False) -> Path:
    """A scene's formats share one file, except that `shifted` cameras fit only one of them."""
    own = scene_path.with_name(f"{scene_path.name}.cameras.json")
    return own if shifted or os.path.isfile(own) else scene_path.with_suffix(".cameras.json")  # noqa: PTH113


def named_cameras(scene: Scene) -> dict[str, Camera]:
    pairs = zip(scene.views, scene.cameras, strict=True)
    return {view.name: camera for view, camera in pairs if camera is not None}


def known_cameras(scene: Scene, scene_path: Path, file: str | None) -> dict[str, Camera]:
    """Those of `file`, or else the scene's own, or else those saved beside it, if any."""
    if file:
        return load_cameras(file)
    beside = cameras_beside(scene_path)
    return named_cameras(scene) or (load_cameras(beside) if beside.is_file() else {})


def orbit_cameras(scene: Scene) -> dict[str, Camera]:
    return {f"orbit_{index}": camera for index, camera in enumerate(framing(scene.gaussians))}


def save_scene(scene: Scene, path: Path) -> None:
    """Only a .wildsplat holds cameras, so other formats get theirs in a file beside them."""
    scene.save(path)
    wrote(path)
    if shifted := path.suffix.lower() in (".spz", ".splat") and bool(scene.origin.any()):
        scene = scene.transformed(translation=-scene.origin)  # as the file, which has no origin
    if path.suffix.lower() != ".wildsplat":
        beside = cameras_beside(path, shifted=shifted)
        save_cameras(beside, named_cameras(scene))
        wrote(beside)


def save_picture(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, quality=95, compress_level=3)
