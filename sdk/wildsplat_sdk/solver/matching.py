"""Matches between two photos: index pairs, int [M, 2], into their features."""

import numpy as np

from wildsplat_sdk.solver.features import Features, as_rows
from wildsplat_sdk.solver.neighbours import local_planes, median, nearest_pixels

MIN_MATCHES = 12
NEIGHBOURS = 32
MIN_AGREEING = 3
MAX_EPIPOLAR_PIXELS = 1.5
SPREAD_PIXELS = 50
MIN_SPREAD_LIKENESS = 0.82
BLOCK_ROWS = 256  # of a table of likenesses or distances, so that it stays in the cache


def mutual_nearest(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Pairs of unit vectors that are each other's best."""
    if not len(ours) or not len(theirs):
        return np.zeros((0, 2), int)
    best, likeness = np.empty(len(ours), int), np.empty(len(ours), np.float32)
    column_best = np.full(len(theirs), -1, np.float32)
    for start in range(0, len(ours), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        table = ours[rows] @ theirs.T
        best[rows] = table.argmax(1)
        likeness[rows] = table[np.arange(len(table)), best[rows]]
        np.maximum(column_best, table.max(0), out=column_best)
    mutual = np.flatnonzero(likeness >= column_best[best])
    return np.column_stack([mutual, best[mutual]])


def coherent_matches(a: Features, b: Features, matches: np.ndarray) -> np.ndarray:
    """The matches that move as their neighbours do.

    This takes the place of Lowe's ratio test, which discards most of a facade with repeated windows
    and keeps chance matches in crowds and trees.
    """
    if len(matches) < MIN_MATCHES:
        return matches[:0]
    i, j = matches.T
    p, q, similarity = a.pixels[i], b.pixels[j], (b.frames[j] / a.frames[i])[:, None]
    near = nearest_pixels(p, p, NEIGHBOURS + 1)
    expected, found = (p[near] - p[:, None]) * similarity, q[near] - q[:, None]
    reach = abs(expected)
    agree = (abs(expected - found) < 0.45 * reach + 2) & (reach > 3)
    agree &= abs(similarity[near, 0] / similarity - 1) < 0.5
    support = agree.sum(1)
    order = np.argsort(-support, kind="stable")[: np.count_nonzero(support >= MIN_AGREEING)]
    return _one_to_one(a, b, matches[order])


def spread_matches(a: Features, b: Features, matches: np.ndarray) -> np.ndarray:
    """The matches, then those of nearby features that look alike where the matches predict them."""
    p, q = a.pixels[matches[:, 0]], b.pixels[matches[:, 1]]
    gaps = abs(p[nearest_pixels(a.pixels, p, 1)[:, 0]] - a.pixels)
    i = np.flatnonzero((gaps > 0) & (gaps < SPREAD_PIXELS))
    if not len(i):
        return matches
    near = nearest_pixels(a.pixels[i], p, 8)
    offsets = p[near] - a.pixels[i, None]
    similarity = median((b.frames[matches[:, 1]] / a.frames[matches[:, 0]])[near])
    expected = local_planes(offsets, q[near] - similarity * offsets)[:, :1]
    j = nearest_pixels(expected[:, 0], b.pixels, 8)
    radius = (2 + 0.12 * abs(offsets[:, :1])) * np.maximum(abs(similarity), 1)
    frames = a.frames[i, None] * similarity
    rows, columns = np.nonzero(
        (abs(b.pixels[j] - expected) < radius) & (abs(b.frames[j] - frames) < 0.5 * abs(frames))
    )
    more = np.column_stack([i[rows], j[rows, columns]])
    likeness = np.einsum("nk,nk->n", a.vectors(more[:, 0]), b.vectors(more[:, 1]))
    order = np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness > MIN_SPREAD_LIKENESS)]
    return _one_to_one(a, b, np.concatenate([matches, more[order]]))


def _one_to_one(a: Features, b: Features, matches: np.ndarray) -> np.ndarray:
    """The first match of each spot."""
    spots = np.column_stack([a.spots[matches[:, 0]], b.spots[matches[:, 1]]])
    for side in (0, 1):
        spots = spots[np.sort(np.unique(spots[:, side], return_index=True)[1])]
    return spots


def epipolar_inliers(a: Features, b: Features, matches: np.ndarray) -> np.ndarray:
    """The matches that fit one fundamental matrix, or none if too few do."""
    import poselib

    if len(matches) < MIN_MATCHES:
        return matches[:0]
    options = {"max_epipolar_error": MAX_EPIPOLAR_PIXELS, "min_iterations": 30}
    _, report = poselib.estimate_fundamental(
        as_rows(a.pixels[matches[:, 0]]),
        as_rows(b.pixels[matches[:, 1]]),
        options | {"max_iterations": 300},
        {"max_iterations": 5},
    )
    return matches[report["inliers"]] if report["num_inliers"] >= MIN_MATCHES else matches[:0]
