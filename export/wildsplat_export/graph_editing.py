"""Replacing nodes of an ONNX graph, or of any of its subgraphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir


class Replacement:
    """New nodes, added in running order, that take the place of `old` and give its outputs."""

    def __init__(self, old: ir.Node) -> None:
        assert old.graph is not None
        self.old, self.graph = old, old.graph
        self.nodes: list[ir.Node] = []

    def op(self, kind: str, *inputs: ir.Value | None, domain: str = "", **given: Any) -> ir.Value:
        self.nodes.append(ir.node(kind, inputs, given, domain=domain))
        return self.nodes[-1].outputs[0]

    def again(self, inputs: Sequence[ir.Value | None]) -> Sequence[ir.Value]:
        """The old operation, on other inputs."""
        old = self.old
        attributes = old.attributes.values()
        self.nodes.append(
            ir.Node(old.domain, old.op_type, inputs, attributes, num_outputs=len(old.outputs))
        )
        return self.nodes[-1].outputs

    def constant(self, array: np.ndarray | np.generic, name: str) -> ir.Value:
        """`name` must say what the array holds: a graph keeps one array for each."""
        if name not in self.graph.initializers:
            tensor = ir.Tensor(np.asarray(array), name=name)
            self.graph.register_initializer(ir.val(name, const_value=tensor))
        return self.graph.initializers[name]

    def apply(self, *outputs: ir.Value) -> None:
        ir.convenience.replace_nodes_and_values(
            self.graph, self.old, [self.old], self.nodes, self.old.outputs, outputs
        )


def array_of(value: ir.Value | None) -> np.ndarray | None:
    """The elements of a weight. An input's default is not one."""
    if value is None or value.const_value is None or value.is_graph_input():
        return None
    return value.const_value.numpy()
