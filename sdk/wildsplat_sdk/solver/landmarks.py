"""What a scene remembers of its photos, so that it can place a further one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.effort import effort_for
from wildsplat_sdk.solver.features import Features, as_rows, detect_features, levelled_grey
from wildsplat_sdk.solver.geometry import reframed
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.model import Model
from wildsplat_sdk.solver.pairs import Pair, match_photos
from wildsplat_sdk.solver.workers import start_workers

MAX_LANDMARKS = 64_000


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The features of the used photos, one row each. Nothing here depends on the world's frame."""

    sizes: np.ndarray  # int32 [V, 2], width and height of the photos that `keypoints` refer to
    views: np.ndarray  # int32 [N], ascending
    keypoints: np.ndarray  # float32 [N, 4]: pixel, then size and direction as a vector
    descriptors: np.ndarray  # uint8 [N, 128]
    points: np.ndarray  # int32 [N], equal for sightings of one point; -1 where there is one only

    def __post_init__(self) -> None:
        rows, count = self.views.size, self.sizes.size // 2
        layout = {
            "sizes": ("int32", (count, 2)),
            "views": ("int32", (rows,)),
            "keypoints": ("float32", (rows, 4)),
            "descriptors": ("uint8", (rows, 128)),
            "points": ("int32", (rows,)),
        }
        if not (
            all((a.dtype.name, a.shape) == layout[name] for name, a in vars(self).items())
            and (self.sizes > 0).all()
            and (np.diff(self.views, prepend=0, append=count - 1) >= 0).all()
            and np.isfinite(self.keypoints).all()
            and self.keypoints[:, 2:].any(1).all()
            and (self.points < rows).all()
        ):
            raise WildSplatError("The scene's landmarks are damaged. Reconstruct it again.")

    def features(self, view: int) -> Features:
        rows = self.views == view
        pixels, frames = self.keypoints[rows].view(np.complex64).T
        return Features(pixels, frames, self.descriptors[rows], *self.sizes[view].tolist())

    def links(self) -> list[Pair]:
        """The tracks, as matches from each sighting to the next."""
        rows = np.flatnonzero(self.points >= 0)
        rows = rows[np.argsort(self.points[rows], kind="stable")]
        steps = np.column_stack([rows[:-1], rows[1:]])[np.diff(self.points[rows]) == 0]
        views = self.views[steps]
        matches = steps - np.searchsorted(self.views, views)
        links = []
        for a, b in np.unique(views, axis=0).tolist():
            own = matches[(views == (a, b)).all(1)]
            links.append(Pair(a, b, own, own))
        return links


def collect_landmarks(
    features: Sequence[Features], model: Model, views: Sequence[int]
) -> Landmarks:
    """Of each of `views`, the features that others confirm and then the strongest."""
    sightings = model.inliers
    points = np.unique(sightings.points, return_inverse=True)[1]
    keypoints, descriptors, names = [], [], []
    for view in views:
        own, rows = features[view], sightings.views == view
        name = np.full(len(own), -1)
        name[sightings.features[rows]] = points[rows]
        kept = np.argsort(name[own.spots] < 0, kind="stable")[: MAX_LANDMARKS // len(views)]
        kept.sort()
        keypoints.append(np.hstack([as_rows(own.pixels[kept]), as_rows(own.frames[kept])]))
        descriptors.append(own.descriptors[kept])
        names.append(name[kept])
    numbers = np.unique(np.concatenate([[-1], *names]), return_inverse=True)[1][1:] - 1
    return Landmarks(
        sizes=np.array([(features[view].width, features[view].height) for view in views], np.int32),
        views=np.repeat(np.arange(len(views), dtype=np.int32), [len(name) for name in names]),
        keypoints=np.concatenate(keypoints, dtype=np.float32),
        descriptors=np.concatenate(descriptors),
        points=numbers.astype(np.int32),
    )


def working_cameras(
    cameras: Sequence[Camera], sizes: Sequence[Sequence[int]]
) -> tuple[dict[int, Camera], np.ndarray, float]:
    """The cameras at these sizes in a frame of about unit size, with its origin and scale."""
    if len(cameras) != len(sizes) or not cameras:
        raise WildSplatError(
            f"There are {len(sizes)} photos but {len(cameras)} cameras. Give one for each photo."
        )
    centres = np.array([camera.position for camera in cameras])
    origin = centres.mean(0)
    scale = 1 / (float(np.linalg.norm(centres - origin, axis=1).mean()) or 1)
    moved = {
        view: reframed(camera.resized(*size), np.eye(3), origin, scale)
        for view, (camera, size) in enumerate(zip(cameras, sizes, strict=True))
    }
    return moved, origin, scale


def find_landmarks(
    photos: Sequence[np.ndarray], cameras: Sequence[Camera], *, threads: int = 0
) -> Landmarks:
    """The landmarks of photos whose cameras are known."""
    known, _, _ = working_cameras(cameras, [photo.shape[1::-1] for photo in photos])
    effort = effort_for(len(photos), fast=False)
    with start_workers(threads) as workers:
        features = workers.map(lambda photo: detect_features(levelled_grey(photo), effort), photos)
        model = MatchGraph(features, match_photos(features, effort, workers), effort).model(known)
    return collect_landmarks(features, model, model.views)
