import numpy as np
import pytest
import torch

from wildsplat_export import rasterise as module
from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_sdk import Camera, WildSplatError

CAMERA = Camera.looking_at((0, 0, 0), position=(0.5, -0.3, -3), focal=30, width=24, height=20)


def make_splats():
    """So wide and so well spaced in depth that no cut-off or reordering breaks smoothness."""
    generator = torch.Generator().manual_seed(0)

    def uniform(low, high, *shape):
        return low + (high - low) * torch.rand(5, *shape, generator=generator)

    means = uniform(-0.3, 0.3, 3)
    means[:, 2] = torch.linspace(-0.8, 0.8, 5)
    rest = uniform(-1, 1, 4), uniform(0.9, 1.8, 3), uniform(0.3, 0.7), uniform(-0.4, 0.4, 4, 3)
    return Splats(means, *rest)


def moved(twist):
    """The camera's pose after a small rigid motion."""
    turn = torch.linalg.cross(torch.eye(3), twist[None, :3])
    generator = torch.cat([torch.cat([turn, twist[3:, None]], 1), torch.zeros(1, 4)])
    return torch.linalg.matrix_exp(generator) @ torch.tensor(CAMERA.world_to_camera).float()


@pytest.mark.filterwarnings("ignore:Input .* is not a double precision")
def test_autograd_matches_finite_differences():
    def pooled(twist, *splats):
        frame = rasterise(
            Splats(*splats), CAMERA, world_to_camera=moved(twist), background=(0.2, 0.1, 0.4)
        )
        planes = torch.cat([frame.rgb.permute(2, 0, 1), frame.depth[None], frame.alpha[None]])
        return torch.nn.functional.avg_pool2d(planes, (10, 12))

    inputs = [tensor.requires_grad_() for tensor in (torch.zeros(6), *make_splats())]
    assert torch.autograd.gradcheck(pooled, inputs, eps=1e-2, atol=2e-4, rtol=5e-3)


def test_a_loss_on_solid_depth_alone_tilts_a_flat_gaussian_onto_its_target():
    def depth_of(quat, z):
        splat = Splats(
            torch.tensor([[0.0, 0, 1]]) * z,
            quat[None],
            torch.tensor([[3, 3, 0.01]]),
            torch.tensor([0.95]),
            torch.zeros(1, 1, 3),
        )
        return rasterise(splat, CAMERA, depth="solid").depth

    target = depth_of(torch.tensor([1, 0.2, -0.15, 0]), 0.3)
    quat, z = torch.tensor([1.0, 0, 0, 0], requires_grad=True), torch.zeros(1, requires_grad=True)
    assert (depth_of(quat, z) - target).abs().max() > 0.5
    for _ in range(60):
        loss = (depth_of(quat, z) - target).square().mean()
        d_quat, d_z = torch.autograd.grad(loss, (quat, z))
        quat, z = quat - 0.1 * d_quat, z - 0.1 * d_z
    assert (depth_of(quat, z) - target).abs().max() < 0.005


def test_a_depth_without_a_gradient_is_refused():
    with pytest.raises(WildSplatError, match=r"depth='median' .* mean or solid"):
        rasterise(make_splats(), CAMERA, depth="median")


@pytest.mark.parametrize("depth", ["mean", "solid"])
def test_a_loss_on_empty_depth_has_finite_gradients(depth):
    splats = make_splats()
    splats = splats._replace(scales=(0.05 * splats.scales).requires_grad_())
    frame = rasterise(splats, CAMERA, depth=depth)
    assert frame.depth[0, 0] == 0
    frame.depth.square().sum().backward()
    assert splats.scales.grad.isfinite().all()
    assert splats.scales.grad.any()


def test_the_gsplat_call_agrees_when_its_kernels_are_simulated(monkeypatch):
    """Runs gsplat's real front end, with its PyTorch references in place of its CUDA kernels."""
    front = pytest.importorskip("gsplat.rendering")
    plain = pytest.importorskip("gsplat.cuda._torch_impl")

    def project(means, _, quats, scales, viewmats, intrinsics, width, height, eps2d, **options):
        covariances, _ = plain._quat_scale_to_covar_preci(quats, scales, compute_preci=False)
        return plain._fully_fused_projection(
            means, covariances, viewmats, intrinsics, width, height, eps2d, options["near_plane"]
        )

    def composite(centres, conics, colors, opacities, width, height, *_, **__):
        pixels = torch.stack(
            torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
        )
        total, through = 0, torch.ones(height, width, 1)
        for g in colors[0, :, 3].argsort():
            (dx, dy), (a, b, c) = pixels + 0.5 - centres[0, g, :, None, None], conics[0, g]
            alpha = opacities[0, g] * torch.exp(-(a * dx * dx + c * dy * dy) / 2 - b * dx * dy)
            total = total + alpha[..., None] * through * colors[0, g]
            through = through * (1 - alpha[..., None])
        return total[None], 1 - through[None]

    kernels = {
        "fully_fused_projection": project,
        "spherical_harmonics": lambda degree, rays, sh, masks: plain._spherical_harmonics(
            degree, rays, sh
        ),
        "isect_tiles": lambda *_, **__: (None, None, None),
        "isect_offset_encode": lambda _, *shape: torch.zeros(shape),
        "rasterize_to_pixels": composite,
    }
    for name, kernel in kernels.items():
        monkeypatch.setattr(front, name, kernel)
    splats, pose, background = make_splats(), torch.tensor(CAMERA.world_to_camera), (0.2, 0.1, 0.4)
    theirs = module._rasterise_with_gsplat(splats, CAMERA, pose, background)
    for found, expected in zip(
        theirs, rasterise(splats, CAMERA, background=background), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)
