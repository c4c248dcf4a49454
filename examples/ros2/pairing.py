"""Gives each image its CameraInfo and its pose, whatever the rates and order of the topics."""

from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from wildsplat_sdk import Camera

MAX_GAP = 500_000_000  # nanoseconds between two poses, beyond which tracking counts as lost


class Frame(NamedTuple):
    image: Any  # sensor_msgs/Image
    camera: Camera
    world: str  # the frame_id of the poses


class Pairing:
    def __init__(self, pose_frame: Literal["optical", "body"], rectified: bool) -> None:
        self._pose_frame, self._rectified = pose_frame, rectified
        self.info: Any = None
        self.images: deque[Any] = deque(maxlen=30)
        self.poses: deque[Any] = deque(maxlen=2000)

    def ready(self) -> Iterator[Frame]:
        """Takes the images that the poses have caught up with."""
        while self.info and self.images and self.poses:
            if (time := _time(self.images[0])) > _time(self.poses[-1]):
                return
            image = self.images.popleft()
            if pose := self._pose_at(time):
                camera = Camera.from_ros(
                    self.info, pose, frame=self._pose_frame, rectified=self._rectified
                )
                yield Frame(image, camera, self.poses[-1].header.frame_id)

    def _pose_at(self, time: int) -> Any:
        """Interpolated: at walking pace, the nearest pose can be several pixels off."""
        after = self.poses[-1]
        for before in reversed(self.poses):
            if _time(before) == time:
                return before.pose
            if _time(before) < time:
                gap = _time(after) - _time(before)
                share = (time - _time(before)) / gap
                return _between(before.pose, after.pose, share) if gap <= MAX_GAP else None
            after = before
        return None


def _time(message: Any) -> int:
    return message.header.stamp.sec * 1_000_000_000 + message.header.stamp.nanosec


def _between(a: Any, b: Any, share: float) -> SimpleNamespace:
    start, end = (np.array([getattr(p.position, axis) for axis in "xyz"]) for p in (a, b))
    first, last = (np.array([getattr(p.orientation, axis) for axis in "xyzw"]) for p in (a, b))
    turn = (1 - share) * first + np.copysign(share, first @ last) * last  # q and -q are one turn
    return SimpleNamespace(
        position=_named("xyz", start + share * (end - start)),
        orientation=_named("xyzw", turn / np.linalg.norm(turn)),
    )


def _named(axes: str, values: np.ndarray) -> SimpleNamespace:
    return SimpleNamespace(**dict(zip(axes, values, strict=True)))
