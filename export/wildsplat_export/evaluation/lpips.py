"""LPIPS 0.1 on VGG-16 (Zhang et al., 2018).

lpips.safetensors holds the linear weights of the `lpips` package, under licences/lpips.txt.
That package is not a dependency, because it needs torchvision.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from wildsplat_export.checkpoint import Checkpoint
from wildsplat_export.dinov2 import Normalise
from wildsplat_sdk.models.hub import HubFile

SMALLEST_SIDE = 16
VGG16 = Checkpoint(
    file="vgg16.safetensors",
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    hub=HubFile(
        repository="timm/vgg16.tv_in1k",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        path="model.safetensors",
        size=553_432_986,
    ),
    keys=lambda name: [name],
)
_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # its convolutions


class Lpips(nn.Module):
    """Frozen, but differentiable in the pictures. The first use downloads VGG-16."""

    def __init__(self) -> None:
        super().__init__()
        self.normalise = Normalise()
        with safe_open(VGG16.path(), "pt") as file:
            self.stages = nn.ModuleList(
                nn.Sequential(*(_layer(file, index) for index in stage)) for stage in _STAGES
            )
        linear = load_file(Path(__file__).with_name("lpips.safetensors"))
        self.weights = nn.ParameterList(linear[f"stage{i}"] for i in range(len(_STAGES)))
        self.requires_grad_(False)

    def forward(self, image: Tensor, truth: Tensor) -> Tensor:
        """RGB in 0..1, [B, 3, H, W], to distances [B]."""
        return self.between(self.features(image), self.features(truth))

    def between(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        distances = [
            ((ours - theirs).square().mean((2, 3)) * weights).sum(1)
            for ours, theirs, weights in zip(first, second, self.weights, strict=True)
        ]
        return torch.stack(distances).sum(0)

    def features(self, image: Tensor) -> list[Tensor]:
        x = self.normalise(image).contiguous(memory_format=torch.channels_last)
        features: list[Tensor] = []
        for stage in self.stages:
            x = stage(F.max_pool2d(x, 2) if features else x)
            # The floor keeps the gradient finite where every channel is zero.
            features.append(x.float() * (x.float().square().sum(1, keepdim=True) + 1e-12).rsqrt())
        return features


def _layer(file: safe_open, index: int) -> nn.Module:
    state = {part: file.get_tensor(f"features.{index}.{part}") for part in ("weight", "bias")}
    outputs, inputs = state["weight"].shape[:2]
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, device="meta")
    convolution.load_state_dict(state, assign=True)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))
