"""Models that can say where each engine really runs, and how far it is from FP32."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from wildsplat_sdk import _core
from wildsplat_sdk.archive import group_of
from wildsplat_sdk.models.folders import read_manifest
from wildsplat_sdk.models.placement import PLANS


@dataclass(frozen=True)
class EngineFacts:
    backend: str
    device: str
    precision: str
    error: float  # of its worst output, against the FP32 network's answer to the self-test


class DescribedModel(_core.Model):
    def describe(self) -> dict[str, EngineFacts]:
        raise NotImplementedError


class FolderModel(DescribedModel):
    def __init__(self, folder: Path, *, plans: Path | None, **options: Any) -> None:
        super().__init__(folder, plans=plans, **options)
        self._folder, self._plans = folder.absolute(), plans and plans.absolute()

    def describe(self) -> dict[str, EngineFacts]:
        """Runs each engine on its stored input."""
        plans = json.loads((self._plans / PLANS).read_bytes())["engines"] if self._plans else None
        facts = {}
        for name, entry in read_manifest(self._folder)["engines"].items():
            stored = safetensors.numpy.load_file(self._folder / entry["self_test"]["file"])
            actual = self.engine(name).run(group_of("input", stored))
            planned = plans is not None and plans[name] is not None
            facts[name] = EngineFacts(
                "tensorrt" if planned else "onnxruntime",
                device_name(self.gpu if planned or plans is None else None),
                # The shipped model records no precision, and only its INT8 needs a CPU.
                entry.get("precision", "int8" if entry.get("only_on") == "cpu" else "fp32"),
                max(relative_error(actual[k], x) for k, x in group_of("output", stored).items()),
            )
        return facts


def device_name(gpu: int | None) -> str:
    return "cpu" if gpu is None else f"cuda:{gpu}"


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The self-test's measure: the error's norm over the norm. Infinite for a NaN."""
    difference = np.linalg.norm(actual.astype(float) - expected)
    error = float(difference / max(float(np.linalg.norm(expected.astype(float))), 1e-30))
    return error if np.isfinite(error) else np.inf
