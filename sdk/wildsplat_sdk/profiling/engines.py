"""Timing each engine's calls, by standing between the pipeline and a model."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from wildsplat_sdk.models import Engine, Model
from wildsplat_sdk.profiling.figures import EngineTime
from wildsplat_sdk.profiling.meter import Span


class _Timed(Engine):
    def __init__(self, name: str, engine: Engine, spans: list[Span]) -> None:
        super().__init__()
        self._name, self._engine, self._spans = name, engine, spans

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.run_keeping(inputs, ())

    def run_keeping(self, inputs: Mapping[str, Any], keep: Collection[str]) -> dict[str, Any]:
        start = time.perf_counter()
        outputs = self._engine.run_keeping(inputs, set(keep))
        self._spans.append(Span("engine", self._name, start, time.perf_counter()))
        return outputs


def recording(model: Model, spans: list[Span]) -> Model:
    """The same model, which adds each call of an engine to `spans`."""
    return Model(
        name=model.name,
        licence=model.licence,
        engines={name: _Timed(name, engine, spans) for name, engine in model.engines.items()},
        one_pass=model.one_pass,
        gpu=model.gpu,
    )


def totals(spans: Iterable[Span]) -> dict[str, EngineTime]:
    seconds = defaultdict(list)
    for span in spans:
        seconds[span.name].append(span.end - span.start)
    return {name: EngineTime(len(each), sum(each)) for name, each in seconds.items()}
