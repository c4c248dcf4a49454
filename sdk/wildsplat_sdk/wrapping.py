"""The core sees only the usable photos, reduced. The caller hears of all, at their own size."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.memory import Memory, View
from wildsplat_sdk.photos import Skipped
from wildsplat_sdk.placing import Placement
from wildsplat_sdk.pose_report import PoseReport, PoseResidual
from wildsplat_sdk.scene import Scene

if TYPE_CHECKING:
    from wildsplat_sdk.solver import Landmarks


def wrap_scene(
    built: _core.Scene, placement: Placement, timings: dict[str, float], threads: int
) -> Scene:
    results = dict(zip(placement.usable, built.views, strict=True))
    views, used = [], {}
    for index, photo in enumerate(placement.photos):
        if isinstance(photo, Skipped):
            views.append(View(photo.name, photo.reason))
        elif (result := results[index]).reason:
            views.append(View(photo.name, result.reason))
        else:
            views.append(View(photo.name, None, result.depth, result.confidence))
            assert result.camera
            found = result.camera.resized(photo.width, photo.height)
            used[index] = placement.cameras.get(index, found)
    return Scene(
        built.gaussians,
        [used.get(index) for index in range(len(views))],
        views,
        _memory(built.content, placement, used, threads),
        timings | dict(built.timings),
        _pose_report(built.pose_steps, results, views) if built.pose_steps else None,
    )


def _memory(
    content: dict[str, np.ndarray], placement: Placement, used: dict[int, Camera], threads: int
) -> Memory:
    # No closures, so that scenes can be pickled.
    if placement.landmarks is not None:
        known = partial(copy, placement.landmarks)
        return Memory(content, [*placement.cameras], [*placement.cameras.values()], known)
    pixels = [photo.pixels for index, photo in placement.usable.items() if index in used]
    find = partial(_find_landmarks, pixels, [*used.values()], threads)
    return Memory(content, [*used], [*used.values()], find)


def _find_landmarks(pixels: list[np.ndarray], cameras: list[Camera], threads: int) -> "Landmarks":
    from wildsplat_sdk.solver import find_landmarks

    return find_landmarks(pixels, cameras, threads=threads)


def _pose_report(
    steps: list[str], results: dict[int, _core.SceneView], views: list[View]
) -> PoseReport:
    residuals: list[PoseResidual | None] = [None] * len(views)
    for index, result in results.items():
        if found := result.residual:
            residuals[index] = PoseResidual.of(found)
    wrong = [views[index].name for index, result in results.items() if result.wrong_camera]
    return PoseReport(steps, residuals, wrong)
