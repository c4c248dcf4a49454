"""The paper's two branches. Geometry never sees the reference."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.dinov2 import Dinov2, Normalise
from wildsplat_export.injector import Injector
from wildsplat_export.one_pass.dpt import Dpt, conv3
from wildsplat_export.one_pass.gaussian_heads import pixel_rays, to_world
from wildsplat_export.one_pass.harmonics import damped_harmonics
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.paper.config import PaperConfig

SH_DC = 0.28209479177387814
_FIRST_SCALE = 0.6  # of a pixel's footprint
_SCALE_RANGE = 2.5  # the largest change from that, as a logarithm
_FIRST_OPACITY_LOGIT = 1.5


def _pixel_head(config: PaperConfig, outputs: int, inputs: int | None = None) -> Dpt:
    """A DPT head that also sees the pixels, as AnySplat's does, and that starts at zero."""
    branch = nn.Sequential(Normalise(), conv3(3, config.backbone.dpt_width // 2), nn.ReLU())
    head = Dpt(
        config.backbone, outputs, inputs=inputs, hidden=config.head_width, image_branch=branch
    )
    for parameter in head.output_conv2[-1].parameters():
        nn.init.zeros_(parameter)
    return head


class GeometryBranch(OnePass):
    """VGGT, with a head for the Gaussians' shapes, and its own layers as content features."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config.backbone)
        tapped = 2 * config.backbone.width
        self.attribute_head = _pixel_head(config, 9)
        self.content = nn.Sequential(nn.LayerNorm(tapped), nn.Linear(tapped, config.injector.width))

    def dense(
        self, images: Tensor, world_to_camera: Tensor, intrinsics: Tensor, *taps: Tensor
    ) -> dict[str, Tensor]:
        outputs = super().dense(images, world_to_camera, intrinsics, *taps)
        content = self.content(torch.stack(taps, dim=1))
        raw = self.attribute_head(taps, images).float().permute(0, 2, 3, 1)
        with torch.autocast(images.device.type, enabled=False):
            scale, turn, opacity, merge = raw.split([3, 4, 1, 1], dim=-1)
            depth = outputs["depth"][..., None]
            points = pixel_rays(intrinsics, *images.shape[2:]) * depth
            # Scales in footprints suit any resolution, and any unit of length.
            footprint = depth / intrinsics[:, None, None, 0, :1]
            growth = (_SCALE_RANGE * (scale / _SCALE_RANGE).tanh()).exp()
            return outputs | {
                "means": to_world(points, world_to_camera),
                "quats": F.normalize(torch.cat([1 + turn[..., :1], turn[..., 1:]], -1), dim=-1),
                "scales": _FIRST_SCALE * footprint * growth,
                "opacities": (opacity[..., 0] + _FIRST_OPACITY_LOGIT).sigmoid(),
                "merge_logits": merge[..., 0],
                "content": content,
            }


class AppearanceBranch(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.encoder = Dinov2(config.reference)
        self.injector = Injector(config.injector)
        coefficients = 3 * (config.sh_degree + 1) ** 2
        self.colour_head = _pixel_head(config, 3 + coefficients, config.injector.width)

    def forward(self, content: Tensor, images: Tensor, reference: Tensor | None) -> Tensor:
        """Harmonics [V, H, W, K, 3], from `content` [V, taps, h, w, C] and `images` [V, 3, H, W].

        `reference` holds the encoder's tokens for each view. None skips the injector.
        """
        if reference is not None:
            views, taps = content.shape[:2]
            for_each_tap = reference[:, None].expand(views, taps, -1, -1).flatten(0, 1)
            tokens = self.injector(content.flatten(2, 3).flatten(0, 1), for_each_tap)
            content = tokens.reshape(content.shape)
        raw = self.colour_head(content.unbind(1), images).float().permute(0, 2, 3, 1)
        # The head corrects each pixel's own colour, so detail need not pass through it.
        own = (images.permute(0, 2, 3, 1) * (1 + raw[..., :3]) - 0.5) / SH_DC
        sh = damped_harmonics(raw[..., 3:]).mT
        return torch.cat([sh[..., :1, :] + own[..., None, :], sh[..., 1:, :]], dim=-2)


class WildSplat(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config = config
        self.geometry = GeometryBranch(config)
        self.appearance = AppearanceBranch(config)
