"""The paper's training (its section 3.3), for the loop in `wildsplat_export.training`."""

import math
from contextlib import nullcontext

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from wildsplat_export.evaluation.likeness import ssim
from wildsplat_export.evaluation.lpips import Lpips
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.poses import encode_cameras
from wildsplat_export.paper import settings as paper_settings
from wildsplat_export.paper.data.batches import Batch, Examples
from wildsplat_export.paper.losses import depth_loss, pose_loss, solid_loss
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.paper.prediction import (
    Geometry,
    predict_colours,
    predict_geometry,
    render_views,
)
from wildsplat_export.paper.validation import validate
from wildsplat_export.paper.weights import Header, load_published
from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation

_SMALL_AREA = 112 * 112


class PaperRecipe(Recipe):
    Settings = paper_settings.Settings
    settings: paper_settings.Settings
    module: WildSplat

    def __init__(self, settings: paper_settings.Settings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.sources = [Examples(source, settings) for source in settings.data]
        self.unseen = Examples(settings.validation, settings)
        self.header = Header(settings.model, settings.premodulation, settings.licence)
        self.module = self.header.untrained()
        if settings.vggt:
            load_published(self.module, settings.vggt)
        # Outside `module`, so that no checkpoint holds them.
        self.lpips = Lpips().to(device) if settings.loss.lpips else None
        self.teacher = None
        if settings.teacher:
            self.teacher = load_network(self.module.config.backbone, settings.teacher).to(device)

    def parameter_groups(self) -> list[ParameterGroup]:
        """Layers with published weights learn slowly. The DPT heads and new layers learn fast."""
        settings, geometry, appearance = self.settings, self.module.geometry, self.module.appearance
        backbones: list[nn.Module] = [geometry.trunk, geometry.camera_head]
        heads: list[nn.Module] = [geometry.depth_head]
        if settings.loss.photometric:
            heads += [geometry.attribute_head, geometry.content, appearance.colour_head]
            if settings.injector:
                backbones += [appearance.encoder]
                heads += [appearance.injector]
        frozen = set(geometry.trunk.encoder.parameters() if settings.freeze_encoder else ())
        return [
            ParameterGroup([p for m in modules for p in m.parameters() if p not in frozen], rate)
            for modules, rate in ((backbones, settings.backbone_rate), (heads, settings.head_rate))
        ]

    def batch(self, step: int, random: np.random.Generator) -> Batch:
        weights = np.array([source.weight for source in self.settings.data])
        index = random.choice(len(weights), p=weights / weights.sum())
        return self.sources[index].for_training(random)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        # With few tokens on a CPU, plain attention has a much faster backward pass.
        few = self.device.type == "cpu" and math.prod(self.settings.size) <= _SMALL_AREA
        with sdpa_kernel(SDPBackend.MATH) if few else nullcontext():
            return self._losses(batch.to(self.device))

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        weights = self.settings.loss
        geometry = predict_geometry(
            self.module.geometry, batch.inputs, batch.context, gaussians=weights.photometric
        )
        losses = {"pose": pose_loss(geometry.poses, *self._poses(batch), self.settings.pose_knee)}
        if weights.depth:
            dense = geometry.dense
            losses["depth"] = depth_loss(dense["depth"], dense["confidence"], batch.depth)
        if weights.solid:
            losses["solid"] = solid_loss(geometry.dense, geometry.intrinsics)
        if weights.photometric:
            losses |= self._photometric(geometry, batch)
        return {name: getattr(weights, name) * loss for name, loss in losses.items()}

    def validate(self) -> Validation:
        batches = [
            self.unseen.for_validation(np.random.default_rng(index)).to(self.device)
            for index in range(self.settings.validation_examples)
        ]
        return validate(self.module, batches, self.settings)

    def metadata(self) -> dict[str, str]:
        return self.header.metadata()

    @torch.no_grad()
    def _poses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The encodings to learn, and for each scene whether their unit of length counts."""
        if self.teacher:
            taught = predict_geometry(self.teacher, batch.photos, context=0).poses[-1]
            return taught, torch.ones_like(batch.scaled)
        height, width = batch.photos.shape[3:]
        cameras = batch.world_to_camera, batch.intrinsics
        return encode_cameras(*cameras, height, width, "vggt"), batch.scaled

    def _photometric(self, geometry: Geometry, batch: Batch) -> dict[str, Tensor]:
        references = batch.references if self.settings.injector else None
        inputs = batch.inputs[:, : batch.context]
        sh = predict_colours(self.module, geometry.dense["content"], inputs, references)
        rendered = render_views(geometry, sh, batch, self.settings).flatten(0, 1)
        scenes = torch.arange(len(sh), device=self.device)[:, None]
        truth = batch.photos[scenes, batch.supervised].flatten(0, 1)
        losses = {"mse": F.mse_loss(rendered, truth), "ssim": 1 - ssim(rendered, truth).mean()}
        if self.lpips:
            losses["lpips"] = self.lpips(rendered, truth).mean()
        return losses
