"""Resampling a ViT's learned position table, as two matrix products.

ONNX's Resize is far slower, and it cannot take every one of these filters at a dynamic size.
"""

from typing import Literal

import torch
from torch import Tensor

# All are PyTorch's bicubic `interpolate`: to a size; by the scale (size + 0.1) / side, unless both
# sizes are the table's own; and to a size with `antialias`.
Resampling = Literal["bicubic", "offset", "antialias"]


def resample_table(table: Tensor, rows: int, columns: int, resampling: Resampling) -> Tensor:
    """[side, side, C] to [rows, columns, C]."""
    side = table.shape[0]
    height, width = (torch.full((), size, device=table.device).float() for size in (rows, columns))
    if resampling == "offset":
        offset = 0.1 * ((height != side) | (width != side)).float()
        height, width = height + offset, width + offset
    weights = _antialiased_weights if resampling == "antialias" else _clamped_weights
    down, across = (
        weights((torch.arange(size, device=table.device) + 0.5) * step - 0.5, step, side).to(table)
        for size, step in ((rows, side / height), (columns, side / width))
    )
    return across @ (down @ table.flatten(1)).unflatten(1, (side, -1))


def _clamped_weights(centres: Tensor, _step: Tensor, side: int) -> Tensor:
    """Samples past the edge repeat it."""
    weights = _cubic(centres[:, None] - torch.arange(-2, side + 2, device=centres.device), -0.75)
    first, last = (edge.sum(1, keepdim=True) for edge in (weights[:, :3], weights[:, -3:]))
    return torch.cat([first, weights[:, 3:-3], last], dim=1)


def _antialiased_weights(centres: Tensor, step: Tensor, side: int) -> Tensor:
    """The filter widens when shrinking, and samples past the edge are left out."""
    offsets = centres[:, None] - torch.arange(side, device=centres.device)
    weights = _cubic(offsets / step.clamp(min=1), -0.5)
    return weights / weights.sum(1, keepdim=True)


def _cubic(offset: Tensor, a: float) -> Tensor:
    """Keys' kernel."""
    x = offset.abs().clamp(max=2)
    return torch.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
