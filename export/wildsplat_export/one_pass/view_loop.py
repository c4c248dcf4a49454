"""Running the dense heads a few views at a time, so that their memory does not grow with the count.

While tracing, markers stand around the work for one view, and `scan_views` makes that an ONNX Scan.
Whatever no view changes, such as the UV embeddings, stays outside and is computed once.
"""

from collections.abc import Callable

import onnx_ir as ir
import torch
from torch import Tensor

from wildsplat_export.graph_spec import LOOPS_ALLOWED

DOMAIN = "wildsplat"
EAGER_VIEWS = 4  # enough to keep a GPU busy


def each_view(function: Callable[..., dict[str, Tensor]], *tensors: Tensor) -> dict[str, Tensor]:
    """The same as `function(*tensors)`, if that treats each index of axis 0 alone."""
    if not LOOPS_ALLOWED.get():
        return function(*tensors)
    if torch.onnx.is_in_onnx_export():
        outputs = function(*(_mark("Enter", x, x.shape[1:])[None] for x in tensors))
        views = tensors[0].shape[0]
        return {name: _mark("Leave", x[0], (views, *x.shape[1:])) for name, x in outputs.items()}
    parts = [function(*part) for part in zip(*(x.split(EAGER_VIEWS) for x in tensors), strict=True)]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _mark(kind: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.onnx.ops.symbolic(
        f"{DOMAIN}::{kind}", (tensor,), dtype=tensor.dtype, shape=shape, version=1
    )


def scan_views(model: ir.Model) -> None:
    """Replace the markers of one call of `each_view`."""
    graph = model.graph
    enters, leaves = (
        [node for node in graph if (node.domain, node.op_type) == (DOMAIN, kind)]
        for kind in ("Enter", "Leave")
    )
    inside = set(enters)
    for node in graph:
        if node not in leaves and inside.intersection(node.predecessors()):
            inside.add(node)
    nodes = [node for node in graph if node in inside and node not in enters]
    # ONNX Runtime gives its fast layout only to convolutions whose weights are in their own graph.
    weights = [
        graph.initializers.pop(name)
        for name, value in list(graph.initializers.items())
        if value.uses() and inside.issuperset(value.consumers())
    ]
    slices = [ir.val(f"{x.name}_of_view", x.dtype, x.shape) for x in _results(enters)]
    ir.convenience.replace_all_uses_with(_results(enters), slices)
    graph.remove(nodes)
    body = ir.Graph(slices, _arguments(leaves), nodes=nodes, initializers=weights, name="one_view")
    scan = ir.node(
        "Scan",
        _arguments(enters),
        {"body": body, "num_scan_inputs": len(enters)},
        num_outputs=len(leaves),
    )
    ir.convenience.replace_nodes_and_values(
        graph, leaves[0], [*leaves, *enters], [scan], _results(leaves), scan.outputs
    )
    del model.opset_imports[DOMAIN]
    graph.sort()


def _arguments(markers: list[ir.Node]) -> list[ir.Value]:
    return [value for node in markers for value in node.inputs if value]


def _results(markers: list[ir.Node]) -> list[ir.Value]:
    return [node.outputs[0] for node in markers]
