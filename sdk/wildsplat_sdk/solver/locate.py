"""Placing a further photo among cameras that are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.effort import THOROUGH, effort_for
from wildsplat_sdk.solver.features import Features, detect_features, levelled_grey
from wildsplat_sdk.solver.geometry import focal_of, project, rays, reframed
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.landmarks import Landmarks, working_cameras
from wildsplat_sdk.solver.lenses import MAX_LOSS
from wildsplat_sdk.solver.mapper import Mapper
from wildsplat_sdk.solver.model import LOOSE, TIGHT, FocalPrior, Model
from wildsplat_sdk.solver.pairs import Matcher, Pair, likeness
from wildsplat_sdk.solver.poses import resect
from wildsplat_sdk.solver.tracks import Tracks
from wildsplat_sdk.solver.workers import start_workers

MAX_VIEWS = 12
MIN_AGREEING = 20
# Shares of the matched features. A like building's windows reach 0.2.
MIN_EXPLAINED, SURELY_EXPLAINED = 0.35, 0.7
ENOUGH_TRIANGULATED = 150
DEPTH_SIGMA = 0.05  # as a share of the depth; generous, because a map errs alike over whole walls

NOT_FOUND = (
    "Cannot locate the photo: too little of it matches the scene. Give a sharp photo of the same "
    "place, taken from near one of the scene's own."
)


def locate_camera(
    photo: np.ndarray,
    landmarks: Landmarks,
    cameras: Sequence[Camera],
    depths: Sequence[np.ndarray] | None = None,
    *,
    focal_prior: float | None = None,
    threads: int = 0,
) -> Camera:
    """The camera of `photo`, in its pixels and in the world of `cameras`.

    `cameras` are those of the landmarks' photos, at any size. `depths` are their z-depth maps, at
    any size, NaN where unknown; they give a position to features that only one photo saw.
    """
    known, origin, scale = working_cameras(cameras, landmarks.sizes.tolist())
    if depths is not None and [np.ndim(depth) for depth in depths] != [2] * len(known):
        raise WildSplatError("Give one depth map of shape [H, W] for each camera, or none at all.")
    kept, links = [*map(landmarks.features, known)], landmarks.links()
    lifted = {
        view: _lifted(kept[view], known[view], depth, scale)
        for view, depth in enumerate(() if depths is None else depths)
    }
    with start_workers(threads) as workers:
        grey = levelled_grey(photo)
        for effort in dict.fromkeys([effort_for(len(known), fast=False), THOROUGH]):
            matcher = Matcher([*kept, detect_features(grey, effort)], effort, workers)
            graph = MatchGraph(matcher.features, links + _pairs_with_last(matcher, links), effort)
            if camera := _Query(graph, known, lifted).locate(focal_prior):
                return reframed(camera, np.eye(3), -scale * origin, 1 / scale)
    raise WildSplatError(NOT_FOUND)


def _pairs_with_last(matcher: Matcher, links: Sequence[Pair]) -> list[Pair]:
    last = len(matcher.features) - 1
    views = list(range(last))
    if len(views) > MAX_VIEWS:
        alike = likeness(matcher.codes)[last, :last]
        views = np.argsort(-alike, kind="stable")[:MAX_VIEWS].tolist()
    return matcher.pairs([(view, last) for view in views], links)


def _lifted(photo: Features, camera: Camera, depth: np.ndarray, scale: float) -> np.ndarray:
    """Where the depth map puts each feature, [N, 3], or NaN."""
    height, width = depth.shape
    rows = np.clip(photo.pixels.imag * height / photo.height, 0, height - 1).astype(int)
    columns = np.clip(photo.pixels.real * width / photo.width, 0, width - 1).astype(int)
    found = depth[rows, columns, None].astype(float)
    found[~np.isfinite(found) | (found <= 0)] = np.nan
    return camera.position + scale * found * rays(camera, photo.pixels)


@dataclass(frozen=True, eq=False)
class _Query:
    """The graph's last view is the one to place."""

    graph: MatchGraph
    known: dict[int, Camera]
    lifted: Mapping[int, np.ndarray]

    @property
    def view(self) -> int:
        return len(self.known)

    def locate(self, stated_focal: float | None) -> Camera | None:
        photo = self.graph.features[self.view]
        prior = FocalPrior.of(photo, stated_focal, self.view)
        positions = self.graph.positions(self.graph.model(self.known))
        seen = [self.graph.sightings(self.view, positions)]
        if self.lifted:
            for view, lifted in self.lifted.items():
                positions[view] = np.where(np.isnan(positions[view]), lifted, positions[view])
            seen.append(self.graph.sightings(self.view, positions))
        # Depth maps then only suggest a start: they would blur what the points know.
        query = replace(self, lifted={}) if len(seen[0][0]) >= ENOUGH_TRIANGULATED else self
        resected = [resect(photo, pixels, points, prior) for pixels, points in seen]
        guesses = [camera for camera, agreeing in resected if agreeing >= MIN_AGREEING]
        if not guesses:
            return None
        return query._best_camera(guesses, positions, prior)

    def _best_camera(
        self,
        guesses: Sequence[Camera | None],
        positions: Mapping[int, np.ndarray],
        prior: FocalPrior,
    ) -> Camera | None:
        def best(cameras: Sequence[Camera | None], *models: Model) -> Model:
            rivals = (self._refined(camera, prior) for camera in cameras if camera)
            return max([*models, *rivals], key=lambda model: model.support)

        model = best(guesses)
        if self.graph.explained(model, self.view) < SURELY_EXPLAINED:
            priors = {view: replace(prior, lens=view) for view in (*self.known, self.view)}
            others = Mapper(self.graph, priors).guesses(self.known, self.view, positions)
            model = best(others[1:], model)
        # At the wrong distance a facade still fits, while the foreground's matches look false.
        focal = focal_of(model.cameras[self.view])
        model = best([model.zoomed(self.view, zoom * focal) for zoom in (0.93, 1.07)], model)
        if self.graph.explained(model, self.view) < MIN_EXPLAINED:
            return None
        if (intrinsics := self._scene_lens()) is not None:
            camera = model.zoomed(self.view, intrinsics[0, 0])
            held = replace(prior, focal=intrinsics[0, 0], sigma=1e-6)
            trial = self._refined(replace(camera, intrinsics=intrinsics), held)
            if trial.support > (1 - MAX_LOSS) * model.support:
                model = trial
        return model.cameras[self.view]

    def _scene_lens(self) -> np.ndarray | None:
        """The intrinsics of the photo, if it comes from the one camera that took the scene."""
        photo = self.graph.features[self.view]
        alike = [
            camera.resized(photo.width, photo.height).intrinsics
            for camera in self.known.values()
            if abs(camera.width * photo.height / camera.height - photo.width) < 1.5
        ]
        return alike[0] if len(alike) > 1 and np.allclose(alike, alike[0], rtol=1e-3) else None

    def _refined(self, camera: Camera, prior: FocalPrior) -> Model:
        """Adjusted together with the points, which lets a loosely known point count for little."""
        for max_error in (LOOSE, TIGHT):
            cameras = self.known | {self.view: camera}
            tracks = self.graph.tracks(cameras, max_error)
            tracks = tracks[np.isin(tracks.points, tracks.points[tracks.views == self.view])]
            cameras, tracks = self._with_depth(cameras, tracks)
            priors = {view: replace(prior, lens=view) for view in cameras}
            model = Model.triangulate(cameras, tracks, max_error)
            model = model.adjusted(priors, fixed=cameras.keys() - {self.view}, tolerance=0.01)
            camera = model.cameras[self.view]
        return model

    def _with_depth(
        self, cameras: dict[int, Camera], tracks: Tracks
    ) -> tuple[dict[int, Camera], Tracks]:
        """Each depth map speaks as a second camera beside its own, of points that only it knows."""
        parts = [tracks]
        for view, lifted in self.lifted.items():
            rows = tracks[(tracks.views == view) & (tracks.lengths == 2)]
            rows = rows[np.isfinite(lifted[rows.features, 0])]
            if len(rows):
                positions, pose = lifted[rows.features], cameras[view].world_to_camera.copy()
                pose[0, 3] += 0.1 * np.median(positions @ pose[2, :3] + pose[2, 3])
                twin = replace(cameras[view], world_to_camera=pose)
                pixels = project(twin, positions)
                sigmas = np.hypot(rows.sigmas, DEPTH_SIGMA * abs(pixels - rows.pixels))
                number = self.view + 1 + view
                cameras = cameras | {number: twin}
                parts.append(
                    replace(rows, views=np.full(len(rows), number), pixels=pixels, sigmas=sigmas)
                )
        return cameras, Tracks.merged(tracks.count, parts)
