"""The .wildsplat file, which keeps a scene restylable. docs/formats.md gives its layout."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from wildsplat_sdk.archive import Arrays, group_of, nested, save_archive
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.memory import Memory, View
from wildsplat_sdk.pose_report import Fallback, PoseReport, PoseResidual

if TYPE_CHECKING:
    from wildsplat_sdk.solver import Landmarks

_LANDMARKS = ("sizes", "views", "keypoints", "descriptors", "points")
_CONTENT = ("tokens", "colours", "cells", "sheets", "sources", "base_sh")
_BRANCH = tuple(
    f"branch/{name}" for name in ("model", "tokens", "images", "owners", "shares", "rotations")
)


def save_scene_file(
    path: PathLike,
    gaussians: Gaussians,
    cameras: Sequence[Camera | None],
    views: Sequence[View],
    memory: Memory,
    pose_report: PoseReport | None,
) -> None:
    header = {
        "views": [{"name": view.name, "reason": view.reason} for view in views],
        "cameras": [camera and _camera_fields(camera) for camera in cameras],
        "landmark_views": memory.landmark_views,
        "landmark_cameras": [_camera_fields(camera) for camera in memory.landmark_cameras],
        "pose_report": pose_report and vars(pose_report),
    }
    arrays = nested("gaussians", vars(gaussians)) | nested("content", memory.content)
    arrays |= nested("landmarks", vars(memory.landmarks))
    for index, view in enumerate(views):
        if view.depth is not None and view.confidence is not None:
            arrays |= nested(f"views/{index}", {"depth": view.depth, "confidence": view.confidence})
    save_archive(path, "scene", header, arrays)


def read_scene(
    header: dict[str, Any], arrays: Arrays
) -> tuple[Gaussians, list[Camera | None], list[View], Memory]:
    """Call it inside `open_archive`, which reports whatever is amiss as damage."""
    cameras = [fields and Camera(**fields) for fields in header["cameras"]]
    views = [
        View(**fields | group_of(f"views/{index}", arrays))
        for index, fields in enumerate(header["views"])
    ]
    maps = [
        (arrays[f"views/{index}/depth"].shape, arrays[f"views/{index}/confidence"].shape)
        for index, view in enumerate(views)
        if view.used
    ]
    if len(cameras) != len(views) or any(a != b or len(a) != 2 for a, b in maps):
        raise ValueError("its views do not fit together")
    names = _CONTENT + _BRANCH * bool(group_of("content/branch", arrays))
    memory = Memory(
        {name: arrays[f"content/{name}"] for name in names},
        [range(len(views)).index(view) for view in header["landmark_views"]],
        [Camera(**fields) for fields in header["landmark_cameras"]],
        partial(_landmarks, {name: arrays[f"landmarks/{name}"] for name in _LANDMARKS}),
    )
    return Gaussians(**group_of("gaussians", arrays)), cameras, views, memory


def read_pose_report(header: dict[str, Any]) -> PoseReport | None:
    if (fields := header.get("pose_report")) is None:
        return None
    residuals = [found and PoseResidual(*found) for found in fields["residuals"]]
    fallback = Fallback(*fields["fallback"]) if fields.get("fallback") else None
    return PoseReport(**fields | {"residuals": residuals, "fallback": fallback})


def _landmarks(arrays: Arrays) -> "Landmarks":
    from wildsplat_sdk.solver import Landmarks  # slow to import, and rendering needs none

    return Landmarks(**arrays)


def _camera_fields(camera: Camera) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in vars(camera).items()}
