"""Writes a binary COLMAP model. Its text form cannot hold a name with a space."""

import os
import struct
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.matrices import quaternion_of
from wildsplat_sdk.point_cloud import PointCloud
from wildsplat_sdk.surfaces import Surface, project

MAX_POINTS = 50_000
_PINHOLE = 1  # COLMAP's model id
_SIGHTING = np.dtype([("pixel", "<f8", 2), ("point", "<u8")])


def save_colmap_model(folder: PathLike, surfaces: Sequence[Surface], cloud: PointCloud) -> None:
    """A point's track holds its projections into the photos that measured it, at least two."""
    folder = as_path(folder)
    if os.path.lexists(folder / "frames.bin"):
        raise WildSplatError(
            f"{folder} holds another model's frames.bin, whose poses COLMAP would read in place "
            "of the new ones. Name another folder."
        )
    chosen = np.arange(0, len(cloud), len(cloud) // MAX_POINTS + 1)
    seen = np.array([np.isfinite(s.vouches_for(cloud.points[chosen])) for s in surfaces])
    confirmed = seen.sum(0) >= 2
    points, colors = cloud.points[chosen[confirmed]], cloud.colors[chosen[confirmed]]
    seen = seen[:, confirmed]
    records = {
        "cameras": [_camera(number, surface) for number, surface in enumerate(surfaces, 1)],
        "images": [_image(i + 1, surface, points, seen[i]) for i, surface in enumerate(surfaces)],
        "points3D": _points(points, colors, seen),
    }
    with ExitStack() as files:  # all three are written before any takes its place
        for name, listed in records.items():
            scratch = files.enter_context(replacing(folder / f"{name}.bin"))
            scratch.write_bytes(struct.pack("<Q", len(listed)) + b"".join(listed))


def _camera(number: int, surface: Surface) -> bytes:
    camera = surface.camera
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    return struct.pack("<IiQQ4d", number, _PINHOLE, camera.width, camera.height, fx, fy, cx, cy)


def _image(number: int, surface: Surface, points: np.ndarray, seen: np.ndarray) -> bytes:
    pose = surface.camera.world_to_camera
    sightings = np.empty(np.count_nonzero(seen), _SIGHTING)
    sightings["pixel"] = project(surface.camera, points[seen])[0]
    sightings["point"] = np.flatnonzero(seen) + 1
    return (
        struct.pack("<I7dI", number, *quaternion_of(pose[:3, :3]), *pose[:3, 3], number)
        + os.fsencode(surface.name)
        + struct.pack("<xQ", len(sightings))
        + sightings.tobytes()
    )


def _points(points: np.ndarray, colors: np.ndarray, seen: np.ndarray) -> list[bytes]:
    places = seen.cumsum(1) - 1  # among each image's sightings
    records = []
    for index, (point, color) in enumerate(zip(points.tolist(), colors.tolist(), strict=True)):
        images = np.flatnonzero(seen[:, index])
        track = np.column_stack([images + 1, places[images, index]]).astype("<u4")
        head = struct.pack("<Q3d3BdQ", index + 1, *point, *color, 0, len(track))
        records.append(head + track.tobytes())
    return records
