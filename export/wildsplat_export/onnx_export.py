"""Tracing a module to a small, reproducible ONNX graph."""

import json
import struct
from collections.abc import Mapping

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from torch import nn

from wildsplat_export.checkpoint import Checkpoint
from wildsplat_export.cpu_kernels import use_cpu_kernels
from wildsplat_export.graph_spec import GraphSpec

OPSET = 23  # the first with a fused Attention


def export_graph(spec: GraphSpec, module: nn.Module) -> bytes:
    inputs = spec.inputs(0)
    program = torch.onnx.export(
        module.eval(),
        kwargs=inputs,
        dynamic_shapes={
            name: dict.fromkeys(spec.dynamic.get(name, ()), torch.export.Dim.DYNAMIC)
            for name in inputs
        },
        output_names=spec.outputs,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    model = program.model
    # Published weights are inputs for now, so that the optimiser folds nothing made from them into
    # the file. ONNX Runtime does that folding as it loads the graph.
    parameters = dict(module.named_parameters())
    for name, value in list(model.graph.initializers.items()):
        if name in parameters and name.partition(".")[0] in spec.external:
            del model.graph.initializers[name]
            value.const_value = None
            model.graph.inputs.append(value)
    optimizer.optimize_ir(model)
    for value in model.graph.inputs:
        if value.name in spec.defaults:
            value.const_value = ir.tensor(spec.defaults[value.name].numpy(), name=value.name)
            model.graph.register_initializer(value)
    if spec.rewrite:
        spec.rewrite(model)
    use_cpu_kernels(model, spec.int8)
    _bind_external(model.graph, spec.external)
    _strip(model)
    return ir.to_proto(model).SerializeToString(deterministic=True)


def _bind_external(graph: ir.Graph, checkpoints: Mapping[str, Checkpoint]) -> None:
    """Turn the inputs that stand for published weights into references to their file."""
    for submodule, checkpoint in checkpoints.items():
        stored = _external_tensors(checkpoint)
        for value in list(graph.inputs):
            owner, _, parameter = str(value.name).partition(".")
            if owner != submodule:
                continue
            parts = [ir.val(key, const_value=stored[key]) for key in checkpoint.keys(parameter)]
            for part in parts:
                graph.register_initializer(part)
            source = parts[0]
            if len(parts) > 1:
                joined = ir.node("Concat", parts, {"axis": 0})
                graph.insert_before(graph[0], joined)
                source = joined.outputs[0]
            value.replace_all_uses_with(source)
            graph.inputs.remove(value)


def _external_tensors(checkpoint: Checkpoint) -> dict[str, ir.ExternalTensor]:
    """A safetensors file is valid ONNX external data as it stands."""
    with checkpoint.path().open("rb") as file:
        header = json.loads(file.read(*struct.unpack("<Q", file.read(8))))
        start = file.tell()
    header.pop("__metadata__", None)
    types = {"F32": ir.DataType.FLOAT}
    return {
        key: ir.ExternalTensor(
            checkpoint.file,
            start + entry["data_offsets"][0],
            entry["data_offsets"][1] - entry["data_offsets"][0],
            types[entry["dtype"]],
            shape=ir.Shape(entry["shape"]),
            name=key,
        )
        for key, entry in header.items()
    }


def _strip(model: ir.Model) -> None:
    """Drop what running does not need, such as stack traces with this machine's paths."""
    passes.RemoveUnusedNodesPass()(model)
    passes.NameFixPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    graph = model.graph
    for value in (*graph.inputs, *graph.outputs, *graph.initializers.values()):
        value.metadata_props.clear()
    for node in graph.all_nodes():
        for value in node.outputs:
            value.metadata_props.clear()
            if not value.is_graph_output():
                value.shape = value.type = None
