"""The graph that TensorRT is given, and the one that hands its plan to ONNX Runtime."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from wildsplat_export.cpu_kernels import DOMAIN
from wildsplat_export.graph_editing import Replacement

PROVIDERS = {
    "tensorrt_rtx": "NvTensorRTRTXExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}


def needs_plugin(model: ir.Model) -> bool:
    """TensorRT's own scatter cannot sum."""
    return any(
        node.op_type.startswith("Scatter")
        and node.attributes.get_string("reduction", "none") != "none"
        for node in model.graph.all_nodes()
    )


def standardise(model: ir.Model) -> None:
    """Use only ONNX's own operators, and keep optional inputs from being taken for constants."""
    for node in list(model.graph.all_nodes()):
        if (node.domain, node.op_type) == (DOMAIN, "MultiHeadAttention"):
            _standard_attention(node)
    for value in model.graph.inputs:
        model.graph.initializers.pop(str(value.name), None)
    for index in range(len(model.graph.outputs)):
        _through_one_axis(model.graph.outputs[index])
    passes.RemoveUnusedOpsetsPass()(model)
    passes.NameFixPass()(model)


def _standard_attention(node: ir.Node) -> None:
    new, heads = Replacement(node), node.attributes["num_heads"].as_int()
    split = new.constant(np.array([0, 0, heads, -1]), f"split_into_{heads}_heads")
    parts = [
        new.op("Transpose", new.op("Reshape", x, split), perm=[0, 2, 1, 3]) for x in node.inputs
    ]
    mixed = new.op("Attention", *parts, scale=node.attributes["scale"].as_float())
    merged = new.constant(np.array([0, 0, -1]), "merge_heads")
    new.apply(new.op("Reshape", new.op("Transpose", mixed, perm=[0, 2, 1, 3]), merged))


def spell_out(model: ir.Model) -> None:
    """Write opset 23's new operators in older ones, for the TensorRT 10 that a JetPack carries.

    TensorRT recognises attention in this form too, and fuses it.
    """
    for node in list(model.graph):
        if node.op_type == "Attention" and len(node.inputs) == 3:
            _spell_attention(node)
        elif node.op_type == "RotaryEmbedding":
            _spell_rotation(node)
    passes.NameFixPass()(model)


def _spell_attention(node: ir.Node) -> None:
    new, (query, key, value) = Replacement(node), node.inputs
    if scale := node.attributes.get_float("scale"):
        factor = new.constant(np.float32(scale), f"scale_{scale}")
    else:
        size = new.op("Cast", new.op("Shape", query, start=3), to=ir.DataType.FLOAT)
        factor = new.op("Reciprocal", new.op("Sqrt", size))
    query = new.op("Mul", query, new.op("CastLike", factor, query))
    scores = new.op("MatMul", query, new.op("Transpose", key, perm=[0, 1, 3, 2]))
    new.apply(new.op("MatMul", new.op("Softmax", scores, axis=-1), value))


def _spell_rotation(node: ir.Node) -> None:
    """Of [B, N, heads * size], by tables [B, N, size / 2], as `Rope` exports it."""
    new, (x, *tables) = Replacement(node), node.inputs
    heads = node.attributes["num_heads"].as_int()
    halves = new.op("Reshape", x, new.constant(np.array([0, 0, heads, 2, -1]), f"halves_{heads}"))
    a, b = (
        new.op("Gather", halves, new.constant(np.int64(i), f"half_{i}"), axis=3) for i in (0, 1)
    )
    cos, sin = (new.op("Unsqueeze", t, new.constant(np.array([2]), "head_axis")) for t in tables)
    first = new.op("Sub", new.op("Mul", a, cos), new.op("Mul", b, sin))
    second = new.op("Add", new.op("Mul", b, cos), new.op("Mul", a, sin))
    new.apply(new.op("Reshape", new.op("Concat", first, second, axis=3), new.op("Shape", x)))


def _through_one_axis(output: ir.Value) -> None:
    """TensorRT-RTX 1.7 fails an internal check on outputs of unlike rank cut from one tensor."""
    producer = output.producer()
    assert producer is not None
    new, index = Replacement(producer), output.index() or 0
    results = list(new.again(producer.inputs))
    flat = new.op("Reshape", results[index], new.constant(np.array([-1]), "one_axis"))
    results[index] = new.op("Reshape", flat, new.op("Shape", results[index]))
    new.apply(*results)


def wrapper(model: ir.Model, plan: str, library: str, version: str) -> ir.Model:
    """One EPContext node, with `model`'s inputs and outputs, that names the plan beside it."""
    inputs = [ir.Value(name=x.name, type=x.type, shape=x.shape) for x in model.graph.inputs]
    outputs = [ir.Value(name=x.name, type=x.type, shape=x.shape) for x in model.graph.outputs]
    for value, original in zip(inputs, model.graph.inputs, strict=True):
        value.const_value = original.const_value
    attributes: dict[str, int | str] = {
        "embed_mode": 0,
        "ep_cache_context": plan,
        "source": PROVIDERS[library],
        "ep_sdk_version": version,
        "partition_name": plan,
    }
    graph = ir.Graph(
        inputs,
        outputs,
        nodes=[ir.node("EPContext", inputs, attributes, domain=DOMAIN, outputs=outputs, name=plan)],
        initializers=[value for value in inputs if value.const_value is not None],
        opset_imports={"": model.opset_imports[""], DOMAIN: 1},
        name=plan,
    )
    return ir.Model(graph, ir_version=model.ir_version)
