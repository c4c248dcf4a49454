"""The last rung for a one-pass model with supplied cameras: whether to climb it, and the report."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wildsplat_sdk import _core, plugins
from wildsplat_sdk.adaptation import Adaptation, Refitted
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.models.cache import MANIFEST
from wildsplat_sdk.pose_report import Fallback, PoseReport, PoseResidual
from wildsplat_sdk.progress import Progress

Arrays = dict[str, np.ndarray]
Refitter = Callable[[Arrays, list[int], Adaptation, Progress], Refitted | None]

# The core suspects a camera by the same rule: over this many degrees, and times the median.
_SUSPECT_DEGREES, _SUSPECT_RATIO = 4, 3


class Refitters:
    """Loads the PyTorch network behind a model when it is first needed, and keeps it."""

    def __init__(self, model: _core.Model, opened_as: object, weights: PathLike | None) -> None:
        self.model, self._weights = model, weights
        self._by_name = (
            isinstance(opened_as, str)
            and opened_as == model.name
            and (weights is not None or not Path(opened_as, MANIFEST).is_file())
        )
        self._lock = threading.Lock()
        self._kept: tuple[Path | None, Refitter] | None = None

    def get(self, weights: PathLike | None, progress: Progress) -> Refitter:
        if weights is None and not self._by_name:
            raise WildSplatError(
                f"The LoRA fallback needs the checkpoint that {self.model.name} was exported from. "
                "Give it as Adaptation(weights=...) or --adapt-weights. It also needs PyTorch: "
                "wildsplat_sdk[export] has it."
            )
        load = plugins.load("adapters", "lora", "The LoRA fallback")
        weights = self._weights if weights is None else weights
        path = None if weights is None else as_path(weights)
        with self._lock:
            if self._kept is None or self._kept[0] != path:
                self._kept = path, load(self.model.name, path, self.model.gpu, progress)
            return self._kept[1]


class Ladder:
    """One call's use of the fallback."""

    def __init__(
        self, refitters: Refitters, adapt: str | Adaptation, posed: bool, progress: Progress
    ) -> None:
        self._refitters, self._progress = refitters, progress
        self._options = adapt if isinstance(adapt, Adaptation) else Adaptation(adapt)
        self._fallback: Fallback | None = None
        self._residuals: list[PoseResidual] = []
        if self._options.when == "always":
            if not (posed and refitters.model.one_pass):
                raise WildSplatError(
                    "Only a one-pass model that is given cameras can be adapted. "
                    'Give both, or leave out adapt="always".'
                )
            refitters.get(self._options.weights, progress)

    def refit(self, inputs: Arrays, residuals: Sequence[_core.PoseResidual]) -> Arrays | None:
        """The core's hook."""
        self._residuals = [PoseResidual.of(found) for found in residuals]
        self._fallback, outputs = self._climb(inputs, [found.degrees for found in self._residuals])
        return outputs

    def report(self, report: PoseReport | None, inputs: Sequence[int]) -> PoseReport | None:
        """`inputs` holds the caller's index for each photo that the core saw."""
        if report is None or self._fallback is None:
            return report
        # Those of a fitted network would say nothing about the cameras that it was fitted to.
        before = dict(zip(inputs, self._residuals, strict=True))
        residuals = [before.get(index) for index in range(len(report.residuals))]
        return replace(report, residuals=residuals, fallback=self._fallback)

    def _climb(self, inputs: Arrays, degrees: list[float]) -> tuple[Fallback, Arrays | None]:
        options, usual = self._options, float(np.median(degrees))

        def told(outcome: str, sequel: str) -> Fallback:
            gap = f"The network's cameras are {usual:.1f} degrees from the supplied ones"
            return Fallback(outcome, f"{gap}{sequel}", usual)

        if options.when != "always" and usual <= options.threshold:
            return told("not needed", ", which needs no LoRA fallback."), None
        if options.when == "never":
            return told("forbidden", ". The LoRA fallback was needed, but forbidden."), None
        try:
            refitter = self._refitters.get(options.weights, self._progress)
        except WildSplatError as error:
            if options.when == "always" or options.weights is not None:
                raise
            return told("unavailable", f", so the fallback was needed. {error}"), None

        limit = max(_SUSPECT_DEGREES, _SUSPECT_RATIO * usual)
        trusted = [view for view, off in enumerate(degrees) if off <= limit]
        result = refitter(inputs, trusted, options, self._progress)
        if result is None:
            sequel = ", which the photos do not bear out, so it was not fitted. Check the cameras."
            return told("refused", sequel), None
        before, after, steps = result.error_before, result.error_after, result.steps
        sequel = (
            f". In {steps} steps the LoRA fallback took the rotation error from {before:.2f} to "
            f"{after:.2f} degrees, and {result.ending}."
        )
        ran = told("ran", sequel)._replace(steps=steps, error_before=before, error_after=after)
        return ran, result.outputs
