"""A differentiable rasteriser for training: the SDK's on the CPU, and gsplat's on CUDA."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wildsplat_sdk import Camera, Gaussians, WildSplatError
from wildsplat_sdk.arguments import check_choice
from wildsplat_sdk.rendering import Frame, render, render_backward


class Splats(NamedTuple):
    """The arrays of `Gaussians`, as tensors on one device."""

    means: Tensor  # [G, 3]
    quats: Tensor  # [G, 4], w first, of any length
    scales: Tensor  # [G, 3], standard deviations
    opacities: Tensor  # [G], 0..1
    sh: Tensor  # [G, (degree + 1)^2, 3]


class Rendered(NamedTuple):
    rgb: Tensor  # [H, W, 3], 0..1
    depth: Tensor  # [H, W]; 0 where nothing is drawn, since NaN would poison a loss
    alpha: Tensor  # [H, W]


def rasterise(
    splats: Splats,
    camera: Camera,
    *,
    world_to_camera: Tensor | None = None,
    background: Sequence[float] = (0.0, 0.0, 0.0),
    depth: str = "mean",
) -> Rendered:
    """Render in float32, with gradients for `splats` and for `world_to_camera`.

    `world_to_camera` is a rigid [4, 4] pose that takes the place of the camera's own. `depth`
    is "mean" or, on the CPU only, "solid", as `rendering.render` defines them.
    """
    check_choice("depth", depth, ["mean", "solid"])
    device = splats.means.device
    if world_to_camera is None:
        world_to_camera = torch.tensor(camera.world_to_camera, device=device)
    splats = Splats(*(tensor.float() for tensor in splats))
    if device.type == "cuda":
        if depth == "solid":
            raise WildSplatError('Solid depth is drawn on the CPU only. On CUDA use depth="mean".')
        return _rasterise_with_gsplat(splats, camera, world_to_camera, background)
    if device.type != "cpu":
        raise WildSplatError(f"Cannot rasterise on {device.type}: move the tensors to cpu or cuda.")
    return Rendered(*_CpuRasteriser.apply(camera, background, depth, world_to_camera, *splats))


def _gaussians(tensors: Sequence[Tensor]) -> Gaussians:
    return Gaussians(
        **{k: t.detach().numpy() for k, t in zip(Splats._fields, tensors, strict=True)}
    )


class _CpuRasteriser(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        camera: Camera,
        background: Sequence[float],
        mode: str,
        pose: Tensor,
        *splats: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.camera = replace(camera, world_to_camera=pose.detach().double().numpy())
        ctx.mode = mode
        frame = render(
            _gaussians(splats),
            ctx.camera,
            threads=torch.get_num_threads(),
            background=background,
            depth=mode,
        )
        rgb, depth, alpha = map(torch.from_numpy, (frame.rgb, frame.depth, frame.alpha))
        ctx.save_for_backward(rgb, depth.nan_to_num_(0), alpha, *splats)
        ctx.set_materialize_grads(False)
        return rgb, depth, alpha

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        d_rgb, d_depth, d_alpha = (None if d is None else d.numpy() for d in upstream)
        gradients = render_backward(
            _gaussians(saved[3:]),
            ctx.camera,
            Frame(*(plane.detach().numpy() for plane in saved[:3])),
            d_rgb=d_rgb,
            d_depth=d_depth,
            d_alpha=d_alpha,
            depth=ctx.mode,
            threads=torch.get_num_threads(),
        )
        arrays = (gradients.world_to_camera, *(getattr(gradients, name) for name in Splats._fields))
        return None, None, None, *map(torch.from_numpy, arrays)


def _rasterise_with_gsplat(
    splats: Splats, camera: Camera, world_to_camera: Tensor, background: Sequence[float]
) -> Rendered:
    try:
        from gsplat import rasterization
    except ImportError as error:
        raise WildSplatError("Training on CUDA needs gsplat: pip install gsplat") from error

    means = splats.means
    planes, alphas, _ = rasterization(
        means=means,
        quats=splats.quats,
        scales=splats.scales,
        opacities=splats.opacities,
        colors=splats.sh,
        viewmats=world_to_camera.to(means)[None],
        Ks=means.new_tensor(camera.intrinsics.tolist())[None],
        width=camera.width,
        height=camera.height,
        sh_degree=round(splats.sh.shape[1] ** 0.5) - 1,
        packed=False,
        render_mode="RGB+ED",
    )
    rgb = planes[0, ..., :3] + (1 - alphas[0]) * means.new_tensor(background)
    return Rendered(rgb.clamp(max=1), planes[0, ..., 3], alphas[0, ..., 0])
