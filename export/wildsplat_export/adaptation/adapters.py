"""Low-rank adapters, in a twin of the network that shares its weights and never changes it."""

from collections.abc import Sequence
from copy import copy
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from wildsplat_export.dinov2 import Rotate
from wildsplat_export.one_pass.network import OnePass

_FAINTEST = 1e-4  # of the largest variance: fainter directions are not amplified further

Module = TypeVar("Module", bound=nn.Module)


class AdaptedQkv(nn.Module):
    """One down-projection for Q, K and V, and an up-projection for each."""

    def __init__(self, frozen: nn.Module, down: Tensor) -> None:
        super().__init__()
        self.frozen, self.down = frozen, down
        self.up = nn.Parameter(down.new_zeros(3, *down.mT.shape))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.frozen(tokens) + F.linear(F.linear(tokens, self.down), self.up.flatten(0, 1))


class Recomputed(nn.Module):
    """A block that keeps only its input for the backward pass."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor, *others: object) -> Tensor:
        return checkpoint(
            self.block, tokens, *others, use_reentrant=False, preserve_rng_state=False
        )


class CamerasOnly(nn.Module):
    """A global block that moves only the first of each view's `stride` tokens: its camera's."""

    def __init__(self, block: nn.Module, stride: int) -> None:
        super().__init__()
        self.block, self.stride = block, stride

    def forward(self, tokens: Tensor, rotate: Rotate) -> Tensor:
        cameras = self.block(tokens, rotate, slice(None, None, self.stride))
        return tokens.slice_scatter(cameras, dim=1, step=self.stride)


def whitening(tokens: Tensor, rank: int) -> Tensor:
    """A down-projection [rank, C] onto the main directions of `tokens` [S, N, C], at unit variance.

    The camera tokens count as much as all the others together. Views differ little beside what
    they share, and a random projection leaves the fit to spend its steps telling them apart.
    """
    moments = sum(x.mT @ x / len(x) for x in (tokens.flatten(0, 1), tokens[:, 0]))
    variances, directions = torch.linalg.eigh(moments)
    return (directions / (variances + _FAINTEST * variances[-1]).sqrt()).mT[-rank:]


def with_adapters(
    network: OnePass, downs: Sequence[Tensor], *, recompute: bool = False
) -> tuple[OnePass, list[Tensor]]:
    """A twin with an adapter on each of its last `len(downs)` blocks, and their up-projections."""
    ups: list[Tensor] = []
    for index, down in enumerate(downs, network.config.depth - len(downs)):
        path = f"trunk.blocks.{index}"
        block = network.get_submodule(path)
        adapter = AdaptedQkv(block.get_submodule("attn.qkv"), down)
        block = _replaced(block, "attn.qkv", adapter)
        network = _replaced(network, path, Recomputed(block) if recompute else block)
        ups.append(adapter.up)
    return network, ups


def for_cameras(network: OnePass, tokens_per_view: int) -> OnePass:
    """A twin with the same cameras, whose last block leaves the patches unfinished."""
    path = f"trunk.blocks.{network.config.depth - 1}"
    return _replaced(network, path, CamerasOnly(network.get_submodule(path), tokens_per_view))


def _replaced(module: Module, path: str, new: nn.Module) -> Module:
    name, _, rest = path.partition(".")
    twin = copy(module)
    child = _replaced(module.get_submodule(name), rest, new) if rest else new
    twin._modules = module._modules | {name: child}
    return twin
