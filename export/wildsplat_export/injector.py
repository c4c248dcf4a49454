"""WildSplat's appearance injector (equations 5 to 7): content takes a reference's look."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.dinov2 import Attention, Mlp

NORM_EPS = 1e-6


@dataclass(frozen=True)
class InjectorConfig:
    width: int  # of the content tokens
    reference_width: int
    heads: int
    depth: int = 4
    mlp_ratio: int = 4
    premodulation: bool = True  # without it, scale, shift and gate are learnt constants


class CrossAttention(nn.Module):
    def __init__(self, width: int, reference_width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q = nn.Linear(width, width)
        self.kv = nn.Linear(reference_width, 2 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor, reference: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.q(tokens), *self.kv(reference).chunk(2, dim=-1))
        )
        mask = None if bias is None else bias[:, None].to(query.dtype)
        mixed = F.scaled_dot_product_attention(query, key, value, attn_mask=mask)
        return self.proj(mixed.transpose(1, 2).flatten(2))


class InjectorBlock(nn.Module):
    def __init__(self, config: InjectorConfig) -> None:
        super().__init__()
        width = config.width
        self.modulation = nn.Linear(config.reference_width, 3 * width)
        self.norm1 = nn.LayerNorm(width, eps=NORM_EPS, elementwise_affine=False)
        self.cross = CrossAttention(width, config.reference_width, config.heads)
        self.norm2 = nn.LayerNorm(width, eps=NORM_EPS)
        self.attn = Attention(width, config.heads)
        self.norm3 = nn.LayerNorm(width, eps=NORM_EPS)
        self.mlp = Mlp(width, config.mlp_ratio * width)
        # The paper zeroes only the modulation. With all three, a new block changes nothing, so
        # the second stage of training starts from the pictures that the first one reached.
        for layer in (self.modulation, self.attn.proj, self.mlp.fc2):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(
        self, tokens: Tensor, summary: Tensor, patches: Tensor, bias: Tensor | None
    ) -> Tensor:
        scale, shift, gate = self.modulation(F.silu(summary)).chunk(3, dim=-1)
        queries = (1 + scale) * self.norm1(tokens) + shift
        tokens = tokens + gate * self.cross(queries, patches, bias)
        tokens = tokens + self.attn(self.norm2(tokens))
        return tokens + self.mlp(self.norm3(tokens))


class Injector(nn.Module):
    """The identity until it is trained."""

    def __init__(self, config: InjectorConfig) -> None:
        super().__init__()
        self.config = config
        self.blocks = nn.ModuleList(InjectorBlock(config) for _ in range(config.depth))

    def forward(self, content: Tensor, reference: Tensor, bias: Tensor | None = None) -> Tensor:
        """`content` [B, N, width] in the look of `reference` [B, 1 + P, reference_width].

        The reference's class token comes first. `bias` [B, N, P] is added to the logits of every
        cross-attention.
        """
        summary, patches = reference[:, :1], reference[:, 1:]
        if not self.config.premodulation:
            summary = torch.zeros_like(summary)
        for block in self.blocks:
            content = block(content, summary, patches, bias)
        return content
