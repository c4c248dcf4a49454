"""Many more and sharper tracks than features give, once the cameras are roughly known.

Corners of each photo are sought in its neighbours along their epipolar lines, with the patch warped
as the surface nearby predicts. That crosses changes of viewpoint and zoom that SIFT does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.features import as_rows
from wildsplat_sdk.solver.geometry import rays
from wildsplat_sdk.solver.model import Model
from wildsplat_sdk.solver.neighbours import local_planes, nearest_pixels
from wildsplat_sdk.solver.patches import RADIUS, Pyramid, align
from wildsplat_sdk.solver.tracks import Tracks
from wildsplat_sdk.solver.workers import Workers

FEWEST_CORNERS, MOST_CORNERS = 175, 700  # a view
CORNER_SIGMA = 0.12
PARTNERS = 5
NEIGHBOURS = 12
MAX_REACH = 0.06  # from a corner to the nearest known point, in long sides
MAX_ZOOM, MAX_SQUEEZE = 4.0, 3.0


@dataclass(frozen=True, eq=False)
class PatchTracks:
    tracks: Tracks
    # For two views, the share of the first's corners that the second should see and does.
    agreement: dict[tuple[int, int], float]


def patch_tracks(
    model: Model, pyramids: Sequence[Pyramid], corners: int, workers: Workers
) -> PatchTracks:
    """Of about so many `corners` in all."""
    count = int(np.clip(corners // len(model.cameras), FEWEST_CORNERS, MOST_CORNERS))
    partners = _partners(model)
    parts = workers.map(lambda v: _follow(model, v, partners[v], count, pyramids), model.views)
    agreement = {views: share for part in parts for views, share in part.agreement.items()}
    return PatchTracks(Tracks.joined([part.tracks for part in parts]), agreement)


def _partners(model: Model) -> dict[int, list[int]]:
    """For each view, those that share most points with it, and enough others to link all views."""
    views, rows = model.views, model.inliers
    sees = np.zeros((len(views), rows.count), np.float32)
    sees[np.searchsorted(views, rows.views), rows.points] = 1
    shared = sees @ sees.T
    np.fill_diagonal(shared, 0)
    chosen = np.argsort(np.argsort(-shared, axis=1, kind="stable"), axis=1) < PARTNERS
    linked = np.arange(len(views)) == 0
    while not linked.all():  # Prim's maximum spanning tree
        a, b = divmod(np.where(linked[:, None] & ~linked, shared, -1).argmax(), len(views))
        chosen[a, b] = chosen[b, a] = linked[b] = True
    chosen &= shared > 0
    return {view: np.array(views)[row].tolist() for view, row in zip(views, chosen, strict=True)}


def _follow(
    model: Model, view: int, partners: list[int], count: int, pyramids: Sequence[Pyramid]
) -> PatchTracks:
    """The tracks of one view's corners."""
    camera, own = model.cameras[view], model.inliers[model.inliers.views == view]
    corners = _corners(pyramids[view].grey, own.pixels, count)
    if len(own) < NEIGHBOURS or not len(corners):
        return PatchTracks(own[:0], {})
    points = model.points[own.points]
    nearness = points[:, 3] / (points @ camera.world_to_camera[2])
    near = nearest_pixels(corners, own.pixels, NEIGHBOURS)
    planes = local_planes(own.pixels[near] - corners[:, None], nearness[near])

    def sightings(seer: int, which: np.ndarray, pixels: np.ndarray, sigmas: np.ndarray) -> Tracks:
        views, features = np.full(len(which), seer), np.full(len(which), -1)
        return Tracks(len(corners), which, views, features, pixels, sigmas)

    parts = [sightings(view, np.arange(len(corners)), corners, np.full(len(corners), CORNER_SIGMA))]
    agreement: dict[tuple[int, int], float] = {}
    for other in partners:
        seen, patches, guesses = _predict(camera, model.cameras[other], corners, planes)
        if len(seen):
            found, pixels, sigmas = align(pyramids[view], pyramids[other], patches, guesses)
            parts.append(sightings(other, seen[found], pixels, sigmas))
            miss = (pixels - guesses[found, 0]) / guesses[found, 1]
            on_target = (abs(miss.real) < 3) & (abs(miss.imag) < 0.6)
            agreement[view, other] = np.count_nonzero(on_target) / max(len(seen), count / 7)
    return PatchTracks(Tracks.merged(len(corners), parts).seen_from(model.views), agreement)


def _corners(grey: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """The strongest corners that lie near `known` pixels."""
    import cv2

    cell = round(MAX_REACH * max(grey.shape) / 2)
    height, width = grey.shape
    near = np.zeros((height // cell + 1, width // cell + 1), np.uint8)
    near[known.imag.astype(int) // cell, known.real.astype(int) // cell] = 1
    near = cv2.dilate(near, np.ones((3, 3), np.uint8)).repeat(cell, 0).repeat(cell, 1)
    mask, inner = (
        np.zeros_like(grey),
        np.s_[RADIUS + 2 : height - RADIUS - 2, RADIUS + 2 : width - RADIUS - 2],
    )
    mask[inner] = near[inner]
    spacing = max(5, 0.6 * np.sqrt(np.count_nonzero(mask) / count))
    corners = cv2.goodFeaturesToTrack(grey, count, 0.01, spacing, mask=mask, blockSize=5)
    return np.zeros(0, complex) if corners is None else (corners.reshape(-1, 2) + 0.5) @ [1, 1j]


def _predict(
    source: Camera, target: Camera, corners: np.ndarray, planes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which corners the target should see well, with their patches in the source and the target.

    In the target a patch is square, and its first axis follows the epipolar line.
    """
    projection = target.intrinsics @ target.world_to_camera[:3]
    epipole = projection @ np.append(source.position, 1)
    nearness = planes[:, :1] + planes[:, 1:] @ [[0, 1, 0], [0, 0, 1]]
    image = rays(source, corners[:, None] + [0, 1, 1j]) @ projection[:, :3].T
    image += nearness[..., None] * epipole
    pixels = (image @ [1, 1j, 0]) / np.maximum(image[..., 2], 1e-9)
    centres = pixels[:, 0]
    dx, dy = pixels[:, 1] - centres, pixels[:, 2] - centres
    # The warp takes z to keep * z + flip * conj(z).
    keep, flip = (dx - 1j * dy) / 2, (dx + 1j * dy) / 2
    longest, shortest = abs(keep) + abs(flip), abs(keep) - abs(flip)
    zoom = np.sqrt(abs(longest * shortest))
    spacing = np.maximum(zoom, 1)
    clearance = np.minimum(as_rows(centres), [target.width, target.height] - as_rows(centres))
    seen = np.flatnonzero(
        (image[:, 0, 2] > 0)
        & (clearance.min(1) > (RADIUS + 3) * spacing)
        & (longest < MAX_SQUEEZE * shortest)
        & (zoom < MAX_ZOOM)
        & (zoom > 1 / MAX_ZOOM)
    )
    centres, keep, flip = centres[seen], keep[seen, None], flip[seen, None]
    line = np.exp(1j * np.angle(epipole @ [1, 1j, 0] - centres * epipole[2]))
    axes = (spacing[seen] * line)[:, None] * [1, 1j]
    back = (keep.conj() * axes - flip * axes.conj()) / zoom[seen, None] ** 2
    return seen, np.column_stack([corners[seen], back]), np.column_stack([centres, axes])
