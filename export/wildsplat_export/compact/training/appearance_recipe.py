"""Trains `appearance` on reconstructions, webcam stacks and single photos."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.appearance import Appearance, Match
from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.patches import LAYER, MOMENTS, transformed
from wildsplat_export.compact.training.objective import DETAIL_WEIGHT, SSIM_WEIGHT, missing_detail
from wildsplat_export.compact.training.pairs import (
    Pair,
    described_photo,
    flat_pair,
    pixels_at,
    rendered_pairs,
)
from wildsplat_export.compact.training.reconstructions import Collection, reconstructions
from wildsplat_export.compact.training.recording import Example, collected
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation
from wildsplat_export.training.state import read_tensors
from wildsplat_sdk.folders import images_in

Item = TypeVar("Item")
_PATCHES, _LOOK_PATCHES = 224, 320
_SAME_HALF = 0.25  # the weight of the half of the photo that the reference shows
_AROUND = torch.cartesian_prod(*[torch.tensor([-2, 0, 2])] * 2).T
# "other" is a photo of another place as the target, and "foreign" as the reference alone.
_SHARES = {
    "real": 0.33,
    "towns": 0.17,
    "stacks": 0.12,
    "relit": 0.08,
    "same": 0.07,
    "other": 0.17,
    "foreign": 0.06,
}


@dataclass(frozen=True)
class AppearanceSettings:
    collection: Collection
    finish: Path  # the weights of that network
    cache: Path
    stacks: tuple[Path, ...]  # folders of aligned photos of one view
    photos: Path
    photo_count: int
    rate: float
    held_out_every: int = 7


@dataclass(frozen=True)
class Sample:
    inputs: dict[str, Tensor]
    ours: Tensor  # [N, SAMPLES, 9, 3]: each pixel with those around it
    theirs: Tensor | None  # None where the arithmetic gives the only known answer
    weights: Tensor  # [N, SAMPLES]


class _Regrade:
    """A random gain for each layer and channel, and now and then a loss of colour."""

    def __init__(self, random: np.random.Generator, overall: float, by_layer: float) -> None:
        shifts = random.normal(-0.25 * overall, 0.5 * overall) + random.normal(0, 0.15 * overall, 3)
        shifts = (
            shifts
            + random.normal(-0.2, 0.6, (3, 1)) * by_layer
            + random.normal(0, 0.15, (3, 3)) * by_layer
        )
        self.gains = torch.tensor(np.exp(shifts.clip(max=0.2))).float()
        self.fading = random.choice([0, 0.4, 1], p=[0.85, 0.12, 0.03]) * (overall > 0)

    def pixels(self, rgb: Tensor, layers: Tensor) -> Tensor:
        gains = (layers @ self.gains).view(-1, *[1] * (rgb.ndim - 2), 3)
        return (gains * self._faded(rgb)).clamp(max=1)

    def moments(self, moments: Tensor, layers: Tensor) -> Tensor:
        mean, square = moments.split(3, 1)
        variance = self._faded(square - mean * mean) * (layers @ self.gains) ** 2
        mean = self.pixels(mean, layers)
        return torch.cat([mean, mean * mean + variance], 1)

    def patches(self, colours: Tensor) -> Tensor:
        colours = colours.clone()
        colours[:, MOMENTS] = self.moments(colours[:, MOMENTS], colours[:, LAYER])
        return colours

    def _faded(self, rgb: Tensor) -> Tensor:
        return rgb + self.fading * (rgb.mean(-1, keepdim=True) - rgb)


def _sample(
    pair: Pair, random: np.random.Generator, before: _Regrade, after: _Regrade, count: int
) -> Sample:
    """Patches that cover much of the picture are drawn more often, and count for less each."""
    chance = 0.75 * pair.weights / pair.weights.sum().clamp(min=1e-9) + 0.25 / len(pair.weights)
    marks = (torch.arange(count) + random.random()) / count * chance.sum()
    rows = torch.searchsorted(chance.cumsum(0), marks).clamp(max=len(chance) - 1)
    kept = torch.from_numpy(
        np.append(0, 1 + random.permutation(len(pair.look_tokens) - 1)[:_LOOK_PATCHES])
    )
    look_tokens, look = pair.look_tokens[kept].float(), pair.look_colours[kept]
    if pair.matched is None:
        matched = Match()(pair.tokens.float(), pair.colours, look_tokens, look)
    else:
        matched = pair.matched[kept]
    matched[:, :6] = before.moments(matched[:, :6], look[:, LAYER])
    matched[:, 6] *= (look[:, LAYER] @ before.gains).square().mean(1)
    colours, places = pair.colours[rows], pair.places[rows].float()
    ours, theirs = (
        regrade.pixels(pixels_at(image, places[:, :, None], *_AROUND) / 255, colours[:, LAYER])
        for regrade, image in ((before, pair.picture), (after, pair.photo))
    )
    halves = torch.where((places[..., 0] > 0.5) == pair.reference_is_right.bool(), _SAME_HALF, 1.0)
    weights = halves * (pair.weights / chance)[rows, None] + 1e-12
    inputs = {
        "tokens": pair.tokens[rows].float(),
        "colours": before.patches(colours),
        "look_tokens": look_tokens,
        "look_colours": after.patches(look),
        "matched": matched,
    }
    return Sample(inputs, ours, theirs, weights / weights.sum())


def _scores(ours: Tensor, theirs: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Squared error, structural similarity and missing detail, from 3x3 samples of each window."""
    a, b = (x.mean(3) - x.mean((2, 3))[..., None] for x in (ours, theirs))
    aa, bb, ab = ((x * y).mean(2) for x, y in ((a, a), (b, b), (a, b)))
    return (
        (weights * (ours - theirs)[:, :, 4].square().mean(2)).sum(),
        (weights * (2 * ab + 9e-4) / (aa + bb + 9e-4)).sum(),
        missing_detail(*((weights * (x + 1e-6).sqrt()).sum() for x in (aa, bb))),
    )


def _restyled(network: torch.nn.Module, sample: Sample) -> Tensor:
    colours = transformed(network(**sample.inputs)[:, None, None], sample.ours)
    return torch.lerp(colours.clamp(0, 1), colours, 0.05)  # so that a clipped colour can recover


class AppearanceRecipe(Recipe):
    Settings = AppearanceSettings
    module: Appearance

    def __init__(self, settings: AppearanceSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.module = Appearance()
        every = settings.held_out_every
        self.pairs: dict[str, list[Pair]] = {"real": [], "towns": []}
        self.held_out: dict[str, list[Pair]] = {"real": [], "towns": []}
        for index, (real, pairs) in enumerate(rendered(settings)):
            (self.pairs if index % every else self.held_out)["real" if real else "towns"] += pairs
        self.stacks, self.photos = flat(settings)
        self.held_out["stacks"] = [
            flat_pair(a, b, aligned=True)
            for stack in self.stacks[::every]
            for a, b in zip(stack, stack[2:] + stack[:2], strict=True)
        ]
        unseen = self.photos[::every]
        self.held_out["same"] = [flat_pair(photo, photo, aligned=True) for photo in unseen]
        self.held_out["other"] = [flat_pair(a, b, aligned=False) for a, b in pairwise(unseen)]
        del self.stacks[::every], self.photos[::every]

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(list(self.module.parameters()), self.settings.rate)]

    def batch(self, step: int, random: np.random.Generator) -> list[Sample]:
        shares = np.array(
            [share * bool(self.pairs.get(kind, True)) for kind, share in _SHARES.items()]
        )
        return [
            self._draw(kind, random)
            for kind in random.choice(list(_SHARES), 4, p=shares / shares.sum())
        ]

    def _draw(self, kind: str, random: np.random.Generator) -> Sample:
        def one(items: list[Item]) -> Item:
            return items[random.integers(len(items))]

        before, after = _Regrade(random, 0.4, 0), _Regrade(random, 0.5, 0)
        photo = one(self.photos)
        if kind in self.pairs:
            pair = one(self.pairs[kind])
            if random.random() < 0.3:
                before = after
        elif kind == "foreign":
            pair = replace(
                one(self.pairs["real"] + self.pairs["towns"]),
                look_tokens=photo["look_tokens"],
                look_colours=photo["look_colours"],
                matched=None,
            )
            return replace(_sample(pair, random, before, after, _PATCHES), theirs=None)
        elif kind == "stacks":
            stack = one(self.stacks)
            pair = flat_pair(one(stack), one(stack), aligned=True)
        elif kind == "other":
            pair = flat_pair(one(self.photos), photo, aligned=False)
        else:
            pair = flat_pair(photo, photo, aligned=True)
            before = after if kind == "same" else _Regrade(random, 0.5, 0.5)
        return _sample(pair, random, before, after, _PATCHES)

    def losses(self, batch: list[Sample]) -> dict[str, Tensor]:
        rows = []
        for sample in batch:
            theirs = (
                _restyled(self.module.arithmetic, sample)
                if sample.theirs is None
                else sample.theirs
            )
            error, similarity, blur = _scores(
                _restyled(self.module, sample), theirs, sample.weights
            )
            floor = 5e-3 if sample.theirs is None else 1e-3
            rows.append(
                torch.stack(
                    [(error + floor).log(), SSIM_WEIGHT * (1 - similarity), DETAIL_WEIGHT * blur]
                )
            )
        return dict(zip(("error", "ssim", "detail"), torch.stack(rows).mean(0), strict=True))

    def validate(self) -> Validation:
        """Decibels gained over the arithmetic, on pairs that it did not learn from."""
        random = np.random.default_rng(0)
        plain = _Regrade(random, 0, 0)
        figures = {}
        for kind, pairs in self.held_out.items():
            ratios = []
            for pair in pairs:
                sample = _sample(pair, random, plain, plain, 384)
                assert sample.theirs is not None
                fixed, learnt = (
                    _scores(_restyled(network, sample), sample.theirs, sample.weights)[0]
                    for network in (self.module.arithmetic, self.module)
                )
                ratios.append(float(fixed / learnt))
            if ratios:
                figures[f"gain_{kind}"] = float(10 * np.log10(ratios).mean())
        return Validation(figures)


def rendered(settings: AppearanceSettings) -> list[tuple[bool, list[Pair]]]:
    """For each reconstruction, whether it is of real photos, and its pairs."""
    finish = Finish()
    finish.load_state_dict(read_tensors(settings.finish)[0])
    scenes = reconstructions(settings.collection)
    groups = collected(
        settings.cache / "rendered",
        range(len(scenes)),
        lambda index: rendered_pairs(scenes[index], finish),
    )
    shared = ("photo", "look_tokens", "look_colours", "reference_is_right")
    return [
        (
            made.real,
            [
                Pair(
                    made.scene["tokens"],
                    made.scene["colours"],
                    **own,
                    **{name: target[name] for name in shared},
                )
                for own, target in zip(group, made.targets, strict=True)
            ],
        )
        for made, group in zip(scenes, groups, strict=True)
    ]


def flat(settings: AppearanceSettings) -> tuple[list[list[Example]], list[Example]]:
    """The stacks, and the single photos."""
    photos = images_in(settings.photos)
    groups = [images_in(folder)[::2] for folder in settings.stacks]
    groups += [
        [photos[index * len(photos) // settings.photo_count]]
        for index in range(settings.photo_count)
    ]

    def describe(index: int) -> list[Example]:
        return [
            described_photo(path, side % 2, settings.collection.model)
            for side, path in enumerate(groups[index], index)
        ]

    found = collected(settings.cache / "flat", range(len(groups)), describe)
    return [group for group in found if len(group) > 1], [
        group[0] for group in found if len(group) == 1
    ]
