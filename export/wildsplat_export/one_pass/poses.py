"""The nine numbers that stand for a camera: translation, quaternion (w last), fov_y and fov_x."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wildsplat_export.one_pass.config import Family


def decode_cameras(pose: Tensor, height: int, width: int, family: Family) -> tuple[Tensor, Tensor]:
    """[..., 9] to `world_to_camera` [..., 4, 4] and `intrinsics` [..., 3, 3]."""
    matrix = rigid(rotation_matrix(pose[..., 3:7]), pose[..., :3])
    tangent = (pose[..., 7:] / 2).tan()
    tangent = tangent + 1e-3 if family == "anysplat" else tangent.clamp(min=1e-6)
    zero = torch.zeros_like(pose[..., 0])
    cx, cy = (zero + width) / 2, (zero + height) / 2
    fx, fy = cx / tangent[..., 1], cy / tangent[..., 0]
    intrinsics = torch.stack([fx, zero, cx, zero, fy, cy, zero, zero, zero + 1], dim=-1)
    return invert(matrix) if family == "da3" else matrix, intrinsics.unflatten(-1, (3, 3))


def encode_cameras(
    world_to_camera: Tensor, intrinsics: Tensor, height: int, width: int, family: Family
) -> Tensor:
    """The reverse of `decode_cameras`. It has no place for the principal point."""
    matrix = invert(world_to_camera) if family == "da3" else world_to_camera
    tangent = torch.stack(
        [height / (2 * intrinsics[..., 1, 1]), width / (2 * intrinsics[..., 0, 0])], dim=-1
    )
    fov = 2 * (tangent - 1e-3 if family == "anysplat" else tangent).atan()
    return torch.cat([matrix[..., :3, 3], quaternion(matrix[..., :3, :3]), fov], dim=-1)


def normalise_poses(world_to_camera: Tensor) -> Tensor:
    """[B, S, 4, 4], with view 0 as the origin and the lower median distance from it as the unit."""
    relative = world_to_camera @ invert(world_to_camera[:, :1])
    translation = relative[..., :3, 3]
    distance = translation.norm(dim=-1)
    # The lower median is the least value that at least half of them do not exceed.
    balance = torch.where(distance[:, None] <= distance[..., None], 1.0, -1.0).sum(-1)
    median = torch.where(balance >= 0, distance, distance.amax(1, keepdim=True)).amin(1)
    return rigid(relative[..., :3, :3], translation / median.clamp(min=0.1)[:, None, None])


def rigid(rotation: Tensor, translation: Tensor) -> Tensor:
    top = torch.cat([rotation, translation[..., None]], dim=-1)
    bottom = F.pad(torch.ones_like(top[..., :1, :1]), (3, 0))
    return torch.cat([top, bottom], dim=-2)


def invert(matrix: Tensor) -> Tensor:
    rotation = matrix[..., :3, :3].mT
    return rigid(rotation, -(rotation * matrix[..., None, :3, 3]).sum(-1))


def rotation_matrix(xyzw: Tensor) -> Tensor:
    x, y, z, w = F.normalize(xyzw, dim=-1).unbind(-1)
    entries = [
        *(0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        *(x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        *(x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries, dim=-1).unflatten(-1, (3, 3))


def quaternion(rotation: Tensor) -> Tensor:
    """Of unit length, with w last and not negative."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = rotation.flatten(-2).unbind(-1)
    entries = [
        *(1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        *(xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        *(xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        *(zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    ]
    # This is 4 q q^T. Every row is a multiple of q, and the longest is the most exact.
    outer = torch.stack(entries, dim=-1).unflatten(-1, (4, 4))
    longest = outer.norm(dim=-1).argmax(-1, keepdim=True)
    chosen = longest == torch.arange(4, device=rotation.device)
    return standardise((outer * chosen[..., None]).sum(-2))


def standardise(xyzw: Tensor) -> Tensor:
    return F.normalize(torch.where(xyzw[..., 3:] < 0, -xyzw, xyzw), dim=-1)
