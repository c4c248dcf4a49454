"""Trains the voxel decoder through the rasteriser, on held-out and input photos."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.training.objective import picture_losses
from wildsplat_export.compact.training.reconstructions import Collection
from wildsplat_export.compact.training.recording import Example, collected
from wildsplat_export.compact.training.windows import Window
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.rasterise import Rendered
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation
from wildsplat_export.training.tables import require
from wildsplat_export.voxel_decoder.drafts import record
from wildsplat_export.voxel_decoder.network import MOST_SPLITS, VoxelDecoder
from wildsplat_export.voxel_decoder.problems import VoxelTarget, draw, on_grid
from wildsplat_export.voxel_decoder.weights import grid_metadata

_WINDOWS = 3  # in a step: one of an input photo, and the rest of held-out ones
_DEPTH_KNEE = 0.05  # relative errors beyond it count less and less


@dataclass(frozen=True)
class VoxelSettings:
    collection: Collection
    rate: float
    voxel_size: float = 1.9  # its square is the mean number of surfels in a voxel
    splits: int = 2
    solid_depth: float = 0  # the weight of the depth loss, where the true depth is known
    detail: float = 1  # the weight of the penalty for missing edges, against that in `finish`
    held_out_every: int = 6

    def __post_init__(self) -> None:
        require(self.voxel_size >= 1, "settings.voxel_size", "1 or more")
        require(1 <= self.splits <= MOST_SPLITS, "settings.splits", f"from 1 to {MOST_SPLITS}")
        require(self.solid_depth >= 0, "settings.solid_depth", "0 or more")
        require(self.detail >= 0, "settings.detail", "0 or more")
        require(self.held_out_every >= 2, "settings.held_out_every", "2 or more")


def _places(settings: VoxelSettings) -> list[list[Example]]:
    collection, grid = settings.collection, (settings.voxel_size, settings.splits)

    def make(seed: int) -> list[Example]:
        # In a folder of their own, since other recipes keep other files under the same seeds.
        found = collected(collection.cache / "drafts", [seed], lambda _: record(seed, collection))
        return on_grid(found[0], collection.model, *grid) if found else []

    places = collected(collection.cache / "{:g}x{}".format(*grid), collection.seeds, make)
    return [place for place in places if "is_input" not in place[1]]


def _depth_errors(drawn: Rendered, truth: Tensor) -> Tensor:
    """Where the photo shows a surface and one is drawn."""
    known = truth.isfinite() & (drawn.alpha > 0.5) & (drawn.depth > 0)
    return (drawn.depth[known] / truth[known]).log().abs()


def _picture(rgb: Tensor) -> Tensor:
    return rgb.permute(2, 0, 1)[None]


class VoxelRecipe(Recipe):
    Settings = VoxelSettings
    module: VoxelDecoder

    def __init__(self, settings: VoxelSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.module = VoxelDecoder(settings.voxel_size, settings.splits)
        self.places = _places(settings)
        require(len(self.places) >= 2, "settings.collection", "two usable places or more")
        self.held_out = range(0, len(self.places), settings.held_out_every)
        self.photos: dict[bool, list[tuple[int, int]]] = {False: [], True: []}  # by being an input
        for index, (_, *targets) in enumerate(self.places):
            for number, target in enumerate([] if index in self.held_out else targets, 1):
                self.photos["is_input" in target].append((index, number))
        self._targets: dict[tuple[int, int], VoxelTarget] = {}

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(list(self.module.parameters()), self.settings.rate)]

    def metadata(self) -> dict[str, str]:
        return grid_metadata(self.settings.voxel_size, self.settings.splits)

    def batch(self, step: int, random: np.random.Generator) -> list[Window]:
        windows: list[Window] = []
        while len(windows) < _WINDOWS:
            # What went wrong in a held-out photo is mostly beyond the decoder. Inputs teach faster.
            photos = self.photos[not windows]
            target = self._target(*photos[random.integers(len(photos))])
            if "owners" in (window := target.random_window(random)).gaussians:
                windows.append(window)
        return windows

    def losses(self, batch: list[Window]) -> dict[str, Tensor]:
        each = [self._losses(window) for window in batch]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def _losses(self, window: Window) -> dict[str, Tensor]:
        truth = window.depth if self.settings.solid_depth else None
        drawn = draw(self.module, window, depth="mean" if truth is None else "solid")
        losses = picture_losses(_picture(drawn.rgb), window.photo, window.target_error)
        losses["detail"] = self.settings.detail * losses["detail"]
        depth = torch.zeros(())
        if truth is not None:
            depth = (_depth_errors(drawn, truth) / _DEPTH_KNEE).log1p().sum() / truth.numel()
        return losses | {"depth": self.settings.solid_depth * depth}

    def validate(self) -> Validation:
        """What the networks add to the closed-form Gaussians, in places they did not learn from."""
        figures: dict[str, list[float]] = {}
        for index in self.held_out:
            target = self._target(index, 1)
            whole = target.whole()
            drawn = draw(self.module, whole, depth="mean" if whole.depth is None else "solid")
            before, after = _picture(target.before), _picture(drawn.rgb)
            kind = "real" if whole.depth is None else "generated"
            for score in (psnr, ssim):
                gain = score(after, whole.photo) - score(before, whole.photo)
                figures.setdefault(f"{score.__name__}_gain_{kind}", []).append(float(gain))
            if whole.depth is not None:
                errors = _depth_errors(drawn, whole.depth).clamp(max=1)
                figures.setdefault("depth_error", []).append(float(errors.mean()))
        pictures = {"photo_before_after": torch.cat([whole.photo, before, after], 3)[0]}
        return Validation({name: float(np.mean(x)) for name, x in figures.items()}, pictures)

    def _target(self, place: int, index: int) -> VoxelTarget:
        if (place, index) not in self._targets:
            examples = self.places[place]
            self._targets[place, index] = VoxelTarget(examples[0], examples[index])
        return self._targets[place, index]
