"""Writing one engine at a precision, no lower than its outputs can bear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx_ir as ir
from torch import nn

from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.model_folder import Entry, write_engine
from wildsplat_export.onnx_export import trace
from wildsplat_export.precision import eight_bits, errors, sixteen_bits
from wildsplat_export.precision.calibration import Ranges, calibrate
from wildsplat_export.precision.layers import find_layers, reducible
from wildsplat_export.precision.samples import calls_on
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.described import relative_error

# The shares of the linear layers and of the convolutions that go down to 8 bits, in the order that
# they are tried. Rounding does most harm in the first of the former and the last of the latter.
ATTEMPTS = ((1, 1), (1, 0.92), (1, 0), (0.75, 0), (0.5, 0))
LOOSEST_SELF_TEST = 0.5


class BrokenEngine(WildSplatError):
    """The precision is too low for this network."""


@dataclass(frozen=True)
class Target:
    precision: str
    tensorrt: bool
    photos: Callable[[], Sequence[np.ndarray]]
    area: int  # pixels a photo, as the pipeline gives them to the engine

    @property
    def cpu_int8(self) -> bool:
        return self.precision == "int8" and not self.tensorrt

    def precision_of(self, spec: GraphSpec, module: nn.Module) -> str:
        """Only an engine that takes photos can be calibrated. The others stop short of 8 bits."""
        if not reducible(spec, module):
            return "fp32"
        if self.precision in eight_bits.TYPES and not spec.photo_input:
            return "fp32" if self.cpu_int8 else "fp16"
        return self.precision


def write_at_precision(folder: Path, spec: GraphSpec, module: nn.Module, target: Target) -> Entry:
    """The entry gains the engine's `precision`, and each output's error against PyTorch's FP32."""
    target = replace(target, precision=target.precision_of(spec, module))
    exact = target.precision == "fp32"
    spec = replace(spec, int8=(), external=spec.external if exact else {})
    layers, ranges = reducible(spec, module), {}
    calls = [spec.inputs(1)]
    if spec.photo_input and not exact:
        calls = calls_on(spec, target.photos()[1::2], target.area)
        if target.precision in eight_bits.TYPES:
            ranges = calibrate(
                spec, module, layers, calls_on(spec, target.photos()[::2], target.area)
            )
    calls.append(spec.inputs(0))
    *expected, stored = (spec.run(module, inputs) for inputs in calls)

    traced = trace(spec, module, loops=not target.tensorrt)
    for chosen in _attempts(traced, set(ranges), target):
        model = traced.clone()
        _reduce(model, set(layers), {name: ranges[name] for name in chosen}, target)
        entry = write_engine(folder, spec, module, model)
        del model
        with errors.cpu_session(folder / entry["graph"]["file"]) as session:
            *actual, self_test = (errors.run_session(session, inputs) for inputs in calls)
        found = errors.worst(list(map(errors.output_errors, actual, expected)))
        if errors.within_aims(found):
            break

    off = max(relative_error(self_test[name], x.numpy()) for name, x in stored.items())
    _refuse_if_broken(spec, target.precision, found, off)
    # Another device rounds as much, but differently.
    tolerance = 1e-3 if exact else min(max(3 * off, 0.01), LOOSEST_SELF_TEST)
    entry["self_test"]["tolerance"] = _rounded(tolerance)
    entry |= {"precision": target.precision, "errors": {k: _rounded(x) for k, x in found.items()}}
    if ranges:
        entry["layers_in_8_bits"] = [len(chosen), len(ranges)]
    if target.cpu_int8 or target.precision == "bf16":
        entry["only_on"] = "cpu" if target.cpu_int8 else "gpu"
    return entry


def _attempts(model: ir.Model, names: set[str], target: Target) -> list[tuple[str, ...]]:
    """The layers to take down to 8 bits, each time fewer."""
    found = find_layers(model, names)
    linear = [layer.name for layer in found if layer.node.op_type == "MatMul"]
    others = [layer.name for layer in found if layer.node.op_type == "Conv" and target.cpu_int8]
    attempts = [
        (*linear[round((1 - late) * len(linear)) :], *others[: round(early * len(others))])
        for late, early in ATTEMPTS
    ]
    return list(dict.fromkeys(attempts))


def _reduce(model: ir.Model, names: set[str], chosen: dict[str, Ranges], target: Target) -> None:
    if target.cpu_int8:
        model.opset_imports.setdefault(eight_bits.DOMAIN, 1)
        for layer in find_layers(model, set(chosen)):
            eight_bits.quantise_for_cpu(layer, chosen[layer.name])
    elif target.precision != "fp32":
        dtype = sixteen_bits.TYPES.get(target.precision, ir.DataType.FLOAT16)
        sixteen_bits.use_sixteen_bits(model, names, dtype)
        narrow = {sixteen_bits.narrow_name(name): ranges for name, ranges in chosen.items()}
        for layer in find_layers(model, set(narrow)):
            eight_bits.quantise_for_tensorrt(layer, narrow[layer.name], target.precision)


def _refuse_if_broken(spec: GraphSpec, precision: str, found: errors.Errors, off: float) -> None:
    exact = precision == "fp32"
    remedy = "Check the weights" if exact else "Choose a higher precision"
    for output, error in found.items():
        if error > (limit := spec.tolerance if exact else errors.bounds(output).limit):
            raise BrokenEngine(
                f"In {precision}, '{output}' of the {spec.name} engine is {error:.1%} away from "
                f"the FP32 network's, and the limit is {limit:.1%}. {remedy}."
            )
    if off > LOOSEST_SELF_TEST / 1.5:
        raise BrokenEngine(
            f"In {precision}, the {spec.name} engine is {off:.0%} off in its self-test. {remedy}."
        )


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
