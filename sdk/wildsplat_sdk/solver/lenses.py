"""Telling which photos come from one camera."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wildsplat_sdk.solver.features import Features
from wildsplat_sdk.solver.geometry import focal_of
from wildsplat_sdk.solver.model import TIGHT, Model, Priors
from wildsplat_sdk.solver.tracks import Tracks

MAX_LOSS = 0.01  # share of a group's support that one focal length for it may cost
TRIAL_TRACKS = 400  # a view


def share_lenses(model: Model, tracks: Tracks, priors: Priors) -> tuple[Model, Priors]:
    """Give one focal length to photos of one size and prior, where that fits about as well."""
    alike = defaultdict(list)
    for view, camera in model.cameras.items():
        alike[*sorted((camera.width, camera.height)), priors[view].focal].append(view)
    groups = [found for group in alike.values() if (found := _candidates(model, group))]
    if not groups:
        return model, priors
    few = model.inliers.thinned(TRIAL_TRACKS)
    best = apart = replace(model, inliers=few).settled(few, priors)
    for candidates in groups:
        for views in candidates:
            lens = replace(priors[views[0]], sigma=priors[views[0]].sigma * len(views) ** 0.5)
            shared = {**priors, **dict.fromkeys(views, lens)}
            trial = best.settled(few, shared)
            share = np.isin(best.inliers.views, views).mean()
            if trial.support > best.support * (1 - MAX_LOSS * share):
                best, priors = trial, shared
                break
    return model if best is apart else Model.triangulate(best.cameras, tracks, TIGHT), priors


def _candidates(model: Model, group: list[int]) -> list[list[int]]:
    """All of the group, then only those near its usual focal length."""
    logs = np.log([focal_of(model.cameras[view]) for view in group])
    strays = abs(logs - np.median(logs))
    close = [view for view, stray in zip(group, strays, strict=True) if stray < 0.03]
    found = [group] if np.median(strays) < 0.4 / len(group) ** 0.5 else []
    if len(group) > len(close) >= len(group) / 2:
        found.append(close)
    # Two strangers' photos often have the same size.
    return [views for views in found if len(views) >= min(3, len(model.cameras))]


def one_wide_lens(features: Sequence[Features], priors: Priors) -> Priors | None:
    """Priors for the guess that one phone or video camera took every photo, if it may have."""
    if len({(*sorted((f.width, f.height)), priors[v].focal) for v, f in enumerate(features)}) > 1:
        return None
    prior = priors[0]
    return dict.fromkeys(priors, replace(prior, focal=prior.focal * np.exp(-0.8 * prior.sigma)))
