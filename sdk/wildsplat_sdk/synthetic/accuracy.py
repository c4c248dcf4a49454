"""How close a reconstruction of a generated place comes to the truth."""

from collections.abc import Callable, Sequence

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.reconstructor import Reconstructor
from wildsplat_sdk.scene import Scene
from wildsplat_sdk.synthetic.mesh import Label
from wildsplat_sdk.synthetic.place import Place, Shot

_DEPTH_TOLERANCE = 0.05
_SHELL = 20  # in distances of the building: depth beyond this is the far shell's
_VISIBLE = 0.15  # the colour distance at which an occluder differs from what it hides


def measure(
    reconstructor: Reconstructor,
    scene: Scene,
    place: Place,
    shots: Sequence[Shot],
    held_out: Sequence[Camera],
) -> dict[str, float]:
    """Shares of pixels, for a scene made from `shots`, with or without their cameras.

    From `held_out`: `building` and `ground` with depth within 5%, `shell` of the solid pixels
    that lie on the far shell, and `holes` with alpha under a half. From the shots' own cameras:
    `occluders` that survive, as something nearer than the truth or as paint.
    """
    in_scene, metres = alignment(scene, shots)
    hits: dict[str, list[np.ndarray]] = {
        name: [] for name in ("building", "ground", "shell", "holes", "occluders")
    }
    for camera in held_out:
        truth, frame = place.photograph(camera), scene.render(in_scene(camera))
        depth = frame.depth * metres
        close = np.abs(depth / truth.depth - 1) < _DEPTH_TOLERANCE
        hits["building"].append(close[truth.labels == Label.BUILDING])
        hits["ground"].append(close[truth.labels == Label.GROUND])
        distance = np.median(truth.depth[truth.labels == Label.BUILDING])
        hits["shell"].append(~(depth < _SHELL * distance)[truth.labels != Label.SKY])
        hits["holes"].append(frame.alpha.ravel() < 0.5)
    for shot in shots:
        clean = place.photograph(shot.camera, shot.lighting).rgb
        frame = reconstructor.restyle(scene, clean).render(in_scene(shot.camera))
        to_occluder, to_clean, contrast = (
            np.linalg.norm(a - b / 255, axis=2)
            for a, b in ((frame.rgb, shot.rgb), (frame.rgb, clean), (shot.rgb / 255, clean))
        )
        solid = frame.depth * metres < 0.8 * np.minimum(shot.depth, distance)
        painted = (to_occluder < to_clean) & (contrast > _VISIBLE)
        hits["occluders"].append((solid | painted)[shot.labels == Label.OCCLUDER])
    return {name: float(np.concatenate(flags).mean()) for name, flags in hits.items()}


def alignment(scene: Scene, shots: Sequence[Shot]) -> tuple[Callable[[Camera], Camera], float]:
    """The similarity that takes true cameras to the scene's frame, and metres per unit of it."""
    pairs = [(s.camera, c) for s, c in zip(shots, scene.cameras, strict=True) if c is not None]
    turns = sum(t.world_to_camera[:3, :3].T @ f.world_to_camera[:3, :3] for t, f in pairs)
    left, _, right = np.linalg.svd(turns)
    rotation = left @ right
    true, found = (np.array([pair[k].position for pair in pairs]) for k in (0, 1))
    metres = float(np.linalg.norm(true - true.mean(0)) / np.linalg.norm(found - found.mean(0)))
    shift = true.mean(0) - metres * rotation @ found.mean(0)

    def in_scene(camera: Camera) -> Camera:
        turn, move = camera.world_to_camera[:3, :3], camera.world_to_camera[:3, 3]
        return Camera(
            intrinsics=camera.intrinsics,
            world_to_camera=np.column_stack([turn @ rotation, (turn @ shift + move) / metres]),
            width=camera.width,
            height=camera.height,
        )

    return in_scene, metres
