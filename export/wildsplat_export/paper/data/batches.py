"""Views of a few scenes, as the tensors of one step."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wildsplat_export.dinov2 import PATCH
from wildsplat_export.paper.data.crop import cropped, mirrored
from wildsplat_export.paper.data.folders import ColmapScenes, FrameScenes, VideoScenes
from wildsplat_export.paper.data.generated import GeneratedScenes
from wildsplat_export.paper.data.jitter import jittered
from wildsplat_export.paper.data.source import Scenes, Source, View
from wildsplat_export.paper.settings import Settings
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import cache_root

_ATTEMPTS = 100


class Batch(NamedTuple):
    """B scenes of S views. The first `context` views give Gaussians."""

    context: int
    photos: Tensor  # [B, S, 3, H, W], RGB in 0..1
    inputs: Tensor  # the same, jittered
    world_to_camera: Tensor  # [B, S, 4, 4], from view 0's frame; NaN if unknown
    intrinsics: Tensor  # [B, S, 3, 3]
    scaled: Tensor  # [B]: whether lengths are in view 0's median depth, or else arbitrary
    depth: Tensor  # [B, context, H, W]; NaN if unknown, and infinite for sky
    supervised: Tensor  # [B, M]: the views to render
    references: Tensor  # [B, M, 3, H', W']: half of each of those

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.context, *(tensor.to(device) for tensor in self[1:]))


class Examples:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings
        self.scenes = _open(source, settings, settings.cache or cache_root() / "training")

    def for_training(self, random: np.random.Generator) -> Batch:
        settings = self.settings
        context = self._context(random)
        count = context + settings.targets
        scenes = []
        for _ in range(settings.scenes):
            views = self._views(count, random)
            if settings.mirror and random.random() < 0.5:
                views = [mirrored(view) for view in views]
            scenes.append([cropped(view, settings.size, settings.zoom, random) for view in views])
        supervised = np.array([random.permutation(count)[: settings.references] for _ in scenes])
        batch = _stacked(scenes, context, supervised, random.random(supervised.shape) < 0.5)
        inputs = jittered(batch.photos.flatten(0, 1), settings.jitter, random)
        return batch._replace(inputs=inputs.view(batch.photos.shape))

    def for_validation(self, random: np.random.Generator) -> Batch:
        """One scene, unchanged, with the left half of each target as its reference."""
        context = self._context(random)
        views = self._views(context + self.settings.targets, random)
        targets = np.arange(context, len(views))[None]
        scene = [cropped(view, self.settings.size, 1, None) for view in views]
        return _stacked([scene], context, targets, np.zeros(targets.shape, bool))

    def _context(self, random: np.random.Generator) -> int:
        return int(random.integers(*self.source.context, endpoint=True))

    def _views(self, count: int, random: np.random.Generator) -> list[View]:
        for _ in range(_ATTEMPTS):
            if len(views := self.scenes.sample(count, random)) == count:
                return views
        raise WildSplatError(
            f"{_ATTEMPTS} draws from {self.source.path or 'the generated scenes'} gave no "
            f"{count} views that belong together. Lower `context` or `targets`, or loosen that "
            "source's limits."
        )


def _open(source: Source, settings: Settings, cache: Path) -> Scenes:
    # Enough for a 4:3 photo to fill the crop at its greatest zoom, in whole blocks of 4 by 3.
    width, height = settings.size
    long_side = 4 * round(settings.zoom * max(width, height * 4 / 3) / 4)
    kinds: dict[str, Callable[[Source, int, Path], Scenes]] = {
        "colmap": ColmapScenes,
        "transforms": FrameScenes,
        "video": VideoScenes,
        "generated": GeneratedScenes,
    }
    return kinds[source.kind](source, long_side, cache)


def _stacked(
    scenes: list[list[View]], context: int, supervised: np.ndarray, right: np.ndarray
) -> Batch:
    def field(name: str) -> np.ndarray:
        return np.array([[getattr(view, name) for view in views] for views in scenes])

    photos = torch.from_numpy(field("pixels")).permute(0, 1, 4, 2, 3).contiguous() / 255
    distance = field("distance")[:, 0]
    unit = np.nan_to_num(distance, nan=1)
    poses = field("world_to_camera")
    poses = poses @ np.linalg.inv(poses[:, :1])  # in float64, since the world's origin may be far
    poses[:, :, :3, 3] /= unit[:, None, None]
    unknown = np.full(photos.shape[3:], np.nan, np.float32)
    depth = [[unknown if v.depth is None else v.depth for v in views[:context]] for views in scenes]
    chosen = photos[np.arange(len(scenes))[:, None], supervised]
    return Batch(
        context=context,
        photos=photos,
        inputs=photos,
        world_to_camera=torch.from_numpy(poses).float(),
        intrinsics=torch.from_numpy(field("intrinsics")).float(),
        scaled=torch.from_numpy(np.isfinite(distance)),
        depth=torch.from_numpy(np.array(depth) / unit[:, None, None, None]).float(),
        supervised=torch.from_numpy(supervised),
        references=_halves(chosen, torch.from_numpy(right)),
    )


def _halves(photos: Tensor, right: Tensor) -> Tensor:
    """Enlarged to a whole view's area, as the pipeline does with any reference."""
    first, second = photos.chunk(2, dim=-1)
    halves = torch.where(right[..., None, None, None], second, first).flatten(0, 1)
    size = [PATCH * round(side * 2**0.5 / PATCH) for side in halves.shape[2:]]
    return F.interpolate(halves, size, mode="bilinear").unflatten(0, right.shape)
