"""Passers-by: simple figures that stand between a camera and the building."""

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.synthetic import materials
from wildsplat_sdk.synthetic.mesh import Label, Mesh, loft

# Rings of (height, half width, half depth) for someone 1.75 m tall.
_LEG = [(0, 0.06, 0.11), (0.1, 0.05, 0.06), (0.9, 0.095, 0.1)]
_ARM = [(0.8, 0.03, 0.035), (1.38, 0.055, 0.06), (1.45, 0.0, 0.0)]
_TORSO = [(0.85, 0.2, 0.13), (1.1, 0.17, 0.11), (1.42, 0.215, 0.14), (1.5, 0.06, 0.04)]
_FACE = [(1.47, 0.045, 0.05), (1.55, 0.065, 0.072), (1.65, 0.085, 0.094)]
_HAIR = [(1.63, 0.09, 0.1), (1.71, 0.075, 0.083), (1.75, 0.0, 0.0)]
_POLE = [(1.3, 0.012, 0.012), (2.2, 0.012, 0.012)]
_PARASOL = [(2.15, 0.0, 0.0), (2.0, 0.5, 0.5), (2.18, 0.33, 0.33), (2.28, 0.0, 0.0)]
_DYES = [(0.55, 0.03, 0.03), (0.03, 0.1, 0.45), (0.75, 0.5, 0.04), (0.03, 0.25, 0.12),
         (0.75, 0.75, 0.75), (0.02, 0.02, 0.03), (0.7, 0.17, 0.03), (0.05, 0.35, 0.45)]  # fmt: skip


def passers_by(
    rng: np.random.Generator, camera: Camera, count: int, free: float, level: float
) -> list[Mesh]:
    """Figures in view of `camera`, on ground of height `level`, less than `free` metres away."""
    cloth = materials.mottled(rng, (0.9, 0.9, 0.9), 1.2, 64)
    focal, middle = camera.intrinsics[0, 0], camera.intrinsics[:2, 2]
    parts = []
    for _ in range(count):
        pixel = np.array([rng.uniform(0.06, 0.94) * camera.width, middle[1]])
        heading = (np.append((pixel - middle) / focal, 1) @ camera.world_to_camera[:3, :3])[::2]
        # Distances follow the zoom, so that figures cover a like share of every photo.
        distance = min(rng.uniform(5, 13) * focal / max(camera.width, camera.height), free)
        x, z = camera.position[::2] + distance * heading / np.linalg.norm(heading)
        size, stance = rng.uniform(0.9, 1.1), rng.uniform(0.09, 0.13)
        shirt, canopy = np.multiply(rng.choice(_DYES, 2), rng.uniform(0.6, 1.2, (2, 3)))
        trousers = np.array([0.04, 0.05, 0.075]) * rng.uniform(0.3, 2)
        skin = np.array([0.6, 0.36, 0.25]) * rng.uniform(0.25, 1)
        hair = np.array([0.12, 0.07, 0.035]) * rng.uniform(0.1, 1.5)
        body = [(0.0, _TORSO, shirt), (0.0, _FACE, skin), (0.0, _HAIR, hair)]
        for side in (-1, 1):
            body += [(side * stance, _LEG, trousers), (side * 0.24, _ARM, shirt)]
        if rng.random() < 0.35:  # Heads stay near the horizon; these hide some of the building.
            body += [(0.2, _POLE, trousers), (0.2, _PARASOL, canopy)]
        for offset, rings, tint in body:
            shape = np.add(np.multiply(rings, size), (level, 0, 0))
            parts.append(
                loft(x + offset * size, z, shape, cloth, sides=6, label=Label.OCCLUDER, tint=tint)
            )
    return parts
