from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from wildsplat_sdk import Gaussians, Reconstructor
from wildsplat_sdk.synthetic import generate_place

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
