"""Which photos to match with which."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildsplat_sdk.solver.effort import Effort
from wildsplat_sdk.solver.features import Features, short_codes
from wildsplat_sdk.solver.matching import (
    coherent_matches,
    epipolar_inliers,
    mutual_nearest,
    spread_matches,
)
from wildsplat_sdk.solver.workers import Workers

MATCH_ALL_UP_TO = 12  # photos
PARTNERS = 5
STRONG_PARTNERS = 3
WORDS = 64
ENOUGH, PLENTY = 70, 300  # matches: to skip the weaker features, and to seek no more nearby


@dataclass(frozen=True, eq=False)
class Pair:
    a: int
    b: int
    candidates: np.ndarray  # coherent matches
    matches: np.ndarray  # those that also fit the pair's geometry


class Matcher:
    def __init__(self, features: Sequence[Features], effort: Effort, workers: Workers) -> None:
        self.features, self.effort, self.workers = features, effort, workers
        self.codes = short_codes(features)

    def pair(self, a: int, b: int, limit: int | None = None) -> Pair:
        """By the `limit` strongest features of each."""
        ours, theirs = self.features[a], self.features[b]
        best = mutual_nearest(self.codes[a][:limit], self.codes[b][:limit])
        candidates = coherent_matches(ours, theirs, best)
        return Pair(a, b, candidates, epipolar_inliers(ours, theirs, candidates))

    def pairs(
        self, chosen: Sequence[tuple[int, int]], known: Sequence[Pair] = (), step: str | None = None
    ) -> list[Pair]:
        """Those of `chosen` that share a view, most matches first.

        Only where these and the `known` pairs leave a photo loose are more matches sought for it:
        among the weaker features, and near those that match.
        """
        limit = self.effort.first_features
        first = self.workers.map(lambda views: self.pair(*views, limit), chosen, step)
        strong = [(pair.a, pair.b) for pair in (*known, *first) if len(pair.matches) >= ENOUGH]
        labels, partners = groups(len(self.features), strong), Counter(itertools.chain(*strong))

        best = _best_of_each(first)

        def improved(pair: Pair) -> Pair:
            a, b = pair.a, pair.b
            loose = [view for view in (a, b) if partners[view] < STRONG_PARTNERS]
            if labels[a] == labels[b] and not any(pair in best[view] for view in loose):
                return pair
            if len(pair.matches) < ENOUGH and limit < max(len(self.codes[a]), len(self.codes[b])):
                pair = self.pair(a, b)
            if not 0 < len(pair.matches) < PLENTY:
                return pair
            ours, theirs = self.features[a], self.features[b]
            return replace(pair, candidates=spread_matches(ours, theirs, pair.candidates))

        found = [pair for pair in self.workers.map(improved, first) if len(pair.matches)]
        return sorted(found, key=lambda pair: -len(pair.matches))

    def likeliest(self, views: Sequence[int], known: Sequence[Pair]) -> list[tuple[int, int]]:
        """The pairs worth trying for each view: those that matched, then those that look alike."""
        table = likeness(self.codes)
        for pair in known:
            table[[pair.a, pair.b], [pair.b, pair.a]] += len(pair.matches)
        np.fill_diagonal(table, -np.inf)
        ranked = np.argsort(-table, 1, kind="stable")[:, : min(PARTNERS, len(table) - 1)].tolist()
        return sorted({(min(a, b), max(a, b)) for a in views for b in ranked[a]})


def _best_of_each(pairs: Sequence[Pair]) -> dict[int, list[Pair]]:
    best: dict[int, list[Pair]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: -len(pair.candidates)):
        for view in (pair.a, pair.b):
            if len(best[view]) < PARTNERS:
                best[view].append(pair)
    return best


def likeness(codes: Sequence[np.ndarray]) -> np.ndarray:
    """How alike each two photos look, [V, V], by VLAD over words learnt from these photos."""
    sample = np.concatenate([own[:: len(codes) // 4 + 1] for own in codes])
    if not len(sample):
        return np.zeros((len(codes), len(codes)))
    words = sample[np.linspace(0, len(sample) - 1, WORDS).astype(int)]

    def members(vectors: np.ndarray) -> np.ndarray:
        nearest = (vectors @ words.T - (words**2).sum(1) / 2).argmax(1)
        return np.eye(WORDS, dtype=np.float32)[nearest].T

    for _ in range(5):
        member = members(sample)
        words = member @ sample / np.maximum(member.sum(1, keepdims=True), 1)
    summaries = []
    for vectors in codes:
        member = members(vectors)
        offsets = member @ vectors - member.sum(1, keepdims=True) * words
        summaries.append((offsets / (np.linalg.norm(offsets, axis=1)[:, None] + 1e-6)).ravel())
    table = np.array(summaries)
    return table @ table.T / WORDS


def groups(count: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """A label for each photo, equal for those that the links connect."""
    labels = np.arange(count)
    for a, b in links:
        labels[labels == labels[b]] = labels[a]
    return labels


def match_photos(features: Sequence[Features], effort: Effort, workers: Workers) -> list[Pair]:
    """The pairs that share a view, those with the most matches first."""
    matcher, views = Matcher(features, effort, workers), np.arange(len(features))
    if len(views) <= MATCH_ALL_UP_TO:
        everything = list(itertools.combinations(views.tolist(), 2))
        return matcher.pairs(everything, step="matching photos")
    untried = likeness(matcher.codes)
    pairs = matcher.pairs(_take_partners(untried, views), step="matching photos")
    # Photos pair off with their like, by day or by night. Then those groups need joining.
    for _ in range(3):
        labels = groups(len(views), ((p.a, p.b) for p in pairs if len(p.matches) >= ENOUGH))
        pairs += matcher.pairs(_take_partners(untried, labels), pairs)
    return sorted(pairs, key=lambda pair: -len(pair.matches))


def _take_partners(untried: np.ndarray, labels: np.ndarray) -> list[tuple[int, int]]:
    """Each group's likeliest pairs with photos outside it, which are struck from `untried`."""
    chosen = set()
    for label in np.unique(labels):
        inside = labels == label
        table = np.where(inside[:, None] & ~inside, untried, -np.inf)
        for flat in np.argsort(-table, axis=None, kind="stable")[:PARTNERS].tolist():
            a, b = divmod(flat, len(labels))
            if table[a, b] > -np.inf:
                chosen.add((min(a, b), max(a, b)))
    for a, b in chosen:
        untried[a, b] = untried[b, a] = -np.inf
    return sorted(chosen)
