"""FP16 and BF16, written into the graph's types, as TensorRT's strongly typed networks need."""

import numpy as np
import onnx_ir as ir

from wildsplat_export.graph_editing import Replacement, array_of
from wildsplat_export.precision.layers import find_layers

TYPES = {"fp16": ir.DataType.FLOAT16, "bf16": ir.DataType.BFLOAT16}
# These stay in 16 bits when their input already is. By each, how many first inputs hold numbers
# and not sizes. ONNX Runtime's CUDA provider has all of them in both types.
FOLLOWERS = {"Add": 2} | dict.fromkeys(
    ("Gelu", "Relu", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"), 1
)
ATTENTION = ("Attention", "MultiHeadAttention")


def use_sixteen_bits(model: ir.Model, names: set[str], dtype: ir.DataType) -> None:
    """Narrow the layers with these weights, and the attention and cheap steps that follow them."""
    layers = {layer.node for layer in find_layers(model, names)}
    narrow: dict[ir.Value | None, ir.Value] = {}  # by the FP32 value that each is cast to

    def narrowed(new: Replacement, value: ir.Value | None) -> ir.Value | None:
        if value is None or value in narrow:
            return narrow.get(value)
        if (array := array_of(value)) is not None:
            with np.errstate(over="ignore"):  # the measured error shows it
                return new.constant(array.astype(dtype.numpy()), narrow_name(str(value.name)))
        return value if value.dtype == ir.DataType.BOOL else new.op("Cast", value, to=dtype)

    for node in list(model.graph.all_nodes()):
        numbers = node.inputs[: FOLLOWERS.get(node.op_type)]
        follows = (
            node.op_type in FOLLOWERS
            and any(value in narrow for value in numbers)
            and all(value in narrow or array_of(value) is not None for value in numbers)
        )
        if node in layers or follows or (node.op_type in ATTENTION and node.inputs[2] in narrow):
            new = Replacement(node)
            results = new.again(
                [*(narrowed(new, x) for x in numbers), *node.inputs[len(numbers) :]]
            )
            widened = [new.op("Cast", result, to=ir.DataType.FLOAT) for result in results]
            new.apply(*widened)
            narrow.update(zip(widened, results, strict=True))
        elif node.op_type == "Shape" and node.inputs[0] in narrow:
            node.replace_input_with(0, narrow[node.inputs[0]])


def narrow_name(weight: str) -> str:
    return f"{weight}/16"


def emulate(model: ir.Model) -> None:
    """Compute each 16-bit operation in FP32 and round its result, as a GPU does, on any CPU."""
    types = {
        value: value.const_value.dtype
        for graph in model.graphs()
        for value in graph.initializers.values()
        if value.const_value is not None and value.const_value.dtype in TYPES.values()
    }
    for node in list(model.graph.all_nodes()):
        dtype = next((types[value] for value in node.inputs if value in types), None)
        if node.op_type == "Cast":
            if (target := ir.DataType(node.attributes["to"].as_int())) in TYPES.values():
                types[node.outputs[0]] = target
        elif dtype is not None:
            new = Replacement(node)
            results = new.again(
                [new.op("Cast", x, to=ir.DataType.FLOAT) if x in types else x for x in node.inputs]
            )
            if node.op_type not in ("Shape", "QuantizeLinear"):
                results = [new.op("Cast", result, to=dtype) for result in results]
                types.update(dict.fromkeys(results, dtype))
            new.apply(*results)
