"""The recipe's [settings] table. The defaults are the paper's second stage."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

from wildsplat_export.dinov2 import PATCH
from wildsplat_export.paper.data.source import Source
from wildsplat_export.training.tables import require


@dataclass(frozen=True)
class LossWeights:
    pose: float = 10
    mse: float = 10
    ssim: float = 1
    lpips: float = 0.05
    depth: float = 0  # not in the paper, and only where the data has true depth
    solid: float = 0  # not in the paper

    @property
    def photometric(self) -> bool:
        return bool(self.mse or self.ssim or self.lpips or self.solid)


@dataclass(frozen=True)
class Jitter:
    brightness: float = 0.3
    contrast: float = 0.5
    saturation: float = 0.3
    hue: float = 0.1  # in whole turns


@dataclass(frozen=True)
class Settings:
    data: tuple[Source, ...]
    validation: Source  # scenes that `data` does not hold
    model: Literal["wildsplat", "wildsplat-tiny"] = "wildsplat"
    licence: str = "Not stated"  # of the trained weights
    vggt: Path | None = None  # published weights to start from
    teacher: Path | None = None  # published weights whose cameras take the place of the data's
    injector: bool = True  # off in the first stage
    premodulation: bool = True
    freeze_encoder: bool = True
    backbone_rate: float = 2e-5
    head_rate: float = 2e-4
    scenes: int = 1  # in one process's batch
    targets: int = 2  # views that get a camera but no Gaussians
    references: int = 4  # M: views that are rendered, each in its own look
    size: tuple[int, int] = (448, 448)  # width and height
    zoom: float = 1.2  # the most that a crop magnifies
    mirror: bool = False  # flip half of the examples
    voxel: float = 0.002  # merge Gaussians on this grid; 0 keeps them all
    backdrop: bool = False  # render over the reference's mean colour, and not over black
    pose_knee: float = 1  # where the pose loss turns from square to linear
    loss: LossWeights = LossWeights()
    jitter: Jitter = Jitter()
    validation_examples: int = 32
    cache: Path | None = None  # for renders and view graphs; by default in the SDK's cache

    def __post_init__(self) -> None:
        require(self.data, "settings.data", "a list of one table or more")
        for key in ("scenes", "targets", "references", "validation_examples"):
            require(getattr(self, key) > 0, f"settings.{key}", "above 0")
        for key in ("backbone_rate", "head_rate", "voxel", "pose_knee"):
            require(getattr(self, key) >= 0, f"settings.{key}", "0 or more")
        whole = all(side >= 3 * PATCH and side % PATCH == 0 for side in self.size)
        require(whole, "settings.size", f"multiples of {PATCH}, from {3 * PATCH}")
        require(self.zoom >= 1, "settings.zoom", "1 or more")
        weights = astuple(self.loss)
        require(min(weights) >= 0 < max(weights), "settings.loss", "0 or more, and not all 0")
        require(all(0 <= x <= 1 for x in astuple(self.jitter)), "settings.jitter", "from 0 to 1")
        posed = all(source.kind != "video" for source in (*self.data, self.validation))
        require(posed or self.teacher, "settings.teacher", "set, since videos have no cameras")
