"""Choosing a well-spread subset of more photos than a scene takes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files import CameraSource, match_cameras
from wildsplat_sdk.photos import Photo, Skipped

_THUMBNAIL = (16, 12)
_SHARP_ENOUGH = 0.8  # of the sharpest in a group


def well_spread(
    cameras: CameraSource | None, photos: Sequence[Photo | Skipped], count: int
) -> list[Photo | Skipped]:
    """`photos`, with all but `count` skipped. Their order does not affect the choice.

    They are grouped by their cameras, or else by how they look, and each group gives a sharp one
    near its middle. Photos with poses come before those without.
    """
    poses: dict[int, Camera] = {}
    if cameras is not None:
        photos, known = match_cameras(cameras, photos)
        poses = {index: pose for index, pose in enumerate(known) if isinstance(pose, Camera)}
    usable = {index: photo for index, photo in enumerate(photos) if isinstance(photo, Photo)}
    chosen, unposed = list(photos), usable.keys() - poses.keys()
    if by_pose := len(poses) >= count:
        for index in unposed:
            reason = f"it has no camera, and {count} other photos have one"
            chosen[index] = Skipped(photos[index].name, reason)
    else:
        count -= len(poses)
    order = sorted(poses if by_pose else unposed, key=lambda i: (usable[i].pixels.tobytes(), i))
    if len(order) <= count:
        return chosen
    if by_pose:
        points = _pose_points([poses[index] for index in order])
    else:
        points = np.stack([_appearance(usable[index]) for index in order])
    sharpness = np.array([_sharpness(usable[index]) for index in order])
    for group in ward_groups(points, count):
        off_centre = np.linalg.norm(points[group] - points[group].mean(0), axis=1)
        off_centre[sharpness[group] < _SHARP_ENOUGH * sharpness[group].max()] = np.inf
        kept = order[group[off_centre.argmin()]]
        reason = (
            f"a well-spread {count} of the {len(order)} photos were chosen, and "
            f"{photos[kept].name} stands for it"
        )
        for index in {order[member] for member in group} - {kept}:
            chosen[index] = Skipped(photos[index].name, reason)
    return chosen


def _pose_points(cameras: Sequence[Camera]) -> np.ndarray:
    """A step across the set counts about as much as a quarter turn."""
    positions = np.array([camera.position for camera in cameras])
    positions -= np.median(positions, 0)
    spread = np.median(np.linalg.norm(positions, axis=1)) or 1
    return np.hstack([positions / spread, [camera.world_to_camera[2, :3] for camera in cameras]])


def _grey(photo: Photo) -> Image.Image:
    return Image.fromarray(photo.pixels).convert("L")


def _appearance(photo: Photo) -> np.ndarray:
    """A thumbnail from which exposure and contrast are removed."""
    levels = np.asarray(_grey(photo).resize(_THUMBNAIL), float).ravel()
    levels -= levels.mean()
    return levels / max(float(np.linalg.norm(levels)), 1)


def _sharpness(photo: Photo) -> float:
    """The finest detail, in the direction that has less of it, as shake smears only one."""
    grey = np.asarray(_grey(photo), float)
    detail = min(np.linalg.norm(np.diff(grey, 2, axis)) for axis in (0, 1))
    return float(detail / (np.linalg.norm(grey) + 1))


def ward_groups(points: np.ndarray, count: int) -> list[list[int]]:
    """Ward's clustering. Copies merge first, and a stray photo does not keep a group to itself."""
    squares = (points**2).sum(1)
    costs = (squares[:, None] + squares - 2 * points @ points.T).astype(np.float32)
    np.fill_diagonal(costs, np.inf)
    groups = {index: [index] for index in range(len(points))}
    # Merging lowers no row's least cost, so `least` stays a lower bound, and is renewed on demand.
    sizes, least = np.ones(len(points)), costs.min(1)
    while len(groups) > count:
        a = int(least.argmin())
        b = int(costs[a].argmin())
        if costs[a, b] > least[a]:
            least[a] = costs[a, b]
            continue
        merged = (sizes + sizes[a]) * costs[a] + (sizes + sizes[b]) * costs[b] - sizes * costs[a, b]
        costs[a] = costs[:, a] = merged / (sizes + sizes[a] + sizes[b])
        costs[b] = costs[:, b] = least[b] = np.inf
        sizes[a] += sizes[b]
        groups[a] += groups.pop(b)
    return list(groups.values())
