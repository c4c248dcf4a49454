"""How well the caller's cameras fit their photos."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class PoseResidual(NamedTuple):
    """How far a supplied camera is from the one that its photo suggests."""

    turn: float  # degrees
    shift: float  # in the scene's units
    relative_shift: float  # the same over the scene's typical depth
    zoom: float  # the suggested focal length over the supplied one

    @classmethod
    def of(cls, found: object) -> "PoseResidual":
        """From the core's."""
        return cls(*(getattr(found, name) for name in cls._fields))

    @property
    def degrees(self) -> float:
        """The turn and the shift as one angle, with the shift as seen from the scene."""
        return math.hypot(self.turn, math.degrees(math.atan(self.relative_shift)))


class Fallback(NamedTuple):
    """What became of a one-pass model's LoRA fallback."""

    outcome: str  # "not needed", "ran", "forbidden", "unavailable" or "refused"
    message: str  # the same for people, with any remedy
    disagreement: float  # the median of the residuals' `degrees`
    steps: int = 0
    # If it ran: degrees of error in the network's relative rotations, as a mean over pairs of views
    error_before: float | None = None
    error_after: float | None = None


@dataclass(frozen=True)
class PoseReport:
    steps: list[str]  # what was done with the cameras, in order
    residuals: list[PoseResidual | None]  # for each input; None where there is none to measure
    wrong: list[str]  # the names of the photos that were left out for their cameras
    fallback: Fallback | None = None  # for a one-pass model
