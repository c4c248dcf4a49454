from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def moved():
    def move(camera, shift=(0, 0, 0), turn=(0, 0, 0)):
        """The camera, shifted in the world, and turned by a rotation vector in degrees."""
        rotation = (
            Rotation.from_rotvec(turn, degrees=True).as_matrix() @ camera.world_to_camera[:3, :3]
        )
        return replace(
            camera, world_to_camera=np.c_[rotation, -rotation @ (camera.position + shift)]
        )

    return move


@pytest.fixture(scope="session")
def line(place, moved):
    """Five cameras a metre apart on a straight line, all facing one way."""
    first = place.cameras(1, size=320)[0]
    return [place.photograph(moved(first, (step, 0, 0))) for step in range(5)]
