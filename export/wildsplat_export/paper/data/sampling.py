"""Choosing views that overlap."""

from collections import deque

import numpy as np


def geometry_guided(
    valid: np.ndarray, count: int, neighbours: int, branching: int, random: np.random.Generator
) -> list[int]:
    """The paper's Algorithm 1, on its mask of valid pairs. It may find fewer than `count`.

    Each view is a neighbour of an earlier one, so any first few are connected.
    """
    starts = np.flatnonzero(valid.sum(1) > neighbours)
    if not len(starts):
        return []
    chosen = [int(random.choice(starts))]
    queue = deque(chosen)
    while len(chosen) < count and queue:
        fresh = np.setdiff1d(np.flatnonzero(valid[queue.popleft()]), chosen)
        added = random.permutation(fresh)[: min(branching, count - len(chosen))].tolist()
        queue.extend(added)
        chosen.extend(added)
    return chosen


def by_interval(
    frames: int, count: int, interval: int | None, random: np.random.Generator
) -> list[int]:
    """The two ends of a random stretch, and then frames from within it."""
    longest = min(interval or frames, frames - 1)
    if longest < count - 1:
        return []
    span = int(random.integers(max(count - 1, longest // 2), longest + 1))
    first = int(random.integers(frames - span))
    ends = random.permutation([first, first + span])
    return [*ends.tolist(), *(first + 1 + random.permutation(span - 1)[: count - 2]).tolist()]
