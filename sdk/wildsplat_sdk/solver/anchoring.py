"""Tying a solved model to the poses that the caller knows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.solver.geometry import reframed
from wildsplat_sdk.solver.graph import MatchGraph
from wildsplat_sdk.solver.landmarks import working_cameras
from wildsplat_sdk.solver.model import LOOSE, Model, Priors

MIN_SIGHTINGS = 40
MAX_TURN = np.radians(3)
# In a centred model, whose scene is 3 away. A shorter baseline says nothing about the scale.
MAX_SHIFT, MIN_BASELINE = 0.15, 0.01

NO_ANCHOR = (
    "The photos that have poses do not connect with the others, or their poses contradict them. "
    "Check the poses, and give photos that overlap by half or more."
)


def posed_start(graph: MatchGraph, known: Mapping[int, Camera], priors: Priors) -> Model | None:
    """A first model from the known cameras that confirm each other, if any do."""
    if len(known) < 2:
        return None
    moved, _, _ = working_cameras([*known.values()], [(c.width, c.height) for c in known.values()])
    rough = graph.model(dict(zip(known, moved.values(), strict=True)), LOOSE)
    sightings = np.bincount(rough.inliers.views, minlength=len(graph.features))
    sound = {view: c for view, c in rough.cameras.items() if sightings[view] >= MIN_SIGHTINGS}
    if len(sound) < 2 or graph.model(sound, LOOSE).solid_count < MIN_SIGHTINGS:
        return None
    start = graph.settled(sound, priors)
    return start.centred() if start.solid_count >= MIN_SIGHTINGS else None


def anchored_cameras(
    model: Model, known: Mapping[int, Camera], priors: Priors
) -> dict[int, Camera]:
    """A centred model's cameras in the world of `known`, fitted round those that it confirms."""
    views = np.array([view for view in known if view in model.cameras])
    if len(views) < min(2, len(known)):
        raise WildSplatError(NO_ANCHOR)
    turn, origin, scale, agreeing = _similarity(
        [known[view] for view in views], [model.cameras[view] for view in views]
    )
    if agreeing.sum() < min(2, len(known)):
        raise WildSplatError(NO_ANCHOR)
    held = {view: reframed(known[view], turn, origin, scale) for view in views[agreeing].tolist()}
    own_lenses = {
        view: replace(prior, lens=-1 - view) if view in held else prior
        for view, prior in priors.items()
    }
    fitted = replace(model, cameras=model.cameras | held).adjusted(own_lenses, held, 0.01)
    return {
        view: reframed(camera, turn.T, -scale * turn @ origin, 1 / scale)
        for view, camera in fitted.cameras.items()
    }


def _similarity(
    given: list[Camera], found: list[Camera]
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """What `reframed` needs to take most of `given` to `found`, and which those are.

    The turn comes from the rotations, since centres on a line would leave it open.
    """
    turns = np.array(
        [
            ours.world_to_camera[:3, :3].T @ theirs.world_to_camera[:3, :3]
            for ours, theirs in zip(found, given, strict=True)
        ]
    )
    alike = np.einsum("aij,bij->ab", turns, turns) > 1 + 2 * np.cos(MAX_TURN)
    agreeing = alike[alike.sum(1).argmax()]
    left, _, right = np.linalg.svd(turns[agreeing].sum(0))
    turn = left @ right
    theirs, ours = (np.array([camera.position for camera in side]) for side in (given, found))
    spans, lengths = (
        np.linalg.norm(centres[agreeing, None] - centres[agreeing], axis=2)
        for centres in (theirs, ours)
    )
    long = (lengths > max(MIN_BASELINE, 0.3 * lengths.max())) & (spans > 0)
    scale = float(np.median(lengths[long] / spans[long])) if long.any() else 1.0
    origins = theirs - ours @ turn / scale
    origin = np.median(origins[agreeing], 0)
    near = scale * np.linalg.norm(origins - origin, axis=1) < MAX_SHIFT
    return turn, origin, scale, agreeing & near
