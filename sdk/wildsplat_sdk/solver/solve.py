"""From photos to cameras."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.progress import Progress, silent
from wildsplat_sdk.solver.anchoring import anchored_cameras
from wildsplat_sdk.solver.effort import effort_for
from wildsplat_sdk.solver.features import MIN_SIDE, detect_features, levelled_grey
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.landmarks import Landmarks, collect_landmarks
from wildsplat_sdk.solver.model import FocalPrior, Model
from wildsplat_sdk.solver.patches import Pyramid
from wildsplat_sdk.solver.rough import RoughSolver, has_detail
from wildsplat_sdk.solver.starts import NO_PARALLAX
from wildsplat_sdk.solver.upright import upright_turn
from wildsplat_sdk.solver.workers import start_workers

CALIBRATED_SIGMA = 1e-4


@dataclass(frozen=True, eq=False)
class Solution:
    cameras: list[Camera | None]  # one for each photo; None where it was left out
    reasons: list[str | None]  # why it was
    landmarks: Landmarks  # of the photos that have a camera, in their order


def solve_cameras(
    photos: Sequence[np.ndarray],
    *,
    focal_priors: Sequence[float | None] | None = None,
    calibrated: Collection[int] = (),
    poses: Mapping[int, Camera] | None = None,
    fast: bool = False,
    threads: int = 0,
    progress: Progress = silent,
) -> Solution:
    """Cameras for upright uint8 RGB photos, in a world that is upright and centred on the scene.

    Focal priors and the cameras are in the photos' own pixels. The priors of the `calibrated`
    photos are exact. With `poses`, the known cameras of some photos, the world is theirs.
    `fast` works from smaller images and fewer points.
    """
    stated = [None] * len(photos) if focal_priors is None else focal_priors
    if not 2 <= len(photos) <= _core.MAX_PHOTOS:
        raise WildSplatError(
            f"Finding cameras takes from 2 to {_core.MAX_PHOTOS} photos, not {len(photos)}."
        )
    if len(stated) != len(photos):
        raise WildSplatError("Give one focal prior for each photo, or None where it is unknown.")

    # Views are numbered by content, so that order changes nothing and copies share a camera.
    digests = [hashlib.sha256(photo.tobytes()).hexdigest() + str(photo.shape) for photo in photos]
    _, sources, views = np.unique(digests, return_index=True, return_inverse=True)
    if len(sources) == 1:
        raise WildSplatError(NO_PARALLAX)
    distinct = [photos[source] for source in sources]

    effort = effort_for(len(distinct), fast)
    with start_workers(threads, progress) as workers:
        pyramids = workers.map(lambda photo: Pyramid.of(levelled_grey(photo)), distinct)
        greys = [pyramid.grey for pyramid in pyramids]
        features = workers.map(partial(detect_features, effort=effort), greys, "finding features")
        priors = {v: FocalPrior.of(own, stated[sources[v]], v) for v, own in enumerate(features)}
        for view in views[list(calibrated)].tolist():
            if stated[sources[view]] is not None:
                priors[view] = replace(priors[view], sigma=CALIBRATED_SIGMA)
        known = {int(views[index]): camera for index, camera in (poses or {}).items()}
        rough = RoughSolver(pyramids, priors, known, workers)
        refiner, model = rough.solve(features, effort)
        sharp, graph = refiner.refined(model), refiner.mapper.graph
        model = graph.model(sharp.cameras)
        workers.progress("placing cameras", 1.0)
        if known:
            cameras = anchored_cameras(sharp.centred(), known, priors)
        else:
            used = [distinct[view] for view in model.views]
            turn = upright_turn(used, list(model.cameras.values()), workers)
            cameras = model.centred(turn).cameras
    return Solution(
        cameras=[cameras.get(view) for view in views],
        reasons=[_reason(view, graph, model) for view in views],
        landmarks=collect_landmarks(
            graph.features, model, [v for v in views if v in model.cameras]
        ),
    )


def _reason(view: int, graph: MatchGraph, model: Model) -> str | None:
    own = graph.features[view]
    if view in model.cameras:
        return None
    if min(own.width, own.height) < MIN_SIDE:
        return f"it is too small: {own.width} by {own.height} pixels"
    if not has_detail(own):
        return "it has almost no detail: it is blank, dark or blurred"
    if any(view in (p.a, p.b) and {p.a, p.b} & model.cameras.keys() for p in graph.pairs):
        return "it shares too little with the other photos to be placed with confidence"
    return "it shows nothing that the used photos show"
