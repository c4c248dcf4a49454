"""A calibrated camera whose pose is not known."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.matrices import numbers

_FIELDS = ("intrinsics", "width", "height", "distortion", "fisheye")


@dataclass(frozen=True, kw_only=True, eq=False)
class Lens:
    """A `Camera` without its pose. Give it among `cameras=`, and the solver finds the pose."""

    intrinsics: np.ndarray
    width: int
    height: int
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(0))
    fisheye: bool = False

    def __post_init__(self) -> None:
        checked = self.at(np.eye(4))
        for name in _FIELDS:
            object.__setattr__(self, name, getattr(checked, name))

    def at(self, world_to_camera: ArrayLike) -> Camera:
        """The camera that has this lens and that pose."""
        parts = {name: getattr(self, name) for name in _FIELDS}
        return Camera(world_to_camera=numbers("world_to_camera", world_to_camera), **parts)

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        return cls(**{name: getattr(camera, name) for name in _FIELDS})

    @classmethod
    def from_ros(cls, camera_info: Any, *, rectified: bool = False) -> "Lens":
        """From a ROS 1 or 2 `CameraInfo`. Set `rectified` for `image_rect` topics."""
        return cls.of(Camera.from_ros(camera_info, np.eye(4), rectified=rectified))
