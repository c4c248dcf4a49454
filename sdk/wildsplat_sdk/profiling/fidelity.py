"""How far one scene is from another of the same photos, whichever frame each is in."""

from typing import NamedTuple

import numpy as np

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.profiling.figures import Difference
from wildsplat_sdk.scene import Scene

_LONG_SIDE = 448
_MOST_VIEWS = 16


class Glimpse(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray  # NaN for the sky
    rotation: np.ndarray


def glimpses(scene: Scene) -> dict[int, Glimpse]:
    """The scene from its own cameras, by input: little enough to keep in its place."""
    found, step = {}, -(-len(scene.cameras) // _MOST_VIEWS)
    for index in range(0, len(scene.cameras), step):
        if camera := scene.cameras[index]:
            scale = _LONG_SIDE / max(camera.width, camera.height)
            small = camera.resized(round(camera.width * scale), round(camera.height * scale))
            rgb, depth = scene.render(small).rgb, scene.depth(small, min_confidence=0).depth
            found[index] = Glimpse(rgb, depth, camera.world_to_camera[:3, :3])
    return found


def difference(actual: dict[int, Glimpse], expected: dict[int, Glimpse]) -> Difference:
    pairs = [(actual[index], expected[index]) for index in actual if index in expected]
    ratios = np.concatenate([[], *((a.depth / b.depth).ravel() for a, b in pairs)])
    if not len(ratios := ratios[np.isfinite(ratios)]):
        raise WildSplatError("The two scenes have no surface in common.")
    squared = np.mean([np.square(a.rgb - b.rgb).mean() for a, b in pairs])
    # Each is the turn from one scene's frame to the other's, which all views should agree on.
    turns = np.stack([a.rotation.T @ b.rotation for a, b in pairs])
    chords = np.linalg.norm(turns[:, None] - turns, axis=(2, 3)) / np.sqrt(8)
    return Difference(
        len(pairs),
        float(-10 * np.log10(squared)) if squared else None,
        float(np.median(abs(ratios / np.median(ratios) - 1))),
        float(np.degrees(2 * np.arcsin(min(chords.max(), 1)))),
    )
