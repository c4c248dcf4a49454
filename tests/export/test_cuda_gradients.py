"""gsplat's real kernels, behind the function that training calls."""

import pytest
import torch

from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_sdk import Camera

CAMERA = Camera.looking_at((0, 0, 0), position=(0.5, -0.3, -3), focal=90, width=70, height=56)


def test_pictures_and_gradients_on_cuda_are_the_cpus(torch_cuda, random_gaussians):
    def run(device):
        arrays = [getattr(random_gaussians(), name) for name in Splats._fields]
        *splats, pose = inputs = [
            torch.tensor(x, dtype=torch.float32, device=device, requires_grad=True)
            for x in (*arrays, CAMERA.world_to_camera)
        ]
        frame = rasterise(Splats(*splats), CAMERA, world_to_camera=pose, background=(0.2, 0.1, 0.4))
        loss = frame.rgb.square().sum() + (frame.alpha * frame.depth).sum()
        *gradients, of_pose = torch.autograd.grad(loss, inputs)
        return [x.cpu() for x in (frame.rgb, frame.alpha, *gradients, of_pose[:3, 3])]

    pytest.importorskip("gsplat")
    pairs = zip(run(torch_cuda), run("cpu"), strict=True)
    errors = [((found - expected).norm() / expected.norm()).item() for found, expected in pairs]
    assert max(errors) < 0.01, errors
