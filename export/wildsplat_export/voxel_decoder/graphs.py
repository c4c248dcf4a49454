"""The decoder's engines, which any model's folder can hold."""

import torch
from torch import Tensor

from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.rasterise import Splats
from wildsplat_export.voxel_decoder.network import (
    CLUES,
    TOKEN_FEATURES,
    TOKEN_WIDTH,
    WIDTH,
    VoxelDecoder,
)
from wildsplat_sdk import _core

# As many as the pipeline makes.
_GRIDS = [Axis(name, max=1 << 20) for name in ("voxels", "coarser_voxels", "coarsest_voxels")]
_GAUSSIANS = Axis("gaussians", max=1 << 15)


def random_voxels(side_bits: int, share: float) -> Tensor:
    """A share of the cells of a cube, as `_core.voxel_tables` takes them."""
    codes = (torch.rand(8**side_bits) < share).nonzero()
    bits = torch.arange(side_bits)
    axes = [((codes >> (3 * bits + 2 - axis) & 1) << bits).sum(1) for axis in range(3)]
    return torch.stack([*axes, torch.zeros_like(axes[0])], 1).int()


def _clues(count: int) -> Tensor:
    return torch.randint(100, 160, (count, CLUES), dtype=torch.uint8)


def _unet_example(variant: int) -> dict[str, Tensor]:
    voxels = random_voxels(3, (0.15, 0.5, 0.9)[variant])
    count, tokens = len(voxels), 6 + variant
    tables = _core.voxel_tables(voxels.numpy())
    return {
        "clues": _clues(count),
        "token_features": torch.rand(tokens, TOKEN_FEATURES),
        "taps": torch.randint(tokens, (count, 4), dtype=torch.int32),
        "tap_weights": torch.rand(count, 4).softmax(1),
    } | {name: torch.from_numpy(table) for name, table in tables.items()}


def _heads_example(variant: int) -> dict[str, Tensor]:
    count = 20 + variant
    return {
        "features": torch.rand(count, WIDTH),
        "clues": _clues(count),
        "moves": torch.randn(count, 3, 3),
        "means": torch.randn(count, 3),
        "quats": torch.nn.functional.normalize(torch.randn(count, 4)),
        "scales": torch.rand(count, 3),
        "opacities": 0.3 + 0.6 * torch.rand(count),
        "sh": 0.5 * torch.randn(count, 3),
    }


def decoder_graphs(decoder: VoxelDecoder) -> list[GraphSpec]:
    grid_of = dict.fromkeys(("clues", "taps", "tap_weights", "neighbours0", "parents0"), 0)
    grid_of |= dict.fromkeys(("members0", "neighbours1", "parents1"), 1)
    grid_of |= dict.fromkeys(("members1", "neighbours2"), 2)
    return [
        GraphSpec(
            name="voxel_tokens",
            module=lambda: decoder.tokens,
            example=lambda variant: {"tokens": torch.randn(6 + variant, TOKEN_WIDTH)},
            dynamic={"tokens": {0: Axis("tokens", max=1 << 13)}},
            outputs=("features", "grid"),
        ),
        GraphSpec(
            name="voxel_unet",
            module=lambda: decoder.voxels,
            example=_unet_example,
            dynamic={name: {0: _GRIDS[grid]} for name, grid in grid_of.items()}
            | {"token_features": {0: Axis("tokens", max=1 << 20)}},
            outputs=("features",),
        ),
        GraphSpec(
            name="voxel_heads",
            module=lambda: decoder.heads,
            example=_heads_example,
            dynamic={k: {0: _GAUSSIANS} for k in ("features", "clues", "moves", *Splats._fields)},
            outputs=tuple(f"new_{name}" for name in Splats._fields),
        ),
    ]
