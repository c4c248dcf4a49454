"""The appearance branch: `match` and `appearance` take a scene's patches to a reference's light."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wildsplat_export.compact.moments import ratio_of, spread_of, transform_between, variance_of
from wildsplat_export.compact.patches import (
    CONFIRMED,
    HEIGHT,
    LAYER,
    MEAN,
    MOMENTS,
    STANDING,
    TOKEN,
    attention,
    likeness_of,
    transformed,
)
from wildsplat_export.compact.surroundings import with_surroundings
from wildsplat_export.injector import Injector, InjectorConfig


def _log(colour: Tensor) -> Tensor:
    return (colour.relu() + 0.05).log()


def _tone(moments: Tensor) -> Tensor:
    """Brightness, tint and spread, at about unit size."""
    levels = _log(moments[:, :3])
    level = levels.mean(1, keepdim=True)
    return torch.cat([1.5 * level + 1, 5 * (levels - level), spread_of(moments).log() + 2.8], 1)


def _grey_like(look: Tensor, transforms: Tensor) -> Tensor:
    """The transforms, made to give no colour if the look is black and white."""
    chroma = (look[:, MEAN] - look[:, MEAN].mean(1, keepdim=True)).abs().mean()
    gain, bias, fading = transforms.split([3, 3, 1], 1)
    grey = [part.mean(1, keepdim=True).expand_as(part) for part in (gain, bias)]
    share = (2 - chroma / 0.001).clamp(0.0, 1.0)
    return transforms + share * (torch.cat([*grey, torch.ones_like(fading)], 1) - transforms)


class Match(nn.Module):
    def forward(
        self, tokens: Tensor, colours: Tensor, look_tokens: Tensor, look_colours: Tensor
    ) -> Tensor:
        """For each patch of the look, what the scene has on such a patch, [M, 9].

        That is its moments, its own variance and its confirmed share, then how alike the two are.
        """
        likeness = likeness_of(look_tokens, look_colours, tokens, colours)
        moments = colours[:, MOMENTS]
        values = torch.cat([moments, variance_of(moments), colours[:, CONFIRMED]], 1)
        best = likeness.amax(1, keepdim=True).relu()
        return torch.cat([attention(likeness / 0.015, colours) @ values, best], 1)


class _Pool(NamedTuple):
    """Means over the patches of the look that each patch of the scene attends to."""

    layers: Tensor
    target: Tensor  # their moments
    source: Tensor  # the scene's moments on the same
    source_variance: Tensor  # within a patch
    kinship: Tensor  # how confirmed and how alike those are
    target_variance: Tensor
    height: Tensor

    @staticmethod
    def of(logits: Tensor, look: Tensor, matched: Tensor) -> "_Pool":
        values = [
            look[:, LAYER],
            look[:, MOMENTS],
            matched,
            variance_of(look[:, MOMENTS]),
            look[:, HEIGHT],
        ]
        return _Pool(
            *(attention(logits, look) @ torch.cat(values, 1)).split([3, 6, 6, 1, 2, 1, 1], 1)
        )

    def shares_layer(self, colours: Tensor) -> Tensor:
        return (self.layers * colours[:, LAYER]).sum(1, keepdim=True)

    def cues(self, colours: Tensor) -> Tensor:
        target = _tone(self.target)
        contrast = ((self.target_variance + 4e-4) / (self.source_variance + 4e-4)).log()
        return torch.cat(
            [
                target - _tone(colours[:, MOMENTS]),
                2 * (target - _tone(self.source)),
                contrast,
                0.5 * (self.target_variance + 4e-4).log() + 3,
                2 * self.kinship - 1,
                self.shares_layer(colours),
                4 * (self.height - colours[:, HEIGHT]),
            ],
            1,
        )


class Arithmetic(nn.Module):
    """The untrained rule: each patch takes the change from scene to look that its likes show.

    Taking the change, not the colours, leaves a scene alone when the look is its own.
    """

    temperature = 0.09

    def __init__(self) -> None:
        super().__init__()
        # By layer. The look's clouds are not the scene's, so the sky's detail is subdued. A
        # plain reference must not wipe out that of the rest.
        self.contrast = nn.Buffer(torch.tensor([[0.35, 0], [1, 0.4], [1, 0.72]]), persistent=False)

    def forward(
        self,
        tokens: Tensor,
        colours: Tensor,
        look_tokens: Tensor,
        look_colours: Tensor,
        matched: Tensor,
    ) -> Tensor:
        likeness = likeness_of(tokens, colours, look_tokens[1:], look_colours[1:])
        pool = _Pool.of(likeness / self.temperature, look_colours[1:], matched[1:])
        transforms = nn.functional.pad(self.transform(pool, colours), (0, 1))
        return with_surroundings(transforms, colours, look_colours[1:], matched[1:], likeness)

    def transform(self, pool: _Pool, colours: Tensor) -> Tensor:
        contrast, least = (colours[:, LAYER] @ self.contrast).split(1, 1)
        full = transform_between(pool.source, pool.target, contrast, least)
        # From another layer a patch takes only exposure and tint.
        lit = nn.functional.pad(ratio_of(pool.source, pool.target), (0, 3))
        return lit + pool.shares_layer(colours) * (full - lit)


class Appearance(nn.Module):
    """The paper's injector, narrow, which corrects the arithmetic. Untrained, it changes nothing.

    Patch tokens reach it only through their cosines, so it cannot learn places by heart.
    """

    trust = 0.4  # the share of its correction that is used: it has seen few real places

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.arithmetic = Arithmetic()
        self.content = nn.Sequential(
            nn.Linear(4 * 16 + 14, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.reference = nn.Sequential(nn.Linear(17, width), nn.GELU(), nn.Linear(width, width))
        self.summary = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(TOKEN, 4), nn.Tanh(), nn.Dropout(0.3), nn.Linear(4, width)
        )
        self.injector = Injector(InjectorConfig(width, width, heads=2, mlp_ratio=2))
        self.head = nn.Linear(width, 16)
        for parameter in (*self.head.parameters(), *self.summary[-1].parameters()):
            nn.init.zeros_(parameter)

    def forward(
        self,
        tokens: Tensor,
        colours: Tensor,
        look_tokens: Tensor,
        look_colours: Tensor,
        matched: Tensor,
    ) -> Tensor:
        """For each patch a gain and a bias in RGB, and how far it first fades to grey: [N, 7]."""
        look, matched = look_colours[1:], matched[1:]
        likeness = likeness_of(tokens, colours, look_tokens[1:], look)
        level = likeness / 0.2 - ((colours[:, HEIGHT] - look[:, HEIGHT].T) / 0.08) ** 2
        logits = (
            likeness / self.arithmetic.temperature,
            likeness / 0.03,
            likeness / 0.22,
            level.max(likeness / 0.2 - 5),
        )
        pools = [_Pool.of(each, look, matched) for each in logits]

        own = [
            colours[:, :4],
            _tone(colours[:, MOMENTS]),
            2 * colours[:, STANDING] - 1,
            3 * likeness.amax(1, keepdim=True).relu() - 2,
        ]
        content = self.content(torch.cat([*own, *(pool.cues(colours) for pool in pools)], 1))
        tone = _tone(look[:, MOMENTS])
        theirs = [
            look[:, :4],
            tone,
            2 * (tone - _tone(matched[:, :6])),
            2 * matched[:, 7:] - 1,
            3 * look[:, HEIGHT] - 1.5,
        ]
        patches = self.reference(torch.cat(theirs, 1))
        # The class token is nearly blind to colour, so the mean patch goes with it.
        summary = self.summary(0.3 * look_tokens[:1]) + patches.mean(0, keepdim=True)
        state = self.injector(
            content[None], torch.cat([summary, patches])[None], likeness[None] / 0.15
        )[0]
        # A reference with nothing like a patch gives the correction nothing to go on.
        trust = (5 * likeness.amax(1, keepdim=True) - 1).clamp(0.0, 1.0)
        trust = trust * (1 if self.training else self.trust)
        transforms = self._corrected(0.3 * trust * self.head(state), pools, colours)
        return _grey_like(look, with_surroundings(transforms, colours, look, matched, likeness))

    def _corrected(self, outputs: Tensor, pools: list[_Pool], colours: Tensor) -> Tensor:
        """The new mean is a mix of colours that the two photos offer, so it follows any light."""
        mix, exposure, warmth, contrast, restraint, fading, tinting = outputs.split(
            [9, 1, 2, 1, 1, 1, 1], 1
        )
        gain, bias = self.arithmetic.transform(pools[0], colours).split(3, 1)
        own = colours[:, MEAN]
        mean = gain * own + bias
        offers = [own, *(pool.target[:, :3] for pool in pools)]
        offers += [
            ((own + 0.05) * ratio_of(pool.source, pool.target) - 0.05).clamp(0.0, 1.2)
            for pool in pools
        ]
        tint = torch.cat([warmth[:, :1], -warmth.sum(1, keepdim=True), warmth[:, 1:]], 1)
        mean = mean + (mix[..., None] * (torch.stack(offers, 1) - mean[:, None])).sum(1)
        mean = mean * (1 + 0.3 * exposure + 0.05 * tint)
        levels = gain.log()
        levels = (
            levels * (1 - restraint)
            + tinting * (levels - levels.mean(1, keepdim=True))
            + 2 * contrast
        )
        scaling = torch.cat([levels.clamp(-5.0, 1.6).exp(), 0 * mean, (2 * fading).tanh()], 1)
        return torch.cat([scaling[:, :3], mean - transformed(scaling, own), scaling[:, 6:]], 1)
