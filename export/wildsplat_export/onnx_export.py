"""Tracing a module to a small, reproducible ONNX graph."""

import json
import logging
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from torch import nn

from wildsplat_export.checkpoint import Checkpoint
from wildsplat_export.cpu_kernels import use_cpu_kernels
from wildsplat_export.graph_spec import LOOPS_ALLOWED, GraphSpec
from wildsplat_sdk.files import replacing

OPSET = 23  # the first with a fused Attention
PAGE = 4096
LARGEST_INSIDE = 32 << 20  # bytes of weights in an .onnx file, which is parsed and not mapped


def trace(spec: GraphSpec, module: nn.Module, *, loops: bool = True) -> ir.Model:
    context = copy_context()
    context.run(LOOPS_ALLOWED.set, loops)
    inputs = spec.inputs(0)
    with _quietly():
        program = context.run(
            torch.onnx.export,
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
    # Weights are inputs for now. So the optimiser neither copies them nor loses their names, and
    # folds nothing made from published ones into the file. ONNX Runtime does that as it loads.
    parameters, own = dict(module.named_parameters()), {}
    for name, value in list(model.graph.initializers.items()):
        published = name.partition(".")[0] in spec.external
        if name in parameters and (published or parameters[name].ndim > 1):
            if not published:
                own[name] = parameters[name].detach().numpy()
            del model.graph.initializers[name]
            value.const_value = None
            model.graph.inputs.append(value)
    optimizer.optimize_ir(model)
    _bind_own(model.graph, own)
    for value in model.graph.inputs:
        if value.name in spec.defaults:
            value.const_value = ir.tensor(spec.defaults[str(value.name)].numpy(), name=value.name)
            model.graph.register_initializer(value)
    if spec.rewrite and loops:
        spec.rewrite(model)
    use_cpu_kernels(model, spec.int8)
    _bind_external(model.graph, spec.external)
    return model


def save_graph(model: ir.Model, path: Path) -> list[Path]:
    """Write the graph, and return the file beside it that holds its weights if they are large."""
    _strip(model)
    # ONNX Runtime does not look in memory for a subgraph's external data, so that stays inside.
    tensors = {
        value: value.const_value
        for value in model.graph.initializers.values()
        if value.const_value is not None
        and value.const_value.nbytes >= PAGE
        and not isinstance(value.const_value, ir.ExternalTensor)
    }
    files = []
    if sum(tensor.nbytes for tensor in tensors.values()) > LARGEST_INSIDE:
        files.append(path.with_suffix(".weights"))
        with replacing(files[0]) as scratch, scratch.open("wb") as file:
            for value, tensor in tensors.items():
                file.write(bytes(-file.tell() % PAGE))
                value.const_value = ir.ExternalTensor(
                    files[0].name,
                    file.tell(),
                    file.write(tensor.tobytes()),
                    tensor.dtype,
                    shape=ir.Shape(tensor.shape.numpy()),
                    name=str(value.name),
                )
    with replacing(path) as scratch:
        scratch.write_bytes(ir.to_proto(model).SerializeToString(deterministic=True))
    return files


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own internals, and on packages that these networks do not use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _bind_own(graph: ir.Graph, weights: Mapping[str, np.ndarray]) -> None:
    """Turn these inputs back into weights, already transposed where the graph would do that."""
    for value in [value for value in graph.inputs if value.name in weights]:
        graph.inputs.remove(value)
        array, users = weights[str(value.name)], list(value.consumers())
        if array.ndim == 2 and all(node.op_type == "Transpose" for node in users):
            array = array.T
            for node in users:
                node.outputs[0].replace_all_uses_with(value)
            graph.remove(users, safe=True)
        value.const_value, value.shape = ir.Tensor(array, name=value.name), ir.Shape(array.shape)
        graph.register_initializer(value)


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
    for graph in model.graphs():
        for value in (*graph.inputs, *graph.outputs, *graph.initializers.values()):
            value.metadata_props.clear()
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.metadata_props.clear()
            if not value.is_graph_output():
                value.shape = value.type = None
