"""Small models from several starting pairs. Two views cannot tell a good start from a bad one."""

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.lenses import one_wide_lens
from wildsplat_sdk.solver.mapper import Mapper
from wildsplat_sdk.solver.matching import MIN_MATCHES
from wildsplat_sdk.solver.model import LOOSE, Model, distinct
from wildsplat_sdk.solver.pairs import Pair, groups
from wildsplat_sdk.solver.poses import mirrored, parallax, relative_cameras
from wildsplat_sdk.solver.workers import Workers, checkpoint

MAX_TRIALS = 8
# Two or three photos have few pairs to start from, so each is tried with other focal lengths too.
ZOOMS = ((1.0, 1.0), (0.7, 1.5), (1.5, 0.7), (0.7, 0.7))
TRIAL_VIEWS = 5  # how far each start grows before the best is chosen
MIN_PARALLAX_PIXELS, AMPLE_PARALLAX = 0.8, 8.0
MIN_SEED_MATCHES = 20
WELL_CONFIRMED = 100

NO_CONNECTION = (
    "No two photos connect: none shares enough of its view with another. Give photos of one place "
    "that overlap by half or more."
)
NO_PARALLAX = (
    "The photos have no parallax: those that overlap seem to be taken from one spot, so they say "
    "nothing about depth. Take a few steps to the side between photos."
)


class NoStartError(WildSplatError):
    """No pair of photos gives a model."""


def find_starts(mapper: Mapper, workers: Workers) -> list[Model]:
    """Best first. The search ends as soon as enough starts grow into the same model."""
    mappers = [mapper]
    if shared := one_wide_lens(mapper.graph.features, mapper.priors):
        mappers.append(replace(mapper, priors=shared))
    zooms = ZOOMS if len(mapper.graph.features) <= 3 else ZOOMS[:1]
    seeds = itertools.tee(_seeds(mapper.graph), len(zooms))
    trials = (
        (zoom, pair, own)
        for zoom, pairs in zip(zooms, seeds, strict=True)
        for pair in pairs
        for own in mappers
    )
    models: list[Model] = []
    for _ in range(MAX_TRIALS // 2):
        for grown in workers.map(lambda trial: _grown(*trial), [*itertools.islice(trials, 2)]):
            models += grown
        if _agreed(models, min(TRIAL_VIEWS, len(mapper.graph.features))):
            break
    if not models:
        raise NoStartError(NO_PARALLAX)
    return distinct(models)


def _seeds(graph: MatchGraph) -> Iterator[Pair]:
    """Pairs with many matches and with parallax, best first, from the largest group of photos."""
    strong = [pair for pair in graph.pairs if len(pair.matches) >= MIN_SEED_MATCHES]
    if not strong:
        raise NoStartError(NO_CONNECTION)
    labels = groups(len(graph.features), ((pair.a, pair.b) for pair in strong))
    sizes = np.bincount(labels)[labels]
    # Parallax is slow to measure, so each pair is taken to have plenty until its turn comes.
    queue = [
        (-sizes[p.a], -len(p.matches) * AMPLE_PARALLAX, k, False) for k, p in enumerate(strong)
    ]
    heapq.heapify(queue)
    largest = 0
    while queue and -queue[0][0] >= largest:
        checkpoint()
        rank, _, k, measured = heapq.heappop(queue)
        pair = strong[k]
        if measured:
            largest = -rank
            yield pair
            continue
        stray = parallax(graph.features[pair.a], graph.features[pair.b], pair.matches)
        if stray > MIN_PARALLAX_PIXELS:
            heapq.heappush(queue, (rank, -len(pair.matches) * min(stray, AMPLE_PARALLAX), k, True))


def _grown(zooms: tuple[float, float], pair: Pair, mapper: Mapper) -> list[Model]:
    photos = mapper.graph.features[pair.a], mapper.graph.features[pair.b]
    focals = zooms[0] * mapper.priors[pair.a].focal, zooms[1] * mapper.priors[pair.b].focal
    found = relative_cameras(*photos, pair.matches, *focals)
    first = found and _two_views(mapper, {pair.a: found[0], pair.b: found[1]})
    if not first:
        return []
    second = _two_views(mapper, mirrored(first))
    starts = [first, second] if second and second.support > 0.6 * first.support else [first]
    return [mapper.grow(start, TRIAL_VIEWS) for start in distinct(starts)]


def _two_views(mapper: Mapper, cameras: Mapping[int, Camera]) -> Model | None:
    model = mapper.graph.model(cameras, LOOSE)
    if model.solid_count >= MIN_MATCHES:
        model = mapper.graph.settled(model.centred().cameras, mapper.priors)
    return model.centred() if model.solid_count >= MIN_MATCHES else None


def _agreed(models: Sequence[Model], views: int) -> bool:
    if not models:
        return False
    best = max(models, key=lambda model: model.support)
    votes = sum(len(model.cameras) == views and model.resembles(best) for model in models)
    held = sum(best.confirmed(view) >= WELL_CONFIRMED for view in best.views)
    return len(best.cameras) == views and votes >= (2 if held == views else 3)
