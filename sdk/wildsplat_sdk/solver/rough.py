"""Rough cameras: from coarse features, and from fine ones for the photos that need them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.anchoring import posed_start
from wildsplat_sdk.solver.effort import THOROUGH, Effort
from wildsplat_sdk.solver.features import Features, detect_features
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.mapper import Mapper
from wildsplat_sdk.solver.matching import MIN_MATCHES
from wildsplat_sdk.solver.model import Model, Priors
from wildsplat_sdk.solver.pairs import Matcher, match_photos
from wildsplat_sdk.solver.patches import Pyramid
from wildsplat_sdk.solver.refiner import Refiner
from wildsplat_sdk.solver.starts import MIN_SEED_MATCHES, TRIAL_VIEWS, NoStartError
from wildsplat_sdk.solver.workers import Workers


def has_detail(photo: Features) -> bool:
    return len(photo) >= 2 * MIN_SEED_MATCHES


@dataclass(frozen=True, eq=False)
class RoughSolver:
    pyramids: Sequence[Pyramid]
    priors: Priors
    known: Mapping[int, Camera]
    workers: Workers

    def solve(self, features: Sequence[Features], effort: Effort) -> tuple[Refiner, Model]:
        """A rough model, and the refiner that holds the matches behind it."""
        graph = MatchGraph(features, match_photos(features, effort, self.workers), effort)
        if effort is THOROUGH:
            return self._grown(graph)
        try:
            refiner, model = self._grown(graph)
        except NoStartError:
            return self._grown(self._closer(graph, range(len(features))))
        confirmed = {view: model.confirmed(view) for view in model.views}
        sure = [view for view, count in confirmed.items() if count >= effort.confirmed]
        needy = [view for view, own in enumerate(features) if view not in sure and has_detail(own)]
        if not needy:
            return refiner, model
        closer = self._closer(graph, needy)
        # Enough sure views are a start. Fewer compete with fresh starts.
        surest = sorted(confirmed, key=lambda view: -confirmed[view])[: max(len(sure), TRIAL_VIEWS)]
        earlier = closer.settled({view: model.cameras[view] for view in surest}, self.priors)
        if earlier.solid_count < MIN_MATCHES:
            return refiner, model
        with suppress(NoStartError):
            start = earlier if len(sure) >= TRIAL_VIEWS else None
            second = self._grown(closer, start, [earlier])
            if len(second[1].cameras) >= len(model.cameras):
                return second
        return refiner, model

    def _grown(
        self, graph: MatchGraph, start: Model | None = None, rivals: Sequence[Model] = ()
    ) -> tuple[Refiner, Model]:
        refiner = Refiner(Mapper(graph, self.priors), self.pyramids, self.workers)
        self.workers.progress("placing cameras", 0.0)
        start = start or posed_start(graph, self.known, self.priors) or refiner.best_start(rivals)
        return refiner, refiner.mapper.grow(start, len(self.pyramids), self.workers).centred()

    def _closer(self, graph: MatchGraph, needy: Sequence[int]) -> MatchGraph:
        """With fine features for these photos and their likeliest partners."""
        wanted = Matcher(graph.features, graph.effort, self.workers).likeliest(needy, graph.pairs)
        views = np.unique(wanted).tolist()
        greys = [self.pyramids[view].grey for view in views]
        found = self.workers.map(partial(detect_features, effort=THOROUGH), greys)
        fine = dict(zip(views, found, strict=True))
        features = [fine.get(view, own) for view, own in enumerate(graph.features)]
        kept = [pair for pair in graph.pairs if pair.a not in fine and pair.b not in fine]
        stale = {(pair.a, pair.b) for pair in graph.pairs if pair.a in fine or pair.b in fine}
        pairs = Matcher(features, THOROUGH, self.workers).pairs(sorted({*wanted, *stale}), kept)
        return MatchGraph(features, sorted(kept + pairs, key=lambda p: -len(p.matches)), THOROUGH)
