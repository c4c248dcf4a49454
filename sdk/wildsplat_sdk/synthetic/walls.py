"""Whether a reconstruction has one wall where the place has one."""

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.solver.geometry import project
from wildsplat_sdk.synthetic.mesh import Label
from wildsplat_sdk.synthetic.place import Shot

_ON, _NEAR = 0.02, 0.1  # relative to depth


def near_wall(gaussians: Gaussians, camera: Camera, shot: Shot) -> tuple[int, float]:
    """How many Gaussians are near the building that `shot` sees, and the share not on it.

    `camera` is the shot's in the scene, whose scale does not matter.
    """
    points = gaussians.means + gaussians.origin
    pixels = project(camera, points)
    x, y = pixels.real, pixels.imag
    seen = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
    at = y[seen].astype(int), x[seen].astype(int)
    depths = (points[seen] - camera.position) @ camera.world_to_camera[2, :3]
    ratios = (depths / shot.depth[at])[shot.labels[at] == Label.BUILDING]
    errors = abs(ratios / np.median(ratios) - 1)
    near = errors[errors < _NEAR]
    return len(near), float((near > _ON).mean())
