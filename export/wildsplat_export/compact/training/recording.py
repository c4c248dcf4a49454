"""Runs the real pipeline, and keeps what its engines were given."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.training.state import read_tensors, write_tensors
from wildsplat_sdk import Reconstructor, WildSplatError
from wildsplat_sdk.models import Engine, Model, open_model

Arrays = dict[str, np.ndarray]
Example = dict[str, Tensor]


@cache
def _opened(model: str | Model) -> Model:
    return open_model(model, threads=1)


class _Tapped(Engine):
    def __init__(self, run: Callable[[Arrays], Arrays], calls: list[Arrays]) -> None:
        super().__init__()
        self._run, self._calls = run, calls

    def run(self, inputs: Arrays) -> Arrays:
        outputs = self._run(inputs)
        self._calls.append({name: array.copy() for name, array in (outputs | inputs).items()})
        return outputs


class Recorder:
    """`calls` has the inputs and outputs of each `tapped` engine, in order.

    `stand_ins` run in place of engines, so that a network can be recorded before it exists.
    """

    def __init__(
        self,
        model: str | Model,
        tapped: Iterable[str],
        stand_ins: Mapping[str, Callable[[Arrays], Arrays]] | None = None,
    ) -> None:
        opened = _opened(model)
        self.calls: dict[str, list[Arrays]] = defaultdict(list)
        runs = {name: opened.engine(name).run for name in tapped} | dict(stand_ins or {})
        engines = {name: _Tapped(run, self.calls[name]) for name, run in runs.items()}
        tapped_model = Model(
            name=opened.name,
            licence=opened.licence,
            engines=opened.engines | engines,
            one_pass=opened.one_pass,
        )
        self.reconstructor = Reconstructor(tapped_model, threads=1)


def collected(
    folder: Path, seeds: Iterable[int], make: Callable[[int], list[Example]]
) -> list[list[Example]]:
    """The examples of each seed, made once and kept in `folder`. A refused set gives none."""
    folder.mkdir(parents=True, exist_ok=True)
    groups = []
    for seed in seeds:
        path = folder / f"{seed}.safetensors"
        if not path.exists():
            try:
                made = make(seed)
            except WildSplatError:
                made = []
            flat = {
                f"{i}/{name}": t for i, example in enumerate(made) for name, t in example.items()
            }
            write_tensors(path, flat, {})
        examples: dict[int, Example] = defaultdict(dict)
        for key, tensor in read_tensors(path)[0].items():
            index, name = key.split("/")
            examples[int(index)][name] = tensor
        if examples:
            groups.append([examples[index] for index in sorted(examples)])
    return groups


def tensors(arrays: Arrays) -> Example:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
