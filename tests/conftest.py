import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Gaussians, Reconstructor
from wildsplat_sdk.synthetic import generate_place

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures share a process: a file's, or an inner conftest.py's."""
    for item in items:
        folder = item.path.parent
        together = folder.name not in ("tests", "sdk") and (folder / "conftest.py").exists()
        group = (folder if together else item.path).relative_to(item.config.rootpath)
        item.add_marker(pytest.mark.xdist_group(str(group).replace("/", ".")))


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos, splats and outside tools that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "scenes").is_dir():
        pytest.skip("needs the ../shared folder")
    return folder


@pytest.fixture(scope="session")
def reconstructor():
    return Reconstructor()


@pytest.fixture(scope="session")
def place():
    return generate_place(3)


@pytest.fixture(scope="session")
def shots(place):
    """Six small photos, each in its own light and with its own passers-by."""
    return place.tourist_photos(6, size=448)


@pytest.fixture(scope="session")
def scene(reconstructor, shots):
    """Reconstructed with the true cameras, so it is in the place's frame and in metres."""
    return reconstructor.reconstruct([s.rgb for s in shots], cameras=[s.camera for s in shots])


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


@pytest.fixture(scope="session")
def random_gaussians():
    """Makes a cloud about two units wide, with colours that change with the direction."""

    def make(count=300, bands=16, seed=0):
        rng = np.random.default_rng(seed)
        quats = rng.normal(size=(count, 4))
        spread = np.r_[1.5, np.full(bands - 1, 0.3)][:, None]
        return Gaussians(
            means=rng.uniform(-1, 1, (count, 3)),
            quats=quats / np.linalg.norm(quats, axis=1, keepdims=True),
            scales=np.exp(rng.uniform(-4, -2, (count, 3))),
            opacities=rng.uniform(0.1, 0.98, count),
            sh=rng.uniform(-1, 1, (count, bands, 3)) * spread,
        )

    return make


@pytest.fixture
def torch_cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device("cuda", 0)
