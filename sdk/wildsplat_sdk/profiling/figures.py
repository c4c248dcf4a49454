"""What a profile holds. Its JSON has the same names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wildsplat_sdk.profiling.meter import Usage


@dataclass(frozen=True)
class Timing:
    """One call or stage, in seconds. All but `first` and the peaks are of the steady state."""

    first: float
    p50: float
    p95: float
    cpu: float  # the median, over all threads
    peak_bytes: int  # resident, of the whole process
    gpu_peak_bytes: int | None
    seconds: list[float]

    @staticmethod
    def of(runs: Sequence[Usage]) -> "Timing":
        seconds = [run.seconds for run in runs[1:]]
        on_gpu = [run.gpu_peak_bytes for run in runs if run.gpu_peak_bytes is not None]
        return Timing(
            runs[0].seconds,
            float(np.median(seconds)),
            float(np.percentile(seconds, 95, method="inverted_cdf")),  # always a run that happened
            float(np.median([run.cpu_seconds for run in runs[1:]])),
            max(run.peak_bytes for run in runs),
            max(on_gpu, default=None),
            seconds,
        )


@dataclass(frozen=True)
class EngineTime:
    """In one reconstruction. Calls overlap, so the seconds can add up to more than it took."""

    calls: int
    seconds: float


@dataclass(frozen=True)
class Difference:
    """Between two scenes of the same photos, over the views that both used."""

    views: int
    psnr: float | None  # None where the pictures are identical
    depth: float  # the median relative error, after one common scale
    degrees: float  # the largest error in the rotation between two cameras


@dataclass(frozen=True)
class AgainstFp32:
    reconstruct: Timing  # the FP32 model's
    difference: Difference


@dataclass
class Case:
    """One point of the sweep."""

    views: int
    used: int
    width: int  # of the first photo used, and so of the frames rendered
    height: int
    quality: str
    posed: bool
    gaussians: int
    calls: dict[str, Timing]
    stages: dict[str, Timing]  # of `reconstruct`
    accounted: float  # the stages' share of its wall time, in the run where that is furthest from 1
    engines: dict[str, EngineTime] = field(default_factory=dict)
    fp32: AgainstFp32 | None = None

    @property
    def title(self) -> str:
        posed = "posed" if self.posed else "unposed"
        return f"{self.views} {posed} photos, {max(self.width, self.height)} px, {self.quality}"
