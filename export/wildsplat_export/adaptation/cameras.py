"""A network's cameras against the supplied ones, whatever the frame and scale of each."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wildsplat_export.one_pass.poses import invert

_LEAST_SPREAD = 1e-6


class Cameras(NamedTuple):
    world_to_camera: Tensor  # [S, 4, 4]
    intrinsics: Tensor  # [S, 3, 3], with pixel centres at whole numbers

    def of(self, views: Tensor) -> "Cameras":
        return Cameras(self.world_to_camera[views], self.intrinsics[views])

    @property
    def pinned(self) -> Tensor:
        """`world_to_camera`, with the first view as the world."""
        return self.world_to_camera @ invert(self.world_to_camera[:1])

    @property
    def centres(self) -> Tensor:
        return invert(self.world_to_camera)[:, :3, 3]

    @property
    def spread(self) -> Tensor:
        """The others' mean distance from the first view."""
        return self.pinned[1:, :3, 3].norm(dim=-1).mean().clamp(min=_LEAST_SPREAD)

    @property
    def focals(self) -> Tensor:
        return self.intrinsics.diagonal(dim1=1, dim2=2)[:, :2]


def camera_loss(found: Cameras, given: Cameras, translation: float, intrinsics: float) -> Tensor:
    """VoxelTTO's, with these weights. No network here can move its principal point."""
    ours, theirs = found.pinned, given.pinned
    # This equals (3 - trace(R^T G)) / 2, and keeps its digits at small angles.
    turn = (ours - theirs)[:, :3, :3].square().sum((1, 2)).mean() / 4
    shift = F.smooth_l1_loss(ours[:, :3, 3] / found.spread, theirs[:, :3, 3] / given.spread)
    zooms = found.focals / given.focals
    return turn + translation * shift + intrinsics * F.smooth_l1_loss(zooms, torch.ones_like(zooms))


def rotation_error(found: Cameras, given: Cameras) -> float:
    """The mean, over pairs of views, of the degrees by which their relative rotation is off."""
    turns = found.world_to_camera[:, :3, :3].mT @ given.world_to_camera[:, :3, :3]
    chords = torch.pdist(turns.detach().flatten(1))
    return float((2 * (chords / 8**0.5).clamp(max=1).asin()).rad2deg().mean())
