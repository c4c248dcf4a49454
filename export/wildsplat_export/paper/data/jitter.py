"""Colour jitter, with its own amounts for each picture."""

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.paper.settings import Jitter

_LUMA = np.array([0.299, 0.587, 0.114])
_ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / 3**0.5  # a cross product


def jittered(images: Tensor, most: Jitter, random: np.random.Generator) -> Tensor:
    """RGB in 0..1, [N, 3, H, W]. The four changes are one affine map, so they take one pass."""
    brightness, contrast, saturation, hue = (
        random.uniform(-limit, limit, (len(images), 1, 1))
        for limit in (most.brightness, most.contrast, most.saturation, most.hue)
    )
    angle = 2 * np.pi * hue
    turn = np.eye(3) + np.sin(angle) * _ABOUT_GREY + (1 - np.cos(angle)) * _ABOUT_GREY @ _ABOUT_GREY
    vivid = (1 + saturation) * np.eye(3) - saturation * _LUMA
    matrix = (1 + brightness) * (1 + contrast) * turn @ vivid
    grey = (images.mean((2, 3)).numpy() @ _LUMA)[:, None, None]
    offset = -(1 + brightness) * contrast * grey
    shift, mix = (torch.from_numpy(part).float() for part in (offset, matrix))
    return torch.baddbmm(shift, mix, images.flatten(2)).clamp_(0, 1).view(images.shape)
