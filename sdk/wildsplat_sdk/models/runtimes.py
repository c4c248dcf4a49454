"""Finding the shared libraries that the C++ library runs engines on."""

import ctypes
import importlib
import importlib.util
import io
import os
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from wildsplat_sdk.errors import WildSplatError

RTX_PLUGIN = "onnxruntime_ep_nv_tensorrt_rtx"


def onnxruntime_library() -> Path:
    """The C library inside the onnxruntime wheel, found without importing the package."""
    package = importlib.util.find_spec("onnxruntime")
    if package and package.origin:
        for library in sorted(Path(package.origin).parent.glob("capi/libonnxruntime.*")):
            return library
    raise WildSplatError("ONNX Runtime is not installed. Run `pip install onnxruntime`.")


@cache
def preload_cuda() -> None:
    """Load CUDA and cuDNN from their wheels, which are not on the loader's path."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    with redirect_stdout(io.StringIO()):  # what it cannot find, the provider names in its error
        onnxruntime.preload_dlls()


@cache
def preload_tensorrt() -> Path | None:
    """The TensorRT-RTX plug-in's library, or None for ONNX Runtime's built-in TensorRT provider."""
    if importlib.util.find_spec(RTX_PLUGIN):
        # Importing either package loads its TensorRT.
        library = Path(importlib.import_module(RTX_PLUGIN).get_library_path())
        for runtime in library.parent.glob("libcudart.so.*"):
            ctypes.CDLL(str(runtime))
        return library
    preload_cuda()
    if importlib.util.find_spec("tensorrt"):
        importlib.import_module("tensorrt")
    return None
