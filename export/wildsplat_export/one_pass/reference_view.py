"""Choosing the view whose camera defines the world frame, without branching on the view count."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wildsplat_export.one_pass.config import Reference


def select_reference(class_tokens: Tensor, strategy: Reference) -> Tensor:
    """Class tokens [B, S, C] to a mask [B, S] with one view set. Of one or two, it is the first."""
    scenes, count = class_tokens.shape[:2]
    views = torch.arange(count, device=class_tokens.device).expand(scenes, -1)
    if strategy == "first":
        return views == 0
    last = views[:, -1:]
    if strategy == "middle":
        chosen = (last + 1) // 2
    else:
        # Views differ so little that this needs float32.
        with torch.autocast(class_tokens.device.type, enabled=False):
            cost = _imbalance if strategy == "saddle_balanced" else _narrowness
            chosen = cost(class_tokens.detach().float()).argmin(1, keepdim=True)
    return views == chosen * (last >= 2)


def _imbalance(tokens: Tensor) -> Tensor:
    """How far a view is from the middle of the range of three measures."""
    unit = F.normalize(tokens, dim=-1)
    centred = unit - unit.mean(-1, keepdim=True)
    others = (torch.ones_like(unit[..., 0]).sum(1, keepdim=True) - 1).clamp(min=1)
    similarity = _similarities(unit).sum(-1) / others
    variance = (centred * centred).sum(-1) / (tokens.shape[-1] - 1)
    measures = torch.stack([similarity, tokens.norm(dim=-1), variance], dim=-1)
    low, high = measures.amin(1, keepdim=True), measures.amax(1, keepdim=True)
    # Not `+ 1e-8`, which the ONNX optimiser takes for adding zero.
    span = ((high - low) * 1e4 + 1e-4) / 1e4
    return ((measures - low) / span - 0.5).abs().sum(-1)


def _narrowness(tokens: Tensor) -> Tensor:
    similarities = _similarities(F.normalize(tokens, dim=-1))
    return similarities.amin(-1) - similarities.amax(-1)


def _similarities(unit: Tensor) -> Tensor:
    views = torch.arange(unit.shape[1], device=unit.device)
    return unit @ unit.mT - (views[:, None] == views).float()
