"""How far an engine's outputs are from FP32's, and how far they may be."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass
from torch import Tensor

from wildsplat_export.precision.sixteen_bits import emulate
from wildsplat_sdk.models.described import relative_error

Errors = dict[str, float]


class Bounds(NamedTuple):
    aim: float  # past this, export gives layers their bits back, while it has any to give
    limit: float  # past this, it refuses


_BOUNDS = {
    "depth": Bounds(0.018, 0.05),  # so that other photos stay within 2% too
    "intrinsics": Bounds(0.02, 0.05),
    "world_to_camera": Bounds(0.1, 0.1),
}


def bounds(output: str) -> Bounds:
    return _BOUNDS.get(output, Bounds(0.12, 0.3))  # cosines of 0.993 and 0.955


def output_errors(actual: Mapping[str, np.ndarray], expected: Mapping[str, Tensor]) -> Errors:
    """Depth's is relative at each pixel, or the far ones would hide the near ones."""
    errors = {name: relative_error(actual[name], x.numpy()) for name, x in expected.items()}
    if "depth" in errors:
        ratio = actual["depth"] / expected["depth"].numpy()
        errors["depth"] = relative_error(ratio, np.ones_like(ratio))
    return errors


def worst(calls: Sequence[Errors]) -> Errors:
    return {name: max(errors[name] for errors in calls) for name in calls[0]}


def within_aims(errors: Errors) -> bool:
    return all(error <= bounds(output).aim for output, error in errors.items())


@contextmanager
def cpu_session(graph: Path) -> Iterator[Any]:
    """Runs the graph as it was written, with its 16-bit arithmetic emulated."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = ir.load(graph)
    emulate(model)
    NameFixPass()(model)
    with NamedTemporaryFile(dir=graph.parent, suffix=".onnx") as file:
        ir.save(model, file.name)
        del model
        yield onnxruntime.InferenceSession(file.name, options, providers=["CPUExecutionProvider"])


def run_session(session: Any, inputs: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    results = session.run(None, {name: x.numpy() for name, x in inputs.items()})
    return {output.name: x for output, x in zip(session.get_outputs(), results, strict=True)}
