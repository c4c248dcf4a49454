"""Heads that give one Gaussian for each pixel. Every tensor here starts with [V, H, W]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.dinov2 import Normalise
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.dpt import Dpt, conv3
from wildsplat_export.one_pass.harmonics import ShRotation, damped_harmonics
from wildsplat_export.one_pass.poses import invert, quaternion, standardise

GAUSSIANS = ("means", "quats", "scales", "opacities", "sh")


def pixel_rays(intrinsics: Tensor, height: int, width: int, offset: Tensor | None = None) -> Tensor:
    """Rays with z = 1 through integer pixel coordinates, or through those plus `offset`."""
    rows, columns = (torch.arange(size, device=intrinsics.device) for size in (height, width))
    pixels = torch.stack(torch.broadcast_tensors(columns[None], rows[:, None]), dim=-1).float()
    pixels = pixels if offset is None else pixels + offset
    centre = intrinsics[:, None, None, :2, 2]
    return F.pad((pixels - centre) / _focal(intrinsics), (0, 1), value=1.0)


def to_world(points: Tensor, world_to_camera: Tensor) -> Tensor:
    return (points - world_to_camera[:, None, None, :3, 3]) @ world_to_camera[:, None, :3, :3]


def _focal(intrinsics: Tensor) -> Tensor:
    return torch.stack([intrinsics[:, 0, 0], intrinsics[:, 1, 1]], dim=-1)[:, None, None]


class RayGaussians(nn.Module):
    """DA3's, which moves each Gaussian along and across its ray and works in the camera's frame."""

    outputs = GAUSSIANS

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        a, b, c = (config.dpt_width // part for part in (8, 4, 2))
        branch = nn.Sequential(
            Normalise(), conv3(3, a), nn.GELU(), conv3(a, b), nn.GELU(), conv3(b, c), nn.GELU()
        )
        self.dpt = Dpt(config, 38, norm=False, image_branch=branch)
        self.rotate_sh = ShRotation()

    def activate(
        self, raw: Tensor, depth: Tensor, world_to_camera: Tensor, intrinsics: Tensor
    ) -> dict[str, Tensor]:
        offset, scale, turn, sh, further, opacity = raw.split([2, 3, 4, 27, 1, 1], dim=-1)
        distance = depth[..., None] + further
        rays = F.normalize(pixel_rays(intrinsics, raw.shape[1], raw.shape[2], offset + 0.5), dim=-1)
        footprint = 0.1 * distance * (1 / _focal(intrinsics)).sum(-1, keepdim=True)
        rotation = invert(world_to_camera)[:, :3, :3]
        x, y, z, w = quaternion(rotation).unbind(-1)
        # The product with the camera's quaternion, for channels in the order y, z, w, x.
        product = torch.stack([-z, w, x, -y, y, -x, w, -z, x, y, z, w, w, z, -y, -x], dim=-1)
        return {
            "means": to_world(distance * rays, world_to_camera),
            # These are x, y, z, w. Upstream renders them as w, x, y, z, and was trained so.
            "quats": standardise(turn @ product.view(-1, 1, 4, 4)),
            "scales": (1e-5 + (30 - 1e-5) * scale.sigmoid()) * footprint,
            "opacities": opacity[..., 0].sigmoid(),
            "sh": self.rotate_sh(damped_harmonics(sh), rotation).mT,
        }


class PointGaussians(nn.Module):
    """AnySplat's, which puts each Gaussian at its pixel's depth and works in the world's frame."""

    outputs = (*GAUSSIANS, "merge_logits")

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        width = config.dpt_width // 2
        branch = nn.Sequential(nn.Conv2d(3, width, 7, padding=3), nn.ReLU())
        self.dpt = Dpt(config, 84, hidden=width, image_branch=branch)

    def activate(
        self, raw: Tensor, depth: Tensor, world_to_camera: Tensor, intrinsics: Tensor
    ) -> dict[str, Tensor]:
        points = pixel_rays(intrinsics, *raw.shape[1:3]) * depth[..., None]
        means = to_world(points, world_to_camera)
        return {"means": means, **point_attributes(raw[..., :-1]), "merge_logits": raw[..., -1]}


def point_attributes(raw: Tensor) -> dict[str, Tensor]:
    """AnySplat's activations, for its raw channels before or after `fuse_voxels`."""
    xyzw = F.normalize(raw[..., 4:8], dim=-1)
    return {
        "quats": torch.cat([xyzw[..., 3:], xyzw[..., :3]], dim=-1),
        "scales": (1e-3 * F.softplus(raw[..., 1:4])).clamp(max=0.3),
        "opacities": raw[..., 0].sigmoid(),
        "sh": damped_harmonics(raw[..., 8:]).mT,
    }


def fuse_voxels(points: Tensor, raw: Tensor, size: float) -> tuple[Tensor, Tensor]:
    """Average the points [N, 3] of each voxel and their channels, by a softmax of the last one."""
    voxels, voxel = (points / size).round().long().unique(dim=0, return_inverse=True)
    logits, zeros = raw[:, -1], raw.new_zeros(len(voxels))
    largest = zeros.scatter_reduce(0, voxel, logits.detach(), "amax", include_self=False)
    weights = (logits - largest[voxel]).exp()
    weights = weights / (zeros.index_add(0, voxel, weights)[voxel] + 1e-6)
    values = torch.cat([points, raw[:, :-1]], dim=1) * weights[:, None]
    fused = values.new_zeros(len(voxels), values.shape[1]).index_add(0, voxel, values)
    return fused[:, :3], fused[:, 3:]
