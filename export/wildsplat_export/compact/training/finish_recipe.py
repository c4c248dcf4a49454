"""Trains `finish` through the rasteriser, on photos that the scene was not made from."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.training.objective import picture_losses
from wildsplat_export.compact.training.reconstructions import (
    FINISH_INPUTS,
    Collection,
    Reconstruction,
    reconstructions,
)
from wildsplat_export.compact.training.recording import Example
from wildsplat_export.compact.training.windows import Target, Window
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation


@dataclass(frozen=True)
class FinishSettings:
    collection: Collection
    rate: float
    held_out_every: int = 7


class _Target(Target):
    def __init__(self, scene: Example, target: Example) -> None:
        super().__init__(scene, target)
        self.scene = scene
        whole = self.whole()
        self.error = float((_draw(None, whole) - whole.photo).square().mean())

    def gaussians_of(self, chosen: Tensor) -> Example:
        names = (*FINISH_INPUTS, "means", "quats")
        return {name: self.scene[name].index_select(0, chosen) for name in names}


def _draw(finish: Finish | None, window: Window) -> Tensor:
    """The window in the reference's light, [1, 3, H, W]."""
    own = window.gaussians | {"sh": window.gaussians["sh"].float()}
    scales, opacities, sh = own["scales"], own["opacities"], own["sh"]
    if finish:
        scales, opacities, sh = finish(*(own[name] for name in FINISH_INPUTS))
    splats = Splats(own["means"], own["quats"], scales, opacities, window.relit(own["sh"], sh))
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
            target = self._target(made, int(random.integers(len(made.targets))))
            windows.append(target.random_window(random))
        return windows

    def losses(self, batch: list[Window]) -> dict[str, Tensor]:
        each = [picture_losses(_draw(self.module, w), w.photo, w.target_error) for w in batch]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def validate(self) -> Validation:
        """What finishing adds to the scores of scenes that it did not learn from."""
        gains: dict[str, list[Tensor]] = {}
        for made in self.held_out:
            target = self._target(made, 0)
            whole = target.whole()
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
