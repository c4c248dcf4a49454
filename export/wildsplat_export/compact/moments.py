"""Colour statistics, the transforms between them, and the `describe` engine.

Colours are described by 6 moments: the mean of R, G and B, then the mean of their squares. A
transform is a gain for each channel, then a bias for each.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wildsplat_export.dinov2 import PATCH

LAYERS = 3  # sky, ground, structure


def ratio_of(source: Tensor, target: Tensor) -> Tensor:
    return (target[:, :3] + 0.05) / (source[:, :3] + 0.05)


def variance_of(moments: Tensor) -> Tensor:
    return (moments[:, 3:] - moments[:, :3] * moments[:, :3]).mean(1, keepdim=True).clamp(min=0)


def spread_of(moments: Tensor) -> Tensor:
    return (variance_of(moments) + 0.02**2).sqrt()


def transform_between(
    source: Tensor, target: Tensor, contrast: Tensor | float = 1.0, least: Tensor | float = 0.0
) -> Tensor:
    """The transform that gives `source` the mean and spread of `target`. Moments lie on axis 1.

    The spread is scaled by `contrast`, but keeps the share `least` of its ratio to the mean.
    """

    ratio = ratio_of(source, target)
    exposure = ratio.mean(1, keepdim=True)
    stretch = (spread_of(target) / spread_of(source)).max(least * exposure).clamp(0.15, 2.5)
    gain = contrast * (ratio / exposure).sqrt() * stretch
    return torch.cat([gain, target[:, :3] - gain * source[:, :3]], 1)


def moments_of(image: Tensor) -> Tensor:
    return torch.cat([image, image * image], 1)


class Describe(nn.Module):
    def forward(self, image: Tensor, layers: Tensor) -> Tensor:
        """Each patch's coverage and moments in each layer, [3, 7, H/14, W/14].

        `image` is [3, H, W], and `layers` [3, H, W] gives each pixel's membership.
        """
        member = layers[:, None]
        sums = functional.avg_pool2d(
            torch.cat([member, member * moments_of(image[None])], 1), PATCH
        )
        return torch.cat([sums[:, :1], sums[:, 1:] / (sums[:, :1] + 1e-6)], 1)
