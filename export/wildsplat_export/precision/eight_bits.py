"""FP8 and INT8 layers, in the forms that a CPU and TensorRT each run fast."""

import numpy as np
import onnx_ir as ir

from wildsplat_export.cpu_kernels import DOMAIN, LARGEST_WEIGHT
from wildsplat_export.graph_editing import Replacement, array_of
from wildsplat_export.precision.calibration import Ranges
from wildsplat_export.precision.layers import Layer

# Each type, and the largest value that it holds.
TYPES = {"fp8": (ir.DataType.FLOAT8E4M3FN, 448.0), "int8": (ir.DataType.INT8, 127.0)}
HEADROOM = 1.25  # for photos that calibration did not see
TINY = 1e-6


def quantise_for_cpu(layer: Layer, ranges: Ranges) -> None:
    new = Replacement(layer.node)
    build = _cpu_linear if layer.node.op_type == "MatMul" else _cpu_convolution
    new.apply(build(new, layer, ranges))


def quantise_for_tensorrt(layer: Layer, ranges: Ranges, precision: str) -> None:
    """Put symmetric Q/DQ pairs around an FP16 linear layer, which TensorRT fuses into it."""
    dtype, largest = TYPES[precision]
    new, x, weight = Replacement(layer.node), layer.node.inputs[0], layer.weight.astype(np.float32)
    reach = ranges.largest
    if precision == "int8":  # FP8's exponent copes with outliers by itself
        gain = _smoothing(weight, ranges).astype(np.float16)
        x = new.op("Mul", x, new.constant(gain, f"{layer.name}/gain"))
        weight, reach = weight / gain[:, None], reach * gain
    step = np.float16(max(HEADROOM * reach.max() / largest, TINY))
    pair = (
        new.constant(step, f"{layer.name}/step"),
        new.constant(np.zeros((), dtype.numpy()), f"{layer.name}/zero"),
    )
    x = new.op("DequantizeLinear", new.op("QuantizeLinear", x, *pair), *pair)

    scales = np.maximum(np.abs(weight).max(axis=0) / largest, TINY).astype(np.float16)
    scaled = (weight / scales).clip(-largest, largest)
    rounded = (scaled.round() if precision == "int8" else scaled).astype(dtype.numpy())
    restored = new.op(
        "DequantizeLinear",
        new.constant(rounded, f"{layer.name}/8"),
        new.constant(scales, f"{layer.name}/scales"),
        axis=1,
    )
    new.apply(new.op("MatMul", x, restored))


def _smoothing(weight: np.ndarray, ranges: Ranges) -> np.ndarray:
    """A gain for each input that shares its outliers with the weights (Xiao et al., 2023)."""
    gain = np.sqrt(np.abs(weight).max(axis=1).clip(TINY) / ranges.largest.clip(TINY))
    # A channel that was quiet in calibration may not always be.
    return (gain / np.median(gain)).clip(1 / 64, 2)


def _cpu_linear(new: Replacement, layer: Layer, ranges: Ranges) -> ir.Value:
    """The input's range is found anew in each call, so no photo is clipped."""
    gain = _smoothing(layer.weight, ranges)
    weight = layer.weight / gain[:, None]
    scales = np.abs(weight).max(axis=0).clip(TINY) / LARGEST_WEIGHT
    rounded = (weight / scales).round()
    # What rounding the weights takes from the mean output.
    bias = (ranges.mean * gain) @ (weight - rounded * scales)
    users = layer.node.outputs[0].consumers()
    if len(users) == 1 and users[0].op_type == "Add":
        own = array_of(users[0].inputs[1])
        if (
            own is not None
            and own.shape == bias.shape
            and not users[0].outputs[0].is_graph_output()
        ):
            bias = bias + own
            users[0].outputs[0].replace_all_uses_with(layer.node.outputs[0])
    return new.op(
        "DynamicQuantizeMatMul",
        new.op("Mul", layer.node.inputs[0], new.constant(gain, f"{layer.name}/gain")),
        new.constant(rounded.astype(np.int8), f"{layer.name}/8"),
        new.constant(scales, f"{layer.name}/scales"),
        None,
        new.constant(bias, f"{layer.name}/bias"),
        domain=DOMAIN,
    )


def _cpu_convolution(new: Replacement, layer: Layer, ranges: Ranges) -> ir.Value:
    def grid(low: float, high: float, role: str) -> tuple[float, tuple[ir.Value, ir.Value]]:
        low, high = HEADROOM * min(low, 0), HEADROOM * max(high, TINY)
        step = (high - low) / 255
        return step, (
            new.constant(np.float32(step), f"{layer.name}/{role}_step"),
            new.constant(np.uint8(round(-low / step)), f"{layer.name}/{role}_zero"),
        )

    rectified = all(node.op_type == "Relu" for node in layer.node.outputs[0].consumers())
    rectified &= not layer.node.outputs[0].is_graph_output()
    step, before = grid(ranges.low.min(), ranges.high.max(), "input")
    _, after = grid(0 if rectified else ranges.output[0], ranges.output[1], "output")
    scales = np.abs(layer.weight).max(axis=(1, 2, 3), keepdims=True).clip(TINY) / LARGEST_WEIGHT
    rounded = (layer.weight / scales).round()
    lost = (layer.weight - rounded * scales).sum(axis=(2, 3))
    bias = lost @ ranges.mean if lost.shape[1] == ranges.mean.size else np.zeros(len(lost))
    if len(layer.node.inputs) > 2 and (own := array_of(layer.node.inputs[2])) is not None:
        bias = bias + own
    whole_bias = (bias / (step * scales.ravel())).round().clip(-(2**30), 2**30).astype(np.int32)
    result = new.op(
        "QLinearConv",
        new.op("QuantizeLinear", layer.node.inputs[0], *before),
        *before,
        new.constant(rounded.astype(np.int8), f"{layer.name}/8"),
        new.constant(scales.ravel(), f"{layer.name}/scales"),
        new.constant(np.int8(0), f"{layer.name}/zero"),
        *after,
        new.constant(whole_bias, f"{layer.name}/bias"),
        **{name: attribute.value for name, attribute in layer.node.attributes.items()},
    )
    return new.op("DequantizeLinear", result, *after)
