"""Choosing among rough models by how well the photos' pixels agree, and sharpening the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.lenses import share_lenses
from wildsplat_sdk.solver.mapper import Mapper
from wildsplat_sdk.solver.matching import MIN_MATCHES
from wildsplat_sdk.solver.model import TIGHT, Model, Priors, distinct
from wildsplat_sdk.solver.pairs import groups
from wildsplat_sdk.solver.patch_tracks import patch_tracks
from wildsplat_sdk.solver.patches import Pyramid
from wildsplat_sdk.solver.starts import NO_CONNECTION, NO_PARALLAX, WELL_CONFIRMED, find_starts
from wildsplat_sdk.solver.tracks import Tracks
from wildsplat_sdk.solver.workers import Workers

FEW_CONFIRMED, MANY_CONFIRMED = 40, 400
MAX_REVIEWS = 3
MAX_RIVALS = 3
FAR_CONTENDER, CLOSE_CONTENDER = 0.75, 0.95  # shares of the best start's support
# Evidence that two views show one place: the share of their patches that agree, times the share of
# their matches that is explained. A like building joins a scene at up to 0.03, and a true view 60
# degrees off from 0.045. Like buildings alone, with nothing to contradict them, get further.
EVIDENCE_TO_JOIN, EVIDENCE_TO_FOUND = 0.04, 0.1


@dataclass(frozen=True, eq=False)
class _Polished:
    model: Model
    tracks: Tracks
    agreement: dict[tuple[int, int], float]


@dataclass(frozen=True, eq=False)
class Refiner:
    mapper: Mapper
    pyramids: Sequence[Pyramid]
    workers: Workers

    def refined(self, rough: Model) -> Model:
        graph, views = self.mapper.graph, range(len(self.pyramids))
        best = first = self._polished(rough)
        doubtful = [view for view in views if self._in_doubt(rough, view)]
        doubtful.sort(key=lambda view: (view not in rough.cameras, rough.confirmed(view)))
        for view in doubtful[:MAX_REVIEWS]:
            best = self._reviewed(best, view)
        # Patches are sought near known points, so a view that had few gains by a second round.
        if best is not first or any(rough.confirmed(view) < WELL_CONFIRMED for view in doubtful):
            best = self._polished(graph.model(best.model.cameras))
        best = self._without_strangers(best)
        return _sharpened(*share_lenses(best.model, best.tracks, self.mapper.priors))

    def _polished(self, model: Model) -> _Polished:
        patches = patch_tracks(model, self.pyramids, self.mapper.graph.effort.corners, self.workers)
        tracks = Tracks.joined([model.inliers, patches.tracks])
        rough = Model.triangulate(model.cameras, tracks, 2 * TIGHT)
        return _Polished(rough.settled(tracks, self.mapper.priors), tracks, patches.agreement)

    def best_start(self, earlier: Sequence[Model] = ()) -> Model:
        best, *others = distinct([*earlier, *find_starts(self.mapper, self.workers)])
        doubted = any(self._in_doubt(best, view) for view in best.views)
        bar = best.support * (FAR_CONTENDER if doubted else CLOSE_CONTENDER)
        contenders = [best] + [m for m in others if m.support > bar and not m.resembles(best)]
        if len(contenders) == 1:
            return best
        polished = (self._polished(model).model for model in contenders[: 1 + MAX_RIVALS])
        return self.mapper.graph.model(max(polished, key=lambda model: model.support).cameras)

    def _in_doubt(self, model: Model, view: int) -> bool:
        """Whether the view has partners but no place, or a place that may be the wrong one."""
        graph, confirmed = self.mapper.graph, model.confirmed(view)
        if confirmed < FEW_CONFIRMED:
            return bool(graph.partners(view, model.cameras))
        enough = graph.effort.explained
        return confirmed < MANY_CONFIRMED and graph.explained(model, view) < enough

    def _reviewed(self, best: _Polished, view: int) -> _Polished:
        """With the view moved or added, if that explains more."""
        for rival in self.mapper.rivals(best.model, view)[:MAX_RIVALS]:
            if rival.views != best.model.views or not rival.resembles(best.model):
                best = max(best, self._polished(rival), key=lambda found: found.model.support)
        return best

    def _without_strangers(self, best: _Polished) -> _Polished:
        """Only the largest group of views that are evidently of one place."""
        graph, cameras = self.mapper.graph, best.model.cameras
        matched = graph.model(cameras)
        explained = {view: graph.explained(matched, view) for view in cameras}
        evidence = {
            (a, b): share * min(explained[a], explained[b])
            for (a, b), share in best.agreement.items()
        }
        if max(evidence.values(), default=0) < EVIDENCE_TO_FOUND:
            raise WildSplatError(NO_CONNECTION)
        links = (views for views, weight in evidence.items() if weight >= EVIDENCE_TO_JOIN)
        labels = groups(len(self.pyramids), links)
        largest = np.bincount(labels).argmax()
        kept = {v: camera for v, camera in cameras.items() if labels[v] == largest}
        if len(kept) == len(cameras):
            return best
        model = graph.settled(kept, self.mapper.priors)
        if model.solid_count < MIN_MATCHES:
            raise WildSplatError(NO_PARALLAX)
        return self._polished(model)


def _sharpened(model: Model, priors: Priors) -> Model:
    """Adjusted so that only the cleaner sightings count, not those on shadows and skylines."""
    shrink = float(np.clip(np.median(model.errors) / 1.5, 0.03, 1))
    inliers = replace(model.inliers, sigmas=shrink * model.inliers.sigmas)
    priors = {view: replace(prior, sigma=shrink * prior.sigma) for view, prior in priors.items()}
    return replace(model, inliers=inliers).adjusted(priors, tolerance=1.0)
