"""Parts of held-out photos, so that a training step draws only the Gaussians that show there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.finish import SH_C0
from wildsplat_export.compact.training.reconstructions import camera_of
from wildsplat_export.compact.training.recording import Example
from wildsplat_sdk import Camera


@dataclass(frozen=True)
class Window:
    """A part of a target photo, and the Gaussians that can show in it."""

    gaussians: Example
    styled: Tensor  # their colours in the reference's light, uint8 [N, 3]
    camera: Camera
    photo: Tensor
    target_error: float  # the mean square over the whole photo, before the network
    depth: Tensor | None  # [H, W], if the target has it

    def relit(self, before: Tensor, after: Tensor) -> Tensor:
        """Harmonics [N, 1, 3] in the reference's light, for colours that a network changed."""
        styled = self.styled / 255
        gain = (styled + 0.15) / (0.65 + SH_C0 * before)
        return ((styled - 0.5) / SH_C0 + gain * (after - before))[:, None]


class Target(ABC):
    sides: tuple[int, ...] = (112, 80, 56, 40)
    most_gaussians = 60_000  # in a window; it shrinks until it has no more

    def __init__(self, scene: Example, target: Example) -> None:
        self.target, self.camera = target, camera_of(target)
        projection = torch.tensor(self.camera.intrinsics @ self.camera.world_to_camera[:3]).float()
        x, y, z = projection[:, :3] @ scene["means"].T + projection[:, 3:]
        reach = 2 + 4 * float(self.camera.intrinsics[0, 0]) * scene["scales"].amax(1) / z
        boxes = torch.stack([x / z - reach, x / z + reach, y / z - reach, y / z + reach])
        shown = (z > 0) & _within(boxes, 0, 0, self.camera.width, self.camera.height)
        self.indices = shown.nonzero()[:, 0].int()
        self.boxes = boxes[:, shown].clamp(-1, 1 << 14).short()
        self.error = 0.0

    @abstractmethod
    def gaussians_of(self, chosen: Tensor) -> Example:
        """What the network needs for the Gaussians with these rising indices."""

    def whole(self) -> Window:
        return self.window(0, 0, self.camera.width, self.camera.height)

    def random_window(self, random: np.random.Generator) -> Window:
        camera, centre = self.camera, random.random(2)
        for side in self.sides:
            left, top = (
                int(np.clip(at * extent - side / 2, 0, extent - side))
                for at, extent in zip(centre, (camera.width, camera.height), strict=True)
            )
            if _within(self.boxes, left, top, side, side).count_nonzero() < self.most_gaussians:
                break
        return self.window(left, top, side, side)

    def window(self, left: int, top: int, width: int, height: int) -> Window:
        chosen = self.indices[_within(self.boxes, left, top, width, height)]
        intrinsics = self.camera.intrinsics - [[0, 0, left], [0, 0, top], [0, 0, 0]]
        box = slice(top, top + height), slice(left, left + width)
        return Window(
            self.gaussians_of(chosen),
            self.target["styled"].index_select(0, chosen),
            replace(self.camera, intrinsics=intrinsics, width=width, height=height),
            self.target["photo"][box].permute(2, 0, 1)[None] / 255,
            self.error,
            self.target["depth"][box] if "depth" in self.target else None,
        )


def _within(boxes: Tensor, left: int, top: int, width: int, height: int) -> Tensor:
    return (
        (boxes[1] >= left)
        & (boxes[0] < left + width)
        & (boxes[3] >= top)
        & (boxes[2] < top + height)
    )
