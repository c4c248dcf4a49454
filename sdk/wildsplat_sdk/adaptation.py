"""What a caller can ask of the LoRA fallback, and what its plug-in answers."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from wildsplat_sdk.arguments import as_path, check_choice, whole_number
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike

WHEN = ["auto", "always", "never"]
MAX_STEPS = 20


@dataclass(frozen=True)
class Adaptation:
    """When and for how long a one-pass network is fitted to the supplied cameras."""

    when: str = "auto"  # above the threshold; or "always", or "never"
    threshold: float = 1  # degrees of disagreement, for the median view
    steps: int = MAX_STEPS  # the most
    seconds: float = 60  # for the steps
    photometric: bool = False  # also fit depth to the photos, at the cost of the depth head
    weights: PathLike | None = None  # the checkpoint that a model folder was exported from

    def __post_init__(self) -> None:
        check_choice("adapt", self.when, WHEN)
        if not 0 <= whole_number("steps", self.steps) <= MAX_STEPS:
            raise WildSplatError(f"steps must be from 0 to {MAX_STEPS}, not {self.steps}.")
        for name in ("threshold", "seconds"):
            if not (isinstance(value := getattr(self, name), Real) and float(value) >= 0):
                raise WildSplatError(f"{name} must be a number of at least 0, not {value!r}.")
        if not isinstance(self.photometric, bool):
            raise WildSplatError(f"photometric must be True or False, not {self.photometric!r}.")
        if self.weights is not None:
            as_path(self.weights)


class Refitted(NamedTuple):
    outputs: dict[str, np.ndarray]  # as the `geometry` engine's
    error_before: float  # degrees
    error_after: float
    steps: int
    ending: str  # why it stopped, as words that follow "it"
