"""First guesses at cameras, from PoseLib's minimal solvers."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.features import Features, as_rows
from wildsplat_sdk.solver.geometry import centred_camera, homogeneous, unit
from wildsplat_sdk.solver.model import FocalPrior, Model
from wildsplat_sdk.solver.neighbours import median, nearest_pixels

FOCALS = np.geomspace(0.4, 5, 10)  # in long sides
MAX_SAMPLE, LADDER_SAMPLE = 200, 100
RESECTION_ERROR = 0.006  # in long sides
# With this many in agreement, and this share, a resection needs no second opinion.
SURE_SIGHTINGS, SURE_SHARE = 60, 0.5


def _pinhole(photo: Features, focal: float) -> dict[str, Any]:
    size = {"width": photo.width, "height": photo.height}
    return size | {"model": "SIMPLE_PINHOLE", "params": [focal, photo.width / 2, photo.height / 2]}


def _sample(count: int, most: int = MAX_SAMPLE) -> slice:
    return slice(None, None, count // most + 1)


def parallax(a: Features, b: Features, matches: np.ndarray) -> float:
    """How far, in pixels, the matches stray from what turning, zooming or cropping would give."""
    import cv2

    i, j = matches[_sample(len(matches))].T
    p = a.pixels[i] - complex(a.width, a.height) / 2
    q = b.pixels[j] - complex(b.width, b.height) / 2
    homography, fitting = cv2.findHomography(as_rows(p), as_rows(q), cv2.LMEDS)
    if homography is None:
        return 0.0
    homography *= np.sign(np.linalg.det(homography))
    zoom_a = np.ones((200, 1, 3))
    zoom_a[:, 0, :2] = a.long_side * np.geomspace(0.3, 12, len(zoom_a))[:, None]
    squares = ((homography * zoom_a) ** 2).sum(2)
    zoom_b = np.ones((len(zoom_a), 3, 1))
    zoom_b[:, :2, 0] = np.sqrt(squares[:, :2].mean(1) / squares[:, 2])[:, None]
    left, _, right = np.linalg.svd(homography * zoom_a / zoom_b)
    image = (left @ right * zoom_b / zoom_a) @ homogeneous(p).T
    strays = (image[:, 0] + 1j * image[:, 1]) / image[:, 2] - q
    strays = np.vstack([strays, _cropped(p, q, fitting.ravel() > 0) - q])
    strays = abs(strays - median(strays))
    best = strays[median(strays).argmin()]
    # False matches between repeated windows stray too, but they lie among others that do not.
    local = np.quantile(best[nearest_pixels(p, p, 16)], 0.25, axis=1)
    return float(np.quantile(local, 0.8))


def _cropped(p: np.ndarray, q: np.ndarray, fitting: np.ndarray) -> np.ndarray:
    """Where `p` would be, were the second photo cut from the first."""
    design = np.column_stack([p, np.ones(len(p))]).astype(complex)
    return design @ np.linalg.lstsq(design[fitting], q[fitting])[0]


def relative_cameras(
    a: Features, b: Features, matches: np.ndarray, focal_a: float, focal_b: float
) -> tuple[Camera, Camera] | None:
    """Cameras one unit apart, with the first at the origin."""
    import poselib

    i, j = matches[_sample(len(matches))].T
    pose, report = poselib.estimate_relative_pose(
        as_rows(a.pixels[i]),
        as_rows(b.pixels[j]),
        _pinhole(a, focal_a),
        _pinhole(b, focal_b),
        {"max_epipolar_error": 2.0, "min_iterations": 50, "max_iterations": 500},
        {"max_iterations": 10},
    )
    if not report["num_inliers"] or not np.isfinite(pose.Rt).all():
        return None
    return centred_camera(a, focal_a, np.eye(4)), centred_camera(b, focal_b, pose.Rt)


def anchored(relative: Camera, anchor: Camera, pixels: np.ndarray, positions: np.ndarray) -> Camera:
    """A camera posed relative to `anchor`, put at the distance from it that fits `positions`."""
    rotation, heading = relative.world_to_camera[:3, :3], relative.world_to_camera[:3, 3]
    pose = rotation @ anchor.world_to_camera[:3]
    local = positions @ pose[:, :3].T + pose[:, 3]
    sights = unit(homogeneous(pixels) @ np.linalg.inv(relative.intrinsics).T)
    by_heading, offset = np.cross(sights, heading), np.cross(sights, local)
    distances = abs((by_heading * offset).sum(1)) / ((by_heading**2).sum(1) + 1e-12)
    distances = distances[_sample(len(distances))]
    misses = np.linalg.norm(unit(local + distances[:, None, None] * heading) - sights, axis=2)
    pose[:, 3] += heading * distances[np.minimum(misses, 0.03).sum(1).argmin()]
    return replace(relative, world_to_camera=pose)


def mirrored(model: Model) -> dict[int, Camera]:
    """The cameras of a centred model, were its relief inside out. From afar the two look alike."""
    flip = np.diag([1.0, 1, -1])
    cameras = {}
    for view, camera in model.cameras.items():
        rotation, translation = camera.world_to_camera[:3, :3], camera.world_to_camera[:3, 3]
        sight = unit(translation)
        reflection = np.eye(3) - 2 * np.outer(sight, sight)
        pose = np.column_stack([reflection @ rotation @ flip, translation])
        cameras[view] = replace(camera, world_to_camera=pose)
    return cameras


def resect(
    photo: Features, pixels: np.ndarray, positions: np.ndarray, prior: FocalPrior
) -> tuple[Camera | None, int]:
    """The camera that sees most `positions` at their `pixels`, and how many it sees there.

    Solving for the focal length too is unstable before a flat facade, so a ladder of focal lengths
    is tried, and the prior settles what the points leave open. Where many points agree, the search
    only walks downhill from the prior.
    """
    if len(pixels) < 4:
        return None, 0
    fit = cache(partial(_fit, photo, pixels, positions, prior))
    others = FOCALS * photo.long_side
    ladder = sorted([prior.focal, *others[abs(np.log(others / prior.focal)) > 0.05]])
    rung = ladder.index(prior.focal)
    for step in (1, -1):
        while (
            0 <= rung + step < len(ladder)
            and fit(ladder[rung + step]).cost < fit(ladder[rung]).cost
        ):
            rung += step
    best = fit(ladder[rung])
    if best.agreeing < max(SURE_SIGHTINGS, SURE_SHARE * len(pixels)):
        best = min(map(fit, ladder), key=lambda found: found.cost)
    if best.pose is None:
        return None, 0
    return centred_camera(photo, best.focal, best.pose), best.agreeing


class _Fit(NamedTuple):
    focal: float
    pose: np.ndarray | None = None
    cost: float = np.inf
    agreeing: int = 0


def _fit(
    photo: Features, pixels: np.ndarray, positions: np.ndarray, prior: FocalPrior, focal: float
) -> _Fit:
    import poselib

    limit, sample = RESECTION_ERROR * photo.long_side, _sample(len(pixels), LADDER_SAMPLE)
    pose, report = poselib.estimate_absolute_pose(
        as_rows(pixels[sample]),
        positions[sample],
        _pinhole(photo, focal),
        {"max_reproj_error": limit, "min_iterations": 30, "max_iterations": 1000},
        {"max_iterations": 5},
    )
    if not report["num_inliers"] or not np.isfinite(pose.Rt).all():
        return _Fit(focal)
    x, y, z = (positions @ pose.R.T + pose.t).T
    seen = (
        focal / np.where(z > 0, z, np.nan) * (x + 1j * y) + complex(photo.width, photo.height) / 2
    )
    errors = np.fmin(abs(seen - pixels) / limit, 1)
    surprise = np.log1p((np.log(focal / prior.focal) / prior.sigma) ** 2)
    return _Fit(focal, pose.Rt, np.log1p(9 * errors**2).sum() + surprise, int((errors < 1).sum()))
