"""Where and how a model runs: the caller's device, backend and precision, checked."""

import re
from dataclasses import dataclass

from wildsplat_sdk import _core
from wildsplat_sdk.arguments import check_choice
from wildsplat_sdk.errors import WildSplatError

BACKENDS = ["onnxruntime", "tensorrt", "torch"]
PRECISIONS = ["fp32", "fp16", "bf16", "fp8", "int8"]
FIRST_WITH_FP8 = 89  # compute capability
PLANS_FOLDER, PLANS = "tensorrt", "plans.json"


@dataclass(frozen=True)
class Placement:
    gpu: int | None
    backend: str
    precision: str | None  # as named

    @property
    def precision_to_make(self) -> str:
        """For a model that is not exported yet."""
        if self.precision or self.gpu is None:
            return self.precision or "fp32"
        return "fp16" if self.backend == "onnxruntime" else "bf16"


def check_placement(device: str, backend: str, precision: str | None) -> Placement:
    """Refuses what cannot work here, before anything is downloaded or exported."""
    named = re.fullmatch(r"cpu|cuda(?::([0-9]{1,4}))?", device) if isinstance(device, str) else None
    if not named:
        raise WildSplatError(f"device={device!r} is not available. Use cpu, cuda or cuda:N.")
    gpu = None if device == "cpu" else int(named[1] or 0)
    check_choice("backend", backend, BACKENDS)
    if precision is not None:
        check_choice("precision", precision, PRECISIONS)
    if backend == "tensorrt" and gpu is None:
        raise WildSplatError("backend='tensorrt' runs only on a GPU. Add device='cuda'.")
    if backend == "onnxruntime" and (precision, gpu is None) in (("bf16", True), ("int8", False)):
        remedy = "torch" if gpu is None else "tensorrt"
        raise WildSplatError(
            f"ONNX Runtime cannot run precision={precision!r} on {device}. "
            f"Use backend={remedy!r}, or another precision."
        )
    if backend == "torch" and precision in ("fp8", "int8"):
        raise WildSplatError(
            f"The torch backend has no {precision}. Use 16 or 32 bits, or another backend."
        )
    if gpu is not None:
        _core.compute_capability(gpu)
    return Placement(gpu, backend, precision)
