"""Images to cameras, depth and Gaussians in one forward pass."""

import torch
from torch import Tensor, nn

from wildsplat_export.dinov2 import PATCH
from wildsplat_export.one_pass.camera_heads import (
    CameraEncoder,
    IterativeCameraHead,
    MlpCameraHead,
)
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.dpt import Dpt
from wildsplat_export.one_pass.gaussian_heads import PointGaussians, RayGaussians
from wildsplat_export.one_pass.poses import decode_cameras
from wildsplat_export.one_pass.trunk import Trunk, TrunkState
from wildsplat_export.one_pass.view_loop import each_view
from wildsplat_sdk.errors import WildSplatError


def output_names(config: OnePassConfig) -> tuple[str, ...]:
    gaussians = _gaussian_head(config).outputs if config.gaussians else ()
    return ("depth", "confidence", "world_to_camera", "intrinsics", *gaussians)


def _gaussian_head(config: OnePassConfig) -> type[RayGaussians | PointGaussians]:
    return RayGaussians if config.is_da3 else PointGaussians


class OnePass(nn.Module):
    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.config = config
        self.trunk = Trunk(config)
        self.camera_encoder = CameraEncoder(config) if config.is_da3 else None
        self.camera_head = (MlpCameraHead if config.is_da3 else IterativeCameraHead)(config)
        self.depth_head = Dpt(config, 2)
        self.gaussian_head = _gaussian_head(config)(config) if config.gaussians else None

    def forward(
        self, images: Tensor, cameras: tuple[Tensor, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """RGB in 0..1, [B, S, 3, H, W], to the `geometry` engine's outputs, each [B, S, ...]."""
        outputs = self.by_view(images, cameras)
        return {name: tensor.unflatten(0, images.shape[:2]) for name, tensor in outputs.items()}

    def by_view(
        self, images: Tensor, cameras: tuple[Tensor, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """As `forward`, with outputs [B * S, ...]. In a graph, reshaping them would copy them."""
        state = self.trunk.advance(self.start(images, cameras))
        per_view = (images, *self.cameras(state), *self.trunk.taps(state))
        images, world_to_camera, intrinsics, *taps = (tensor.flatten(0, 1) for tensor in per_view)
        dense = each_view(self.dense, images, world_to_camera, intrinsics, *taps)
        return dense | {"world_to_camera": world_to_camera, "intrinsics": intrinsics}

    def start(self, images: Tensor, cameras: tuple[Tensor, Tensor] | None = None) -> TrunkState:
        """`cameras` holds known `world_to_camera` [B, S, 4, 4] and `intrinsics` [B, S, 3, 3].

        A scene in which either is all zeros has none.
        """
        if cameras is None:
            return self.trunk.start(images)
        if self.camera_encoder is None:
            raise WildSplatError("Only DA3 models take cameras. Leave them out.")
        world_to_camera, intrinsics = cameras
        with _float32(images):
            # The clamp keeps a scene without cameras finite.
            tokens = self.camera_encoder(
                world_to_camera, intrinsics.clamp(min=1), *images.shape[3:]
            )
        known = world_to_camera[:, 0, 3, 3] * intrinsics[:, 0, 2, 2] > 0
        return self.trunk.start(images, (tokens, known))

    def cameras(self, state: TrunkState) -> tuple[Tensor, Tensor]:
        """`world_to_camera` and `intrinsics`, from a finished trunk."""
        with _float32(state.tokens):
            pose = self.camera_head(state.camera_feature.float())[-1]
            return decode_cameras(
                pose, state.rows * PATCH, state.columns * PATCH, self.config.family
            )

    def dense(
        self, images: Tensor, world_to_camera: Tensor, intrinsics: Tensor, *taps: Tensor
    ) -> dict[str, Tensor]:
        """The per-pixel outputs. Every tensor starts with [V], and each view stands alone."""
        depth, confidence = self.depth_head(taps, images).float().exp().unbind(1)
        outputs = {"depth": depth, "confidence": 1 + confidence}
        if self.gaussian_head:
            raw = self.gaussian_head.dpt(taps, images).float().permute(0, 2, 3, 1)
            with _float32(images):
                outputs |= self.gaussian_head.activate(raw, depth, world_to_camera, intrinsics)
        return outputs


def _float32(like: Tensor) -> torch.autocast:
    return torch.autocast(like.device.type, enabled=False)
