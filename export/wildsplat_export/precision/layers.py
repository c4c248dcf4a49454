"""Which layers give up FP32. Norms, residual streams and arithmetic without weights never do."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from torch import nn

from wildsplat_export.graph_editing import array_of
from wildsplat_export.graph_spec import GraphSpec

# Narrower layers read RGB or write depths and poses. They cost little, and need their bits.
LEAST_CHANNELS = 16


def reducible(spec: GraphSpec, module: nn.Module) -> dict[str, nn.Linear | nn.Conv2d]:
    """By the name of each one's weight."""
    return {
        f"{name}.weight".lstrip("."): layer
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear | nn.Conv2d)
        and min(layer.weight.shape[:2]) >= LEAST_CHANNELS
        and not any(f".{part}." in f".{name}." for part in spec.exact)
    }


@dataclass(frozen=True)
class Layer:
    """One use of a reducible layer in a graph."""

    node: ir.Node
    name: str
    weight: np.ndarray  # [inputs, outputs] for a MatMul, and [outputs, inputs, k, k] for a Conv


def find_layers(model: ir.Model, names: set[str]) -> list[Layer]:
    """In running order."""
    return [
        Layer(node, weight.name, array)
        for node in model.graph.all_nodes()
        if node.op_type in ("MatMul", "Conv")
        and (weight := node.inputs[1]) is not None
        and weight.name in names
        and (array := array_of(weight)) is not None
    ]
