"""How well the caller's cameras fit their photos."""

from dataclasses import dataclass
from typing import NamedTuple


class PoseResidual(NamedTuple):
    """How far a supplied camera is from the one that its photo suggests."""

    turn: float  # degrees
    shift: float  # in the scene's units
    relative_shift: float  # the same over the scene's typical depth
    zoom: float  # the suggested focal length over the supplied one


@dataclass(frozen=True)
class PoseReport:
    steps: list[str]  # what was done with the cameras, in order
    residuals: list[PoseResidual | None]  # for each input; None where there is none to measure
    wrong: list[str]  # the names of the photos that were left out for their cameras
