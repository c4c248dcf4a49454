"""The fallback within the pipeline."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation

from wildsplat_export.adaptation.refitting import Refitter, load_refitter
from wildsplat_export.backends.torch_engine import TorchEngine
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import network_graph
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.paper.weights import Header
from wildsplat_sdk import Adaptation, Camera, Reconstructor, models, plugins
from wildsplat_sdk.progress import silent
from wildsplat_sdk.synthetic import Label

WIDTH, HEIGHT = 140, 112
STRETCH = torch.tensor([1.5, 1.35, 1.6, 1.5])  # of each view's depth, against the baselines


class Misled(OnePass):
    """It knows the shots, but its depth is too far, and its cameras are off by what it computes."""

    def __init__(self, shots):
        super().__init__(small_config("vggt"))
        self.poses = torch.tensor(np.array([shot.camera.world_to_camera for shot in shots])).float()
        self.lenses = torch.tensor(np.array([shot.camera.intrinsics for shot in shots])).float()
        self.lenses[:, :2, 2] -= 0.5
        depth = torch.tensor(np.array([shot.depth for shot in shots])).clamp(max=300)
        logs = (depth * STRETCH[:, None, None]).log()
        self.depth_head.forward = lambda taps, images: torch.stack([logs, 0 * logs + 1], dim=1)

    def cameras(self, state):
        return super().cameras(state)[0] @ self.poses, self.lenses[None]


@pytest.fixture(scope="module")
def walk(place):
    first = place.cameras(1)[0].world_to_camera
    centre = -first[:3, :3].T @ first[:3, 3]
    lens = {"focal": 130, "width": WIDTH, "height": HEIGHT}
    steps = np.outer([0, 3, -3, 6], [1, 0, 0])
    return [
        place.photograph(Camera.looking_at([0, -6, 0], position=centre + s, **lens)) for s in steps
    ]


@pytest.fixture(scope="module")
def network(walk):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Misled(walk).eval().requires_grad_(False)


@pytest.fixture
def reconstruct(reconstructor, network, walk, monkeypatch):
    monkeypatch.setattr(plugins, "load", lambda *_: lambda *_: Refitter(network))
    spec = network_graph(network.config, lambda: network)
    geometry = TorchEngine(spec, spec.module(), torch.device("cpu"))
    engines = reconstructor.model.engines | {"geometry": geometry}
    one_pass = models.OnePass(WIDTH * HEIGHT, 0)
    misled = Reconstructor(models.Model(name="m", licence="", engines=engines, one_pass=one_pass))

    def run(cameras, **options):
        adapt = Adaptation("always", weights="unread", **options)
        return misled.reconstruct([s.rgb for s in walk], cameras=cameras, adapt=adapt)

    return run


def turned(camera, degrees):
    pose = camera.world_to_camera.copy()
    pose[:3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() @ pose[:3]
    return replace(camera, world_to_camera=pose)


def depth_error(scene, shot):
    error = np.abs(scene.render(shot.camera).depth / shot.depth - 1)
    return np.median(error[shot.labels == Label.BUILDING])


def test_the_scene_gets_its_true_scale_and_a_wrong_pose_drags_nothing(reconstruct, walk):
    cameras = [turned(walk[0].camera, (0, 12, 0)), *(shot.camera for shot in walk[1:])]
    scene = reconstruct(cameras, photometric=True, steps=3)
    report = scene.pose_report
    assert report.steps == ["aligned", "refitted", "aligned", "left out wrong cameras"]
    assert (report.wrong, report.fallback.outcome) == (["photo 0"], "ran")
    assert report.residuals[0].turn == pytest.approx(12, abs=2)
    assert report.fallback.error_after <= report.fallback.error_before < 2
    assert max(depth_error(scene, shot) for shot in walk) < 0.02


def test_cameras_that_the_photos_speak_against_are_not_fitted(network, walk):
    flipped = torch.diag(torch.tensor([1.0, -1, -1, 1])) @ network.poses
    inputs = {
        "images": np.float32([shot.rgb for shot in walk]).transpose(0, 3, 1, 2) / 255,
        "given_world_to_camera": flipped.numpy(),
        "given_intrinsics": network.lenses.numpy(),
    }
    assert Refitter(network)(inputs, range(4), Adaptation()) is None


def test_the_plug_in_loads_a_trained_model_frozen(tmp_path):
    header = Header("wildsplat-tiny", True, "MIT")
    model, path = header.untrained(), tmp_path / "weights.safetensors"
    save_file(model.state_dict(), path, header.metadata())
    assert plugins.load("adapters", "lora", "This test") is load_refitter
    network = load_refitter("wildsplat-tiny", path, None, silent).network
    torch.testing.assert_close(network.state_dict(), model.geometry.state_dict())
    assert not any(parameter.requires_grad for parameter in network.parameters())
