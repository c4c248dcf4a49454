"""The losses on geometry."""

import torch
import torch.nn.functional as F
from torch import Tensor

SKY_DEPTH = 6  # in median depths: far enough to move little, and near enough to regress
_SOLID_SCALE, _SOLID_OPACITY = 0.45, 0.7  # the scale is in pixel footprints
_ITERATION_DECAY = 0.6
_CONFIDENCE_WEIGHT = 0.1
_CONFIDENCE_REWARD = 0.2


def pose_loss(iterations: list[Tensor], truth: Tensor, scaled: Tensor, knee: float) -> Tensor:
    """Huber's loss on pose encodings [B, S, 9], in which later iterations count for more.

    A scene that is not `scaled` has translations in an unknown unit, so only their shape counts.
    """
    losses = []
    for age, pose in enumerate(reversed(iterations)):
        ours, theirs = (
            x[..., :3].norm(dim=(1, 2), keepdim=True).clamp(min=1e-6) for x in (pose, truth)
        )
        # Dividing by our own size keeps this from rewarding ever smaller scenes.
        in_our_unit = (pose[..., :3] / ours - truth[..., :3] / theirs) * ours.detach()
        error = pose - truth
        moved = torch.where(scaled[:, None, None], error[..., :3], in_our_unit)
        error = torch.cat([moved, error[..., 3:]], dim=-1)
        huber = F.smooth_l1_loss(error, torch.zeros_like(error), beta=knee)
        losses.append(_ITERATION_DECAY**age * huber)
    return torch.stack(losses).mean()


def depth_loss(depth: Tensor, confidence: Tensor, truth: Tensor) -> Tensor:
    """The error in log depth, where it is known. Confidence learns to foretell that error."""
    known = ~truth.isnan()
    error = (depth.log() - truth.nan_to_num(1).clamp(max=SKY_DEPTH).log()).abs()
    foretold = confidence * error.detach() - _CONFIDENCE_REWARD * confidence.log()
    return ((error + _CONFIDENCE_WEIGHT * foretold) * known).sum() / known.sum().clamp(min=1)


def solid_loss(dense: dict[str, Tensor], intrinsics: Tensor) -> Tensor:
    """Against Gaussians too small or faint to close a surface. `intrinsics` is [B, S, 3, 3].

    At the training size the rasteriser's own blur fills the gaps, so no photometric loss sees them.
    """
    depth = dense["depth"]
    # Not detached: the scales hold the same factor, so depth and lens get no gradient.
    footprint = (depth / intrinsics[:, : depth.shape[1], None, 0, :1])[..., None]
    small = -(dense["scales"] / (_SOLID_SCALE * footprint)).log()
    faint = -(dense["opacities"] / _SOLID_OPACITY + 1e-6).log()
    return small.relu().mean() + faint.relu().mean()
