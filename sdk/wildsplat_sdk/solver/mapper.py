"""Adding photos to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.geometry import focal_of
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.model import LOOSE, Model, Priors, distinct
from wildsplat_sdk.solver.poses import (
    SURE_SHARE,
    SURE_SIGHTINGS,
    anchored,
    relative_cameras,
    resect,
)
from wildsplat_sdk.solver.workers import Workers

MIN_SIGHTINGS = 5
RIVAL_SHARE = 0.3  # of a view's confirmed sightings, which another place for it must start with


@dataclass(frozen=True, eq=False)
class Mapper:
    graph: MatchGraph
    priors: Priors

    def grow(self, model: Model, limit: int, workers: Workers | None = None) -> Model:
        """Add views until there are `limit` or no more fit.

        With `workers`, views that are sure of their place are added several at a time.
        """
        needed = dict.fromkeys(range(len(self.graph.features)), float(MIN_SIGHTINGS))
        while len(model.cameras) < limit:
            positions = self.graph.positions(model)
            seen = {v: self.graph.sightings(v, positions) for v in needed if v not in positions}
            counts = {view: len(pixels) for view, (pixels, _) in seen.items()}
            ready = sorted((v for v in seen if counts[v] >= needed[v]), key=lambda v: -counts[v])
            if not ready:
                break
            batch = ready[: len(model.cameras) // 2 if workers else 1]
            found = {v: resect(self.graph.features[v], *seen[v], self.priors[v]) for v in batch}
            sure = {
                view: camera
                for view, (camera, agreeing) in found.items()
                if camera and agreeing >= max(SURE_SIGHTINGS, SURE_SHARE * counts[view])
            }
            if sure:
                model = self._add(model, sure)
            else:
                guesses = self._from_partners(model.cameras, batch[0], positions, 1)
                guesses.insert(0, found[batch[0]][0])
                promising = self._promising(model, batch[0], guesses)
                model = next(iter(self._tried(model, batch[0], promising)), model)
            needed |= {view: 1.2 * counts[view] for view in sure or batch[:1]}
            if workers:
                workers.progress("placing cameras", len(model.cameras) / (limit + 1))
        return model

    def rivals(self, model: Model, view: int) -> list[Model]:
        """The other places where a view could be, as models, best first."""
        rest = self.graph.model({v: camera for v, camera in model.cameras.items() if v != view})
        guesses = self.guesses(rest.cameras, view, self.graph.positions(rest))
        promising = self._promising(rest, view, guesses)
        if view not in model.cameras:
            return self._tried(rest, view, promising)
        least = RIVAL_SHARE * self.graph.model(model.cameras).confirmed(view)
        others = [m for m in promising if m.confirmed(view) >= least and not m.resembles(model)]
        return [found for found in self._tried(rest, view, others) if not found.resembles(model)]

    def guesses(
        self, cameras: Mapping[int, Camera], view: int, positions: Mapping[int, np.ndarray]
    ) -> list[Camera | None]:
        """Cameras for a view by all that the others see, and by its best partners singly."""
        sources = [positions]
        sources += [{v: positions[v]} for v, _ in self.graph.partners(view, positions)[:3]]
        resected = [
            resect(self.graph.features[view], *self.graph.sightings(view, s), self.priors[view])[0]
            for s in sources
        ]
        return resected + self._from_partners(cameras, view, positions, 3)

    def _from_partners(
        self,
        cameras: Mapping[int, Camera],
        view: int,
        positions: Mapping[int, np.ndarray],
        count: int,
    ) -> list[Camera | None]:
        """Poses from the matches with one partner, for which points need only give the distance."""
        seen = self.graph.sightings(view, positions)
        if len(seen[0]) < MIN_SIGHTINGS:
            return []
        guesses = []
        for other, matches in self.graph.partners(view, positions)[:count]:
            photos = self.graph.features[other], self.graph.features[view]
            for focal in self._likely_focals(cameras, view):
                anchor = cameras[other]
                found = relative_cameras(*photos, matches[:, ::-1], focal_of(anchor), focal)
                guesses.append(found and anchored(found[1], anchor, *seen))
        return guesses

    def _likely_focals(self, cameras: Mapping[int, Camera], view: int) -> list[float]:
        prior = self.priors[view]
        for other, camera in cameras.items():
            if self.priors[other].lens == prior.lens:
                return [focal_of(camera)]
        return [prior.focal * np.exp(-prior.sigma), prior.focal * np.exp(0.7 * prior.sigma)]

    def _promising(self, model: Model, view: int, guesses: Sequence[Camera | None]) -> list[Model]:
        """The rough models of the better half of the guesses."""
        rough = [self.graph.model(model.cameras | {view: g}, LOOSE) for g in guesses if g]
        return distinct(rough)[: (len(rough) + 1) // 2]

    def _tried(self, model: Model, view: int, promising: Sequence[Model]) -> list[Model]:
        """What the rough models settle to, if they keep the view, best first."""
        larger = [self._add(model, {view: guess.cameras[view]}) for guess in promising]
        return distinct([found for found in larger if view in found.cameras])

    def _add(self, model: Model, added: Mapping[int, Camera]) -> Model:
        """The model with those of the cameras that fit it."""
        while added:
            larger = self.graph.settled({**model.cameras, **added}, self.priors)
            sound = {v: c for v, c in added.items() if larger.confirmed(v) >= MIN_SIGHTINGS}
            if len(sound) == len(added):
                return larger if larger.support > model.support else model
            added = sound
        return model
