"""The ranges that each layer meets on photos."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor, nn

from wildsplat_export.graph_spec import GraphSpec


@dataclass(frozen=True)
class Ranges:
    low: np.ndarray  # of each input channel
    high: np.ndarray
    mean: np.ndarray
    output: tuple[float, float]

    @property
    def largest(self) -> np.ndarray:
        return np.maximum(-self.low, self.high)


def calibrate(
    spec: GraphSpec,
    module: nn.Module,
    layers: Mapping[str, nn.Module],
    calls: Iterable[dict[str, Tensor]],
) -> dict[str, Ranges]:
    seen: dict[str, list[Ranges]] = {}

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        x = inputs[0]
        others = (0, 2, 3) if isinstance(layer, nn.Conv2d) else tuple(range(x.ndim - 1))
        low, high, mean = (part(others).numpy() for part in (x.amin, x.amax, x.mean))
        seen.setdefault(name, []).append(
            Ranges(low, high, mean, (output.min().item(), output.max().item()))
        )

    hooks = [layer.register_forward_hook(partial(record, name)) for name, layer in layers.items()]
    for inputs in calls:
        spec.run(module, inputs)
    for hook in hooks:
        hook.remove()
    return {
        name: Ranges(
            np.min([each.low for each in uses], axis=0),
            np.max([each.high for each in uses], axis=0),
            np.mean([each.mean for each in uses], axis=0),
            (min(each.output[0] for each in uses), max(each.output[1] for each in uses)),
        )
        for name, uses in seen.items()
    }
