"""Trains `finish` through the rasteriser, on photos that the scene was not made from."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.finish import SH_C0, Finish
from wildsplat_export.compact.training.objective import picture_losses
from wildsplat_export.compact.training.reconstructions import (
    FINISH_INPUTS,
    Collection,
    Reconstruction,
    camera_of,
    reconstructions,
)
from wildsplat_export.compact.training.recording import Example
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation
from wildsplat_sdk import Camera

_MOST_GAUSSIANS = 60_000  # in a window; it shrinks until it has no more
_WITHOUT_FEEDBACK = 0.12  # the share of windows, since quality="fast" gives none


@dataclass(frozen=True)
class FinishSettings:
    collection: Collection
    rate: float
    held_out_every: int = 7


@dataclass(frozen=True)
class Window:
    """A part of a target photo, and the Gaussians that can show in it."""

    gaussians: Example
    camera: Camera
    photo: Tensor
    target_error: float  # the mean square over the whole photo, before finishing


class _Target:
    def __init__(self, scene: Example, target: Example) -> None:
        self.scene, self.target, self.camera = scene, target, camera_of(target)
        projection = torch.tensor(self.camera.intrinsics @ self.camera.world_to_camera[:3]).float()
        x, y, z = projection[:, :3] @ scene["means"].T + projection[:, 3:]
        reach = 2 + 4 * float(self.camera.intrinsics[0, 0]) * scene["scales"].amax(1) / z
        boxes = torch.stack([x / z - reach, x / z + reach, y / z - reach, y / z + reach])
        shown = (z > 0) & self._within(boxes, 0, 0, self.camera.width, self.camera.height)
        self.indices = shown.nonzero()[:, 0].int()
        self.boxes = boxes[:, shown].clamp(-1, 1 << 14).short()
        self.error = 0.0
        whole = self.window(0, 0, self.camera.width, self.camera.height)
        self.error = float((_draw(None, whole) - whole.photo).square().mean())

    @staticmethod
    def _within(boxes: Tensor, left: int, top: int, width: int, height: int) -> Tensor:
        return (
            (boxes[1] >= left)
            & (boxes[0] < left + width)
            & (boxes[3] >= top)
            & (boxes[2] < top + height)
        )

    def random_window(self, random: np.random.Generator) -> Window:
        camera, centre = self.camera, random.random(2)
        for side in (112, 80, 56, 40):
            left, top = (
                int(np.clip(at * extent - side / 2, 0, extent - side))
                for at, extent in zip(centre, (camera.width, camera.height), strict=True)
            )
            if self._within(self.boxes, left, top, side, side).count_nonzero() < _MOST_GAUSSIANS:
                break
        return self.window(left, top, side, side)

    def window(self, left: int, top: int, width: int, height: int) -> Window:
        chosen = self.indices[self._within(self.boxes, left, top, width, height)]
        gaussians = {
            name: self.scene[name].index_select(0, chosen)
            for name in (*FINISH_INPUTS, "means", "quats")
        }
        gaussians["styled"] = self.target["styled"].index_select(0, chosen)
        intrinsics = self.camera.intrinsics - [[0, 0, left], [0, 0, top], [0, 0, 0]]
        photo = self.target["photo"][top : top + height, left : left + width]
        camera = replace(self.camera, intrinsics=intrinsics, width=width, height=height)
        return Window(gaussians, camera, photo.permute(2, 0, 1)[None] / 255, self.error)


def _draw(finish: Finish | None, window: Window) -> Tensor:
    """The window in the reference's light, [1, 3, H, W]."""
    own = window.gaussians | {"sh": window.gaussians["sh"].float()}
    scales, opacities, sh = own["scales"], own["opacities"], own["sh"]
    if finish:
        scales, opacities, sh = finish(*(own[name] for name in FINISH_INPUTS))
    styled = own["styled"] / 255
    gain = (styled + 0.15) / (0.65 + SH_C0 * own["sh"])
    sh = (styled - 0.5) / SH_C0 + gain * (sh - own["sh"])
    splats = Splats(own["means"], own["quats"], scales, opacities, sh[:, None])
    return rasterise(splats, window.camera).rgb.permute(2, 0, 1)[None]


class FinishRecipe(Recipe):
    Settings = FinishSettings
    module: Finish

    def __init__(self, settings: FinishSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.module = Finish()
        self.scenes = reconstructions(settings.collection)
        self.held_out = self.scenes[:: settings.held_out_every]
        del self.scenes[:: settings.held_out_every]
        self._targets: dict[int, _Target] = {}

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(list(self.module.parameters()), self.settings.rate)]

    def batch(self, step: int, random: np.random.Generator) -> list[Window]:
        windows = []
        for index in random.integers(len(self.scenes), size=3):
            made = self.scenes[index]
            window = self._target(made, int(random.integers(len(made.targets)))).random_window(
                random
            )
            if random.random() < _WITHOUT_FEEDBACK:
                window.gaussians["feedback"].zero_()
            windows.append(window)
        return windows

    def losses(self, batch: list[Window]) -> dict[str, Tensor]:
        each = [picture_losses(_draw(self.module, w), w.photo, w.target_error) for w in batch]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def validate(self) -> Validation:
        """What finishing adds to the scores of scenes that it did not learn from."""
        gains: dict[str, list[Tensor]] = {}
        for made in self.held_out:
            target = self._target(made, 0)
            whole = target.window(0, 0, target.camera.width, target.camera.height)
            before, after = _draw(None, whole), _draw(self.module, whole)
            for score in (psnr, ssim):
                name = f"{score.__name__}_gain_{'real' if made.real else 'towns'}"
                gains.setdefault(name, []).append(
                    score(after, whole.photo) - score(before, whole.photo)
                )
        pictures = {"photo_before_after": torch.cat([whole.photo, before, after], 3)[0]}
        return Validation(
            {name: float(torch.cat(found).mean()) for name, found in gains.items()}, pictures
        )

    def _target(self, made: Reconstruction, index: int) -> _Target:
        key = id(made.targets[index])
        if key not in self._targets:
            self._targets[key] = _Target(made.scene, made.targets[index])
        return self._targets[key]
