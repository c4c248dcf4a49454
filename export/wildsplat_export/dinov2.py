"""The DINOv2 vision transformer (Oquab et al., 2023), with its authors' parameter names."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.position_table import Resampling, resample_table

PATCH = 14

# Applies a rotary position embedding to queries or keys, [B, N, heads, head size].
Rotate = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Dinov2Config:
    """The defaults are DINOv2-small's."""

    width: int = 384
    depth: int = 12
    heads: int = 6
    mlp_ratio: int = 4
    swiglu: bool = False
    qk_norm: bool = False
    block_eps: float = 1e-6
    final_eps: float = 1e-6
    registers: int = 0
    position_grid: int = 37  # patches along a side of the images that it was trained on
    resampling: Resampling = "bicubic"


def learned_tokens(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.035, 0.035))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, qk_norm: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.q_norm, self.k_norm = (
            nn.LayerNorm(width // heads) if qk_norm else nn.Identity() for _ in "qk"
        )
        self.proj = nn.Linear(width, width)

    def forward(
        self, tokens: Tensor, rotate: Rotate | None = None, only: slice | None = None
    ) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)) for part in self.qkv(tokens).chunk(3, dim=-1)
        )
        query, key = self.q_norm(query), self.k_norm(key)
        if rotate:
            query, key = rotate(query), rotate(key)
        if only:
            query = query[:, only]
        mixed = F.scaled_dot_product_attention(
            *(part.type_as(value).transpose(1, 2) for part in (query, key, value))
        )
        return self.proj(mixed.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int, outputs: int | None = None) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, hidden)
        self.fc2 = nn.Linear(hidden, outputs or width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(tokens)))


class SwiGlu(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        """It has as many weights as an `Mlp` of the same arguments."""
        super().__init__()
        gated = (hidden * 2 // 3 + 7) // 8 * 8
        self.w12 = nn.Linear(width, 2 * gated)
        self.w3 = nn.Linear(gated, width)

    def forward(self, tokens: Tensor) -> Tensor:
        gate, value = self.w12(tokens).chunk(2, dim=-1)
        return self.w3(F.silu(gate) * value)


class LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.gamma


class Block(nn.Module):
    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(config.width, eps=config.block_eps)
        self.attn = Attention(config.width, config.heads, config.qk_norm)
        self.ls1 = LayerScale(config.width)
        self.norm2 = nn.LayerNorm(config.width, eps=config.block_eps)
        self.mlp = (SwiGlu if config.swiglu else Mlp)(config.width, config.mlp_ratio * config.width)
        self.ls2 = LayerScale(config.width)

    def forward(
        self, tokens: Tensor, rotate: Rotate | None = None, only: slice | None = None
    ) -> Tensor:
        """With `only`, it gives just those tokens, which still attend to all."""
        mixed = self.ls1(self.attn(self.norm1(tokens), rotate, only))
        tokens = (tokens[:, only] if only else tokens) + mixed
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))


def stacked_blocks(config: Dinov2Config) -> nn.Sequential:
    return nn.Sequential(*(Block(config) for _ in range(config.depth)))


class Normalise(nn.Module):
    """RGB in 0..1 to ImageNet's standard scores."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, rgb in (("mean", (0.485, 0.456, 0.406)), ("spread", (0.229, 0.224, 0.225))):
            # No checkpoint fills these, so they must be real in a network built on "meta".
            values = torch.tensor(rgb, device="cpu").view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread


class Dinov2(nn.Module):
    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        self.config = config
        self.normalise = Normalise()
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, config.width, PATCH, PATCH)})
        self.cls_token = learned_tokens(1, 1, config.width)
        if config.registers:
            self.register_tokens = learned_tokens(1, config.registers, config.width)
        self.pos_embed = learned_tokens(1, 1 + config.position_grid**2, config.width)
        self.blocks = stacked_blocks(config)
        self.norm = nn.LayerNorm(config.width, eps=config.final_eps)

    def forward(self, images: Tensor) -> Tensor:
        """RGB in 0..1, [B, 3, H, W], to the class token, the registers and then the patches'."""
        return self.norm(self.blocks(self.embed(images)))

    def embed(self, images: Tensor) -> Tensor:
        """The tokens that enter the first block."""
        patches = self.patch_embed["proj"](self.normalise(images))
        table = self.pos_embed[0, 1:].unflatten(0, (self.config.position_grid, -1))
        positions = resample_table(
            table, patches.shape[2], patches.shape[3], self.config.resampling
        )
        special = self.cls_token + self.pos_embed[:, :1]
        if self.config.registers:
            special = torch.cat([special, self.register_tokens], dim=1)
        patches = patches.flatten(2).mT + positions.flatten(0, 1)
        return torch.cat([special.expand(images.shape[0], -1, -1), patches], dim=1)


# Our part of a name, and the parts of the names in a `transformers` file that it stacks.
_TRANSFORMERS_NAMES = {
    "blocks.": ["encoder.layer."],
    "attn.qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
    "attn.proj": ["attention.output.dense"],
    "ls1.gamma": ["layer_scale1.lambda1"],
    "ls2.gamma": ["layer_scale2.lambda1"],
    "patch_embed.proj": ["embeddings.patch_embeddings.projection"],
    "cls_token": ["embeddings.cls_token"],
    "pos_embed": ["embeddings.position_embeddings"],
    "norm.": ["layernorm."],
}


def transformers_keys(parameter: str) -> list[str]:
    """The tensors of a `transformers` checkpoint that, joined on axis 0, make one of ours."""
    keys = [parameter]
    for ours, theirs in _TRANSFORMERS_NAMES.items():
        if ours in parameter:
            keys = [key.replace(ours, part) for key in keys for part in theirs]
    return keys
