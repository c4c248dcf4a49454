"""The photos' features and matches, and the model that any set of cameras makes of them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.effort import Effort
from wildsplat_sdk.solver.features import Features
from wildsplat_sdk.solver.geometry import epipolar_errors
from wildsplat_sdk.solver.model import LOOSE, TIGHT, Model, Priors
from wildsplat_sdk.solver.pairs import Pair
from wildsplat_sdk.solver.tracks import Tracks, build_tracks

TYPICAL_SIGMA = 0.4
# A pair with fewer of its matches on the epipolar lines has them there by chance.
MIN_CONSISTENT, MIN_CONSISTENT_SHARE = 6, 0.15
MAX_TRACKS = 6000


@dataclass(frozen=True, eq=False)
class MatchGraph:
    features: Sequence[Features]
    pairs: Sequence[Pair]
    effort: Effort

    def tracks(self, cameras: Mapping[int, Camera], max_error: float) -> Tracks:
        """Of the matches that the cameras allow.

        Two photos of a symmetric building can match well and wrongly. Such a pair would spoil the
        tracks of all others, so tracks are never built from matches that no camera has checked.
        """
        checked = []
        for pair in self.pairs:
            if pair.a in cameras and pair.b in cameras:
                i, j = pair.candidates.T
                p, q = self.features[pair.a].pixels[i], self.features[pair.b].pixels[j]
                errors = epipolar_errors(cameras[pair.a], cameras[pair.b], p, q)
                matches = pair.candidates[errors < TYPICAL_SIGMA * max_error]
                if len(matches) >= max(min(MIN_CONSISTENT, len(p)), MIN_CONSISTENT_SHARE * len(p)):
                    checked.append(replace(pair, matches=matches))
        return build_tracks(self.features, checked)

    def model(self, cameras: Mapping[int, Camera], max_error: float = TIGHT) -> Model:
        return Model.triangulate(cameras, self.tracks(cameras, max_error), max_error)

    def settled(self, cameras: Mapping[int, Camera], priors: Priors) -> Model:
        """The model that rough cameras converge to."""
        per_view = min(self.effort.tracks, MAX_TRACKS // len(cameras))
        for max_error, tolerance in ((LOOSE, 1.0), (1.5 * TIGHT, 0.3)):
            tracks = self.tracks(cameras, max_error).thinned(per_view)
            rough = Model.triangulate(cameras, tracks, max_error)
            cameras = rough.adjusted(priors, tolerance=tolerance).cameras
        return self.model(cameras)

    def partners(self, view: int, among: Container[int]) -> list[tuple[int, np.ndarray]]:
        """Those that match the view, best first, with their candidates, the view's side first."""
        return [
            (pair.b, pair.candidates) if pair.a == view else (pair.a, pair.candidates[:, ::-1])
            for pair in self.pairs
            if (pair.a == view and pair.b in among) or (pair.b == view and pair.a in among)
        ]

    def sightings(
        self, view: int, positions: Mapping[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The view's pixels that match features whose `positions` are known, and those positions.

        Each pixel comes once, from the pair with the most matches.
        """
        spots, points = [np.zeros(0, int)], [np.zeros((0, 3))]
        for other, matches in self.partners(view, positions):
            found = positions[other][matches[:, 1]]
            solid = np.isfinite(found[:, 0])
            spots.append(matches[solid, 0])
            points.append(found[solid])
        unique, first = np.unique(np.concatenate(spots), return_index=True)
        return self.features[view].pixels[unique], np.concatenate(points)[first]

    def explained(self, model: Model, view: int) -> float:
        """The share of the view's matched features that the model accounts for."""
        matched = [matches[:, 0] for _, matches in self.partners(view, model.cameras)]
        count = len(np.unique(np.concatenate([[], *matched])))
        return np.count_nonzero(model.inliers.views == view) / max(count, 1)

    def positions(self, model: Model) -> dict[int, np.ndarray]:
        """For each of the model's views, where each feature lies, [N, 3], or NaN."""
        positions = {}
        for view in model.cameras:
            rows = model.inliers.views == view
            positions[view] = np.full((len(self.features[view]), 3), np.nan)
            found = model.positions[model.inliers.points[rows]]
            positions[view][model.inliers.features[rows]] = found
        return positions
