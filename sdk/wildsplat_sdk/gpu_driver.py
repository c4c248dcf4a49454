"""Asking the NVIDIA driver about a GPU, whichever library does the work on it."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count

from wildsplat_sdk import _core
from wildsplat_sdk.errors import WildSplatError


class Gpu:
    def __init__(self, index: int) -> None:
        self.capability = _core.compute_capability(index)  # names whatever is missing
        self.index, self._device = index, ctypes.c_int()
        _call("cuDeviceGet", ctypes.byref(self._device), index)
        name, size = ctypes.create_string_buffer(256), ctypes.c_size_t()
        _call("cuDeviceGetName", name, len(name), self._device)
        _call("cuDeviceTotalMem_v2", ctypes.byref(size), self._device)
        self.name, self.total_bytes = name.value.decode(errors="replace"), size.value

    @contextmanager
    def context(self) -> Iterator["GpuContext"]:
        """The primary context, which PyTorch, ONNX Runtime and the rasteriser all share."""
        handle = ctypes.c_void_p()
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(handle), self._device)
        try:
            yield GpuContext(handle)
        finally:
            _driver().cuDevicePrimaryCtxRelease_v2(self._device)


class GpuContext:
    """Any thread may use it."""

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle = handle

    def synchronise(self) -> None:
        self._within("cuCtxSynchronize")

    def used_bytes(self) -> int:
        """By every process, since in a container the driver cannot tell which one is ours."""
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._within("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return total.value - free.value

    def _within(self, function: str, *arguments: object) -> None:
        _call("cuCtxPushCurrent_v2", self._handle)
        try:
            _call(function, *arguments)
        finally:
            _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def gpus() -> list[Gpu]:
    """Empty where there is no driver."""
    found = []
    with suppress(WildSplatError):
        for index in count():
            found.append(Gpu(index))
    return found


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise WildSplatError(f"{function} gave CUDA error {status}. Check nvidia-smi.")
