"""Cameras with the points that they explain, and their bundle adjustment."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.features import Features
from wildsplat_sdk.solver.geometry import focal_of, reframed, unit
from wildsplat_sdk.solver.tracks import Tracks
from wildsplat_sdk.solver.workers import checkpoint

# The largest error of an inlier, in sigmas: once cameras have settled, and before.
TIGHT, LOOSE = 4.0, 12.0
MIN_PARALLAX = np.radians(0.5)  # below which a point has a direction but no usable depth
LONG_ADJUSTMENT = 20_000  # sightings; with fewer it ends soon, and should not wait for the GIL


@dataclass(frozen=True)
class FocalPrior:
    focal: float  # in pixels
    sigma: float  # of its logarithm
    lens: int  # views with the same number end with the same focal length

    @staticmethod
    def of(photo: Features, stated: float | None, lens: int) -> "FocalPrior":
        """A photo's own statement is good to a few percent, unless it has been cropped."""
        if stated is None:
            return FocalPrior(1.1 * photo.long_side, 0.4, lens)
        if not 0 < stated < np.inf:
            raise WildSplatError(
                f"A focal prior must be a positive number of pixels, not {stated}."
            )
        return FocalPrior(stated, 0.025, lens)


Priors = Mapping[int, FocalPrior]


@dataclass(frozen=True, eq=False)
class Model:
    cameras: dict[int, Camera]  # by view, in order
    points: np.ndarray  # [P, 4], homogeneous; zeros where a track has no point
    inliers: Tracks

    @staticmethod
    def triangulate(cameras: Mapping[int, Camera], tracks: Tracks, max_error: float) -> "Model":
        checkpoint()
        views = sorted(cameras)
        listed = [cameras[view] for view in views]
        seen = tracks.seen_from(views)
        observations = seen.observations(views)
        points = _core.triangulate(listed, observations, tracks.count, max_error)
        errors = _core.reprojection_errors(listed, points, observations)
        inliers = seen[errors < max_error].seen_from(views)
        return Model(dict(zip(views, listed, strict=True)), points, inliers)

    @property
    def views(self) -> list[int]:
        return list(self.cameras)

    def adjusted(
        self, priors: Priors, fixed: Collection[int] = (), tolerance: float = 0.3
    ) -> "Model":
        """After bundle adjustment, in which the cameras of `fixed` stay as they are."""
        lenses = [priors[view].lens for view in self.cameras]
        freedoms = [
            _core.CameraPrior(view in fixed, lenses.index(prior.lens), prior.focal, prior.sigma)
            for view, prior in ((view, priors[view]) for view in self.cameras)
        ]
        focals = np.array([focal_of(camera) for camera in self.cameras.values()])
        start = [
            self.zoomed(view, float(np.median(focals[np.equal(lenses, lens)])))
            for view, lens in zip(self.cameras, lenses, strict=True)
        ]
        observations = self.inliers.observations(self.views)
        tolerance *= max(1, len(self.inliers) / 5000)
        each_step = checkpoint if len(self.inliers) > LONG_ADJUSTMENT else None
        cameras, points, _ = _core.adjust_bundle(
            start, self.points, observations, freedoms, 50, tolerance, each_step
        )
        return Model(dict(zip(self.cameras, cameras, strict=True)), points, self.inliers)

    def zoomed(self, view: int, focal: float) -> Camera:
        """The view's camera with another focal length, moved so that its points keep their size."""
        camera = self.cameras[view]
        if focal == focal_of(camera):
            return camera
        pose, intrinsics = camera.world_to_camera.copy(), camera.intrinsics.copy()
        positions = self.positions[self.inliers.points[self.inliers.views == view]]
        depths = positions[np.isfinite(positions[:, 0])] @ pose[2, :3] + pose[2, 3]
        pose[2, 3] += (focal / focal_of(camera) - 1) * np.median(depths) if len(depths) else 0
        intrinsics[[0, 1], [0, 1]] = focal
        return replace(camera, intrinsics=intrinsics, world_to_camera=pose)

    def settled(self, tracks: Tracks, priors: Priors, fixed: Collection[int] = ()) -> "Model":
        """Adjusted, with its inliers chosen afresh from `tracks`."""
        return Model.triangulate(self.adjusted(priors, fixed, tolerance=1.0).cameras, tracks, TIGHT)

    @cached_property
    def errors(self) -> np.ndarray:
        """Of the inliers, in sigmas."""
        observations = self.inliers.observations(self.views)
        return _core.reprojection_errors(list(self.cameras.values()), self.points, observations)

    @cached_property
    def support(self) -> float:
        """How much the model explains: the equations met, less the three that a point uses up."""
        fit = 1 / (1 + (self.errors / 1.5) ** 2)
        return float(fit @ (2 - 3 / self.inliers.lengths))

    def confirmed(self, view: int) -> int:
        """How many of the view's sightings are of points that two other views see too."""
        return int(np.count_nonzero((self.inliers.views == view) & (self.inliers.lengths >= 3)))

    @cached_property
    def positions(self) -> np.ndarray:
        """[P, 3]; NaN for points that were not seen from far enough apart to have a depth."""
        rows = self.inliers
        points = self.points[rows.points]
        directions = unit(points[:, :3] - self._centres * points[:, 3:])
        first = directions[np.searchsorted(rows.points, rows.points)]
        apart = ((directions * first).sum(1) < np.cos(MIN_PARALLAX)) & (points[:, 3] > 0)
        positions = np.full((rows.count, 3), np.nan)
        positions[rows.points[apart]] = points[apart, :3] / points[apart, 3:]
        return positions

    def resembles(self, other: "Model") -> bool:
        """Whether the views that both have are turned alike, to within a few degrees."""
        views = [view for view in self.cameras if view in other.cameras]
        if not views:
            return False
        ours, theirs = (
            np.array([model.cameras[view].world_to_camera[:3, :3] for view in views])
            for model in (self, other)
        )
        turns = ours.transpose(0, 2, 1) @ theirs
        return bool(np.linalg.norm(turns - turns[0], axis=(1, 2)).max() < 0.07)

    @property
    def solid_count(self) -> int:
        return int(np.isfinite(self.positions[:, 0]).sum())

    @property
    def _centres(self) -> np.ndarray:
        centres = np.array([camera.position for camera in self.cameras.values()])
        return centres[np.searchsorted(self.views, self.inliers.views)]

    def centred(self, turn: np.ndarray | None = None, distance: float = 3.0) -> "Model":
        """In a world centred on the points, which lie a median `distance` from their cameras."""
        turn = np.eye(3) if turn is None else turn
        seen = self.positions[self.inliers.points]
        origin = np.nanmedian(seen, 0)
        scale = distance / np.nanmedian(np.linalg.norm(seen - self._centres, axis=1))
        weights = self.points[:, 3:]
        moved = scale * (self.points[:, :3] - origin * weights) @ turn.T
        cameras = {view: reframed(c, turn, origin, scale) for view, c in self.cameras.items()}
        return Model(cameras, unit(np.hstack([moved, weights])), self.inliers)


def distinct(models: Sequence[Model]) -> list[Model]:
    """Best first, without those that repeat a better one."""
    kept: list[Model] = []
    for model in sorted(models, key=lambda model: -model.support):
        if not any(model.views == other.views and model.resembles(other) for other in kept):
            kept.append(model)
    return kept
