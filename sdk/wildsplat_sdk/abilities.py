"""What this machine can run, and why not the rest. Nothing is downloaded, exported or opened."""

import ctypes
import runpy
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from wildsplat_sdk import _core, cuda, plugins
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gpu_driver import Gpu, gpus
from wildsplat_sdk.models import runtimes
from wildsplat_sdk.models.cache import MANIFEST, cache_root, cached_folder
from wildsplat_sdk.models.opening import SHIPPED
from wildsplat_sdk.models.placement import BACKENDS, FIRST_WITH_FP8, PRECISIONS, check_placement


@dataclass(frozen=True)
class Ability:
    name: str
    available: bool
    detail: str  # if it is not available, why not


def abilities() -> dict[str, list[Ability]]:
    """By group. A backend's libraries are only looked for: opening a model is what tests them."""
    devices = ["cpu", *([f"cuda:{gpu.index}" for gpu in gpus()] or ["cuda"])]
    no_cuda = cuda.unavailable_reason()
    return {
        "backends": [
            _backend(backend, device)
            for device in devices
            for backend in BACKENDS
            if (backend, device) != ("tensorrt", "cpu")
        ],
        "rasterisers": [
            Ability("cpu", True, ", ".join(_core.instruction_sets())),
            Ability("cuda", no_cuda is None, no_cuda or ""),
        ],
        "models": _models(),
        "commands": [
            _needing(command, extra)
            for command, extra in (("export, evaluate, train", "export"), ("view", "viewer"))
        ],
    }


def _needing(name: str, extra: str) -> Ability:
    problem = plugins.lacking(extra, "It")
    return Ability(name, problem is None, problem or "")


def _backend(backend: str, device: str) -> Ability:
    name = f"{backend} on {device}"
    try:
        gpu = check_placement(device, backend, None).gpu
        _CHECKS[backend](gpu)
    except WildSplatError as error:
        return Ability(name, False, str(error))
    has_fp8 = backend != "tensorrt" or Gpu(gpu or 0).capability >= FIRST_WITH_FP8
    precisions = []
    for precision in PRECISIONS:
        with suppress(WildSplatError):
            check_placement(device, backend, precision)
            if precision != "fp8" or has_fp8:
                precisions.append(precision)
    return Ability(name, True, ", ".join(precisions))


def _check_provider(provider: str) -> None:
    if not any(runtimes.onnxruntime_library().parent.glob(f"*providers_{provider}*")):
        raise WildSplatError(
            "This ONNX Runtime has no GPU providers. "
            "Install onnxruntime-gpu[cuda,cudnn] in place of onnxruntime."
        )


def _check_onnxruntime(gpu: int | None) -> None:
    runtimes.onnxruntime_library()
    if gpu is not None:
        _check_provider("cuda")
        runtimes.preload_cuda()
        try:
            ctypes.CDLL("libcudnn.so.9")
        except OSError as error:
            raise WildSplatError(
                f"Cannot load cuDNN 9 ({error}). Install onnxruntime-gpu[cuda,cudnn]."
            ) from error


def _check_tensorrt(gpu: int | None) -> None:
    assert gpu is not None
    if not find_spec(runtimes.RTX_PLUGIN):
        _check_provider("tensorrt")
    elif find_spec("tensorrt_rtx") and not hasattr(
        import_module("tensorrt_rtx").ComputeCapability, f"SM{Gpu(gpu).capability}"
    ):
        raise WildSplatError(
            "TensorRT-RTX does not run on this GPU. Install TensorRT 10 and onnxruntime-gpu in "
            "its place."
        )
    _core.tensorrt_target(gpu, runtimes.preload_tensorrt())


def _check_torch(gpu: int | None) -> None:
    if problem := plugins.lacking("export", "It"):
        raise WildSplatError(problem)
    package = find_spec("torch")
    assert package and package.origin
    # Importing PyTorch would take seconds, and this file only holds constants.
    build = runpy.run_path(str(Path(package.origin).with_name("version.py")))
    if gpu is not None and not build.get("cuda"):
        raise WildSplatError(f"PyTorch {build['__version__']} has no CUDA. Install a CUDA build.")


_CHECKS = {"onnxruntime": _check_onnxruntime, "tensorrt": _check_tensorrt, "torch": _check_torch}


def _models() -> list[Ability]:
    shipped = cached_folder(SHIPPED["compact"])
    ready = (shipped / MANIFEST).is_file()
    models = [Ability("compact", True, f"in {shipped}" if ready else "first use downloads 88 MB")]
    for name in plugins.load("exporters", "sources", "Listing the models").SOURCES:
        if name in SHIPPED:
            continue
        made = [
            precision
            for precision in PRECISIONS
            if any(cache_root().glob(f"{name}-{precision}-*/{MANIFEST}"))
        ]
        if made:
            models.append(Ability(name, True, f"exported in {', '.join(made)}"))
        elif problem := plugins.lacking("export", "Its first use"):
            models.append(Ability(name, False, problem))
        elif name.startswith("wildsplat"):
            models.append(Ability(name, False, "It has no published weights. Train it."))
        else:
            models.append(Ability(name, True, "first use downloads and exports it"))
    return models
