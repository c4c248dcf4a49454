"""Rotary position embedding over the rows and columns of the patch grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

BASE = 100.0


def frequencies(count: int, device: torch.device) -> Tensor:
    return BASE ** (torch.arange(count, device=device) / -count)


def grid_positions(rows: int, columns: int, special: int, device: torch.device) -> Tensor:
    """[special + rows * columns, 2]. Patches count from 1, and special tokens are at 0."""
    down, across = (torch.arange(size, device=device) + 1.0 for size in (rows, columns))
    grid = torch.stack(torch.broadcast_tensors(down[:, None], across[None]), dim=-1)
    return F.pad(grid.flatten(0, 1), (0, 0, special, 0))


class Rope:
    """Half of a head turns with the row, and half with the column."""

    def __init__(self, positions: Tensor, head_size: int) -> None:
        angles = positions[:, None, :, None] * frequencies(head_size // 4, positions.device)
        self.cos, self.sin = angles.cos(), angles.sin()

    def __call__(self, heads: Tensor) -> Tensor:
        a, b = heads.unflatten(-1, (2, 2, -1)).unbind(-2)
        turned = [a * self.cos - b * self.sin, b * self.cos + a * self.sin]
        return torch.stack(turned, dim=-2).flatten(-3)
