"""Wall time, CPU time and memory over any stretch of a run."""

import os
import resource
import sys
import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import ExitStack, suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gpu_driver import Gpu, GpuContext

Result = TypeVar("Result")

_INTERVAL = 0.01
_GPU_EVERY = 10  # samples; asking takes a lock that kernel launches need


class Sample(NamedTuple):
    time: float
    cpu: float
    resident: int
    highest: int  # the most that was ever resident
    gpu: int | None


class Span(NamedTuple):
    kind: str  # "call", "stage" or "engine"
    name: str
    start: float
    end: float
    label: str = ""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    gpu_peak_bytes: int | None


class Meter:
    """Samples the process on a thread of its own, for as long as its `with` lasts."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.spans: list[Span] = []
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._gpu: GpuContext | None = None
        self._gpu_base = 0
        self._gpu_used: int | None = None
        self._undo = ExitStack()

    def __enter__(self) -> "Meter":
        self._busy_before = _busy_seconds()
        self.sample()
        self._sampler = threading.Thread(target=self._keep_sampling, daemon=True)
        self._sampler.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._sampler.join()
        self._undo.close()

    def watch(self, gpu: int) -> None:
        """From now on, wait for this GPU at the end of each call, and follow its memory."""
        context = self._undo.enter_context(Gpu(gpu).context())
        self._gpu_base, self._gpu_used, self._gpu = context.used_bytes(), 0, context

    def sample(self) -> float:
        with self._lock:
            now, cpu = time.perf_counter(), time.process_time()
            self.samples.append(Sample(now, cpu, *_memory(), self._gpu_used))
        return now

    def end_of_stage(self, step: str, done: float) -> None:
        """A `Progress`. Each stage reports 1 before it reads its clock."""
        if done >= 1:
            self._synchronise()
            self.sample()

    def measure(
        self, name: str, call: Callable[[], Result], label: str = ""
    ) -> tuple[Result, Span]:
        self._synchronise()
        self._read_gpu()
        start = self.sample()
        result = call()
        self._synchronise()
        end = time.perf_counter()
        self._read_gpu()  # off the clock; allocators still hold their peak
        self.sample()
        self.spans.append(span := Span("call", name, start, end, label))
        return result, span

    def usage(self, span: Span) -> Usage:
        with self._lock:
            first = bisect_right(self.samples, span.start, key=attrgetter("time")) - 1
            last = bisect_left(self.samples, span.end, key=attrgetter("time"))
            around = self.samples[first : last + 1]
        times, cpu, resident, highest, gpu = zip(*around, strict=True)
        before, after = np.interp([span.start, span.end], times, cpu)
        # A new record is exact. Any lower peak is known only from the samples.
        peak = max(*resident, highest[-1] if highest[-1] > highest[0] else 0)
        gpu_peak = max((used for used in gpu if used is not None), default=None)
        return Usage(span.end - span.start, float(after - before), peak, gpu_peak)

    def cores_used_by_others(self) -> float | None:
        """The mean so far."""
        if self._busy_before is None or (busy := _busy_seconds()) is None:
            return None
        self.sample()
        first, last = self.samples[0], self.samples[-1]
        return max(0, busy - self._busy_before - (last.cpu - first.cpu)) / (last.time - first.time)

    def _synchronise(self) -> None:
        if self._gpu:
            self._gpu.synchronise()

    def _read_gpu(self) -> None:
        if self._gpu:
            self._gpu_used = max(0, self._gpu.used_bytes() - self._gpu_base)

    def _keep_sampling(self) -> None:
        ticks = 0
        while not self._stop.wait(_INTERVAL):
            if (ticks := ticks + 1) % _GPU_EVERY == 0:
                with suppress(WildSplatError):  # the calling thread will meet and report it
                    self._read_gpu()
            self.sample()


def _memory() -> tuple[int, int]:
    highest = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    highest *= 1 if sys.platform == "darwin" else 1024
    with suppress(OSError):
        pages = int(Path("/proc/self/statm").read_bytes().split()[1])
        return pages * resource.getpagesize(), highest
    return highest, highest


def _busy_seconds() -> float | None:
    """Of all the machine's cores, and with what a hypervisor took from them."""
    with suppress(OSError, ValueError):
        ticks = map(int, Path("/proc/stat").read_bytes().split()[1:9])
        user, nice, system, _idle, _waiting, *others = ticks
        return (user + nice + system + sum(others)) / os.sysconf("SC_CLK_TCK")
    return None
