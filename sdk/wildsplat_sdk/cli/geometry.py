from argparse import Namespace
from pathlib import Path, PurePath

import numpy as np

from wildsplat_sdk.cli.console import counted, wrote
from wildsplat_sdk.cli.outputs import check_output
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.scene import Scene
from wildsplat_sdk.surfaces import MIN_CONFIDENCE, surfaces_of

_LONGEST_SIDE = 1024


def run(options: Namespace, progress: Progress) -> None:
    if not (options.points or options.depth or options.colmap):
        raise WildSplatError("Say what to write: --points, --depth or --colmap.")
    if options.depth_mode and not options.depth:
        raise WildSplatError("--depth-mode changes only the depth maps. Add --depth DIR.")
    if options.points:
        check_output(options.points, [".ply"])
    scene = Scene.load(options.scene)
    least = MIN_CONFIDENCE if options.min_confidence is None else options.min_confidence
    if options.points:
        scene.point_cloud(min_confidence=least).save(options.points)
        wrote(options.points)
    if options.colmap:
        scene.save_colmap(options.colmap, min_confidence=least)
        wrote(options.colmap)
    if options.depth:
        _save_depths(scene, options.depth, options.depth_mode or "median", least, progress)
        wrote(options.depth)


def _save_depths(scene: Scene, folder: Path, mode: str, least: float, progress: Progress) -> None:
    surfaces = surfaces_of(scene.views, scene.cameras, least)
    for number, surface in enumerate(counted(surfaces, "drawing depth", progress)):
        size = surface.camera.width, surface.camera.height
        scale = min(1, _LONGEST_SIDE / max(size))
        camera = surface.camera.resized(*(max(1, round(side * scale)) for side in size))
        found = scene.depth(camera, min_confidence=least, mode=mode)
        with replacing(folder / f"{number:03}_{PurePath(surface.name).stem}.npz") as scratch:
            np.savez_compressed(
                scratch,
                depth=found.depth,
                confidence=found.confidence,
                intrinsics=camera.intrinsics,
                world_to_camera=camera.world_to_camera,
            )
