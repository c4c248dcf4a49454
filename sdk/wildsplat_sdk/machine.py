"""This machine's processor, memory, GPUs and libraries."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from wildsplat_sdk import _core
from wildsplat_sdk.gpu_driver import gpus

_LIBRARIES = ("wildsplat_sdk", "numpy", "onnxruntime", "onnxruntime-gpu", "torch")


@dataclass(frozen=True)
class Machine:
    system: str
    processor: str
    cores: int  # that this process may use
    instruction_set: str  # the rasteriser's
    memory_bytes: int
    gpus: list[str]
    versions: dict[str, str]

    @property
    def summary(self) -> str:
        cores = f"{self.cores} core{'s' * (self.cores > 1)}"
        host = (
            f"{self.processor}, {cores}, {self.instruction_set}, {self.memory_bytes / 1e9:.0f} GB"
        )
        return "; ".join([self.system, host, *self.gpus])


def describe_machine() -> Machine:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return Machine(
        f"{platform.system()} {platform.machine()}",
        _processor(),
        _core.resolve_threads(0),
        _core.instruction_sets()[0],
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        [
            f"{gpu.name}, {gpu.total_bytes / 1e9:.0f} GB, capability {gpu.capability / 10}"
            for gpu in gpus()
        ],
        versions,
    )


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
