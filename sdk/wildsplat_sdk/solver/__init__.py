"""Cameras from unposed photos, and the place of a further photo among them."""

from wildsplat_sdk.solver.landmarks import Landmarks, find_landmarks
from wildsplat_sdk.solver.locate import locate_camera
from wildsplat_sdk.solver.partial import complete_cameras
from wildsplat_sdk.solver.solve import Solution, solve_cameras

__all__ = [
    "Landmarks",
    "Solution",
    "complete_cameras",
    "find_landmarks",
    "locate_camera",
    "solve_cameras",
]
