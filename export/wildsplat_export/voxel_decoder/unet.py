"""A sparse 3D U-Net of gathers and matrix products, over tables from `_core.voxel_tables`.

In a table, the number of voxels stands for an empty place.
"""

import torch
from torch import Tensor, nn

NEIGHBOURS, MEMBERS = 27, 8


def gathered(rows: Tensor, table: Tensor) -> Tensor:
    """`rows` [N, C] by `table` [V, K], as [V, K, C]."""
    return rows.index_select(0, table.flatten()).unflatten(0, (-1, table.shape[1]))


def _with_empty(rows: Tensor) -> Tensor:
    return torch.cat([rows, torch.zeros_like(rows[:1])])


class SparseConvolution(nn.Module):
    """3x3x3, at the occupied voxels alone. A slab of 9 at a time needs a third of the memory."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.slabs = nn.ModuleList(nn.Linear(9 * inputs, outputs, bias=i == 0) for i in range(3))

    def forward(self, features: Tensor, neighbours: Tensor) -> Tensor:
        rows = _with_empty(features)
        first, second, third = (
            slab(gathered(rows, neighbours[:, 9 * i : 9 * i + 9]).flatten(1))
            for i, slab in enumerate(self.slabs)
        )
        return first + second + third


class _Block(nn.Module):
    """Residual, and narrow where it gathers, since that is the cost."""

    def __init__(self, width: int, narrow: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, narrow)
        self.convolve = SparseConvolution(narrow, width)

    def forward(self, features: Tensor, neighbours: Tensor) -> Tensor:
        return features + self.convolve(self.narrow(features), neighbours).relu()


def _pooled(features: Tensor, members: Tensor) -> Tensor:
    """The mean of each coarse voxel's members, and how full it is."""
    rows = _with_empty(torch.cat([features, torch.ones_like(features[:, :1])], 1))
    sums = gathered(rows, members).sum(1)
    return torch.cat([sums[:, :-1] / sums[:, -1:].clamp(min=1.0), sums[:, -1:] / MEMBERS], 1)


class SparseUnet(nn.Module):
    """Three grids, with the same width at each."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_Block(width, narrow) for narrow in (4, 8, 16, 16))
        self.down = nn.ModuleList(nn.Linear(width + 1, width) for _ in range(2))
        self.up = nn.ModuleList(nn.Linear(width, width) for _ in range(2))

    def forward(
        self,
        features: Tensor,
        neighbours: tuple[Tensor, Tensor, Tensor],
        members: tuple[Tensor, Tensor],
        parents: tuple[Tensor, Tensor],
    ) -> Tensor:
        skipped = []
        for grid, down in enumerate(self.down):
            skipped.append(self.blocks[grid](features, neighbours[grid]))
            features = down(_pooled(skipped[grid], members[grid])).relu()
        features = self.blocks[3](self.blocks[2](features, neighbours[2]), neighbours[2])
        for grid in (1, 0):
            features = (
                skipped[grid] + self.up[grid](features).index_select(0, parents[grid])
            ).relu()
        return features
