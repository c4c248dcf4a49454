"""Trains `guess` on generated towns and rooms, against their true depth."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.anchors import cosines, influence, plane_depths
from wildsplat_export.compact.guess import HYPOTHESES, Cues, Guess, cues_of, rank_among
from wildsplat_export.compact.training.photo_sets import (
    FIRST_ROOM,
    Sources,
    generated_set,
    quality_of,
)
from wildsplat_export.compact.training.recording import (
    Arrays,
    Example,
    Recorder,
    collected,
    tensors,
)
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation

_KNOWN_WEIGHT = 0.05  # of a pixel that stereo has placed, against one that needs the guess


@dataclass(frozen=True)
class GuessSettings:
    cache: Path
    towns: int
    rooms: int
    rate: float
    held_out_every: int = 8
    sources: Sources = field(default_factory=Sources)
    model: str = "compact"


class _Enough(Exception):
    """Stops a reconstruction once it has given all that is needed."""


def _examples(seed: int, settings: GuessSettings) -> list[Example]:
    """One for each view of a place."""
    context = generated_set(seed, settings.sources, size=448, targets=0).context

    def undecided(inputs: Arrays) -> Arrays:
        return {
            name: np.zeros(len(inputs["cells"]), np.float32)
            for name in ("inverse_depth", "certainty")
        }

    def stop_after_each_view(inputs: Arrays) -> Arrays:
        completions.append(
            inputs | {name: inputs[name].copy() for name in ("inverse_depth", "weight")}
        )
        if len(completions) == len(recorder.calls["guess"]):
            raise _Enough
        return {"dense": inputs["guess"].copy(), "slopes": inputs["guess"].copy()}

    completions: list[Arrays] = []
    recorder = Recorder(
        settings.model, ["encoder"], {"guess": undecided, "completion": stop_after_each_view}
    )
    with suppress(_Enough):
        recorder.reconstructor.reconstruct(
            [picture.rgb for picture in context],
            cameras=[p.camera for p in context],
            quality=quality_of(seed),
        )
    truths = {
        call["tokens"].tobytes(): p.depth
        for call, p in zip(recorder.calls["encoder"], context, strict=False)
    }
    views = []
    for guess, known in zip(recorder.calls["guess"], completions, strict=False):
        if (depth := truths.get(known["tokens"].tobytes())) is not None:
            truth = cv2.resize(
                1 / depth, known["weight"].shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
            )
            views.append((guess, known, truth))
    if not views:
        return []
    # The pipeline works in a unit of its own.
    ratios = [(k["inverse_depth"] / t.clip(1e-9))[k["weight"] > 0.3] for _, k, t in views]
    unit = float(np.median(np.concatenate(ratios)))
    return [_labelled(guess, known, truth * unit) for guess, known, truth in views]


def _labelled(guess: Arrays, known: Arrays, truth: np.ndarray) -> Example:
    """The cues, and each token's histogram of true depths."""
    given = tensors(guess)
    del given["inverse_depth"], given["certainty"]
    cues = cues_of(**given)
    (rows, columns), (height, width) = known["tokens"].shape[:2], truth.shape

    def token_at(u: Tensor, v: Tensor) -> Tensor:
        return (v * rows).long() * columns + (u * columns).long()

    y, x = (torch.from_numpy(axis) for axis in np.nonzero(truth > 0))
    rank = rank_among(given["hypotheses"].log(), torch.from_numpy(truth)[y, x].log())
    weight = torch.where(torch.from_numpy(known["weight"])[y, x] > 0, _KNOWN_WEIGHT, 1.0)
    shares = (1 - (rank[:, None] - torch.arange(HYPOTHESES)).abs()).relu() * weight[:, None]
    histogram = torch.zeros(rows * columns, HYPOTHESES)
    histogram.index_add_(0, token_at((x + 0.5) / width, (y + 0.5) / height), shares)
    u, v = cues.places.T
    say = influence(
        u, v, cosines(given["tokens"], given["anchor_tokens"]), given["anchors"], 0.08, 0.06
    )
    # The ground plane places most ground, whatever is guessed.
    matters = (1 - 0.75 * given["cells"][:, 4:5]) * rows * columns / truth.size
    return {name: cue.half() for name, cue in cues._asdict().items()} | {
        "hypotheses": given["hypotheses"],
        "truth": histogram[token_at(u, v)] * matters,
        "planes": plane_depths(u, v, say, given["anchors"]),
    }


class GuessRecipe(Recipe):
    Settings = GuessSettings
    module: Guess

    def __init__(self, settings: GuessSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.module = Guess()
        seeds = [*range(settings.towns), *range(FIRST_ROOM, FIRST_ROOM + settings.rooms)]
        places = collected(settings.cache, seeds, lambda seed: _examples(seed, settings))
        self.held_out = [view for place in places[:: settings.held_out_every] for view in place]
        del places[:: settings.held_out_every]
        self.views = [view for place in places for view in place]

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(list(self.module.parameters()), self.settings.rate)]

    def batch(self, step: int, random: np.random.Generator) -> list[Example]:
        return [self.views[index] for index in random.integers(len(self.views), size=2)]

    def losses(self, batch: list[Example]) -> dict[str, Tensor]:
        surprise = [
            -(view["truth"].to(self.device) * self._logits(view).log_softmax(1)).sum()
            for view in batch
        ]
        return {"depth": torch.stack(surprise).mean() / 100}

    def validate(self) -> Validation:
        """The mean cost of unconfirmed pixels, beside that of planes through the anchors."""
        totals = torch.zeros(3)
        for view in self.held_out:
            truth, hypotheses = view["truth"], view["hypotheses"]
            found = self.module.decide(self._logits(view).softmax(1).cpu(), hypotheses)[0]
            costs = [
                (self.module.costs((depth[:, None] / hypotheses).log()) * truth).sum()
                for depth in (found, view["planes"])
            ]
            totals += torch.stack([*costs, truth.sum()])
        return Validation(
            dict(zip(("cost", "cost_of_planes"), (totals[:2] / totals[2]).tolist(), strict=True))
        )

    def _logits(self, view: Example) -> Tensor:
        return self.module.logits(
            Cues(*(view[name].to(self.device).float() for name in Cues._fields))
        ).float()
