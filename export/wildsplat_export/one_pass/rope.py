"""Rotary position embedding over the rows and columns of the patch grid."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.onnx.ops import rotary_embedding

BASE = 100.0


def frequencies(count: int, device: torch.device) -> Tensor:
    return BASE ** (torch.arange(count, device=device) / -count)


def grid_positions(rows: int, columns: int, special: int, device: torch.device) -> Tensor:
    """[special + rows * columns, 2]. Patches count from 1, and special tokens are at 0."""
    down, across = (torch.arange(size, device=device) + 1.0 for size in (rows, columns))
    grid = torch.stack(torch.broadcast_tensors(down[:, None], across[None]), dim=-1)
    return F.pad(grid.flatten(0, 1), (0, 0, special, 0))


class Rope:
    """Turns channel j of a head with channel j + size / 2, as ONNX's RotaryEmbedding does.

    The first half of the pairs turn with the row, and the others with the column.
    """

    def __init__(self, positions: Tensor, head_size: int) -> None:
        angles = (positions[..., None] * frequencies(head_size // 4, positions.device)).flatten(1)
        self.cos, self.sin = angles.cos(), angles.sin()

    def __call__(self, heads: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            cos, sin = (table.expand(heads.shape[0], -1, -1) for table in (self.cos, self.sin))
            turned = rotary_embedding(heads.flatten(2), cos, sin, num_heads=heads.shape[2])
            return turned.view_as(heads)
        cos, sin, (a, b) = self.cos[:, None], self.sin[:, None], heads.chunk(2, dim=-1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)


def swap_pairing(channels: Tensor, head_size: int) -> Tensor:
    """Reorder axis 0 between `Rope`'s layout and the published one, which pairs in each half."""
    return channels.unflatten(0, (-1, 2, 2, head_size // 4)).transpose(1, 2).flatten(0, 3)
