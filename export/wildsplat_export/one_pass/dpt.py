"""The dense head (Ranftl et al., 2021): four token maps to channels at every pixel."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.rope import frequencies


def conv3(inputs: int, outputs: int, *, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=bias)


class ResidualUnit(nn.Module):
    def __init__(self, width: int, relu_skip: bool) -> None:
        super().__init__()
        self.relu_skip = relu_skip
        self.conv1, self.conv2 = conv3(width, width), conv3(width, width)

    def forward(self, x: Tensor) -> Tensor:
        positive = x.relu()
        return self.conv2(self.conv1(positive).relu()) + (positive if self.relu_skip else x)


class Fusion(nn.Module):
    def __init__(self, width: int, relu_skip: bool, *, coarsest: bool) -> None:
        super().__init__()
        if not coarsest:
            self.lateral = ResidualUnit(width, relu_skip)
        self.refine = ResidualUnit(width, relu_skip)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, level: Tensor, coarser: Tensor | None, size: Sequence[int]) -> Tensor:
        merged = level if coarser is None else coarser + self.lateral(level)
        # A 1x1 convolution commutes with the resize, and costs a quarter before it.
        return _resize(self.out_conv(self.refine(merged)), size)


class Dpt(nn.Module):
    """`image_branch` maps RGB in 0..1 to `config.dpt_width // 2` channels at the same size."""

    def __init__(
        self,
        config: OnePassConfig,
        outputs: int,
        *,
        inputs: int | None = None,
        hidden: int = 32,
        norm: bool = True,
        image_branch: nn.Module | None = None,
    ) -> None:
        super().__init__()
        inputs, width, stages = inputs or 2 * config.width, config.dpt_width, config.dpt_stages
        self.norm = nn.LayerNorm(inputs) if norm else nn.Identity()
        self.projects = nn.ModuleList(nn.Linear(inputs, stage) for stage in stages)
        self.resize_layers = nn.ModuleList(
            [
                nn.ConvTranspose2d(stages[0], stages[0], 4, 4),
                nn.ConvTranspose2d(stages[1], stages[1], 2, 2),
                nn.Identity(),
                conv3(stages[3], stages[3], stride=2),
            ]
        )
        self.levels = nn.ModuleList(conv3(stage, width, bias=False) for stage in stages)
        self.fusions = nn.ModuleList(
            Fusion(width, not config.is_da3, coarsest=level == 3) for level in range(4)
        )
        self.output_conv1 = conv3(width, width // 2)
        self.image_branch = image_branch
        self.output_conv2 = nn.Sequential(
            conv3(width // 2, hidden), nn.ReLU(), nn.Conv2d(hidden, outputs, 1)
        )

    def forward(self, taps: Sequence[Tensor], images: Tensor) -> Tensor:
        """Maps [V, rows, columns, inputs] and their images [V, 3, H, W], to [V, outputs, H, W]."""
        size = images.shape[2:]
        levels = []
        for tap, project, resize, level in zip(
            taps, self.projects, self.resize_layers, self.levels, strict=True
        ):
            projected = project(self.norm(tap)).permute(0, 3, 1, 2)
            levels.append(level(resize(_add_uv(projected, size))))
        sizes = [[2 * side for side in levels[0].shape[2:]], *(x.shape[2:] for x in levels[:3])]
        fused = None
        for index in (3, 2, 1, 0):
            fused = self.fusions[index](levels[index], fused, sizes[index])
        features = _resize(self.output_conv1(fused), size)
        if self.image_branch:
            features = features + self.image_branch(images)
        return self.output_conv2(_add_uv(features, size))


def _resize(x: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(x, size=tuple(size), mode="bilinear", align_corners=True)


def _add_uv(x: Tensor, image_size: Sequence[int]) -> Tensor:
    """Add sinusoids of each cell's place in the image, measured in image diagonals."""
    channels, rows, columns = x.shape[1:]
    height, width = (torch.full((), side, device=x.device).float() for side in image_size)
    diagonal = (height * height + width * width).sqrt()

    def waves(cells: int, extent: Tensor) -> Tensor:
        places = ((2 * torch.arange(cells, device=x.device) + 1.0) / cells - 1) * extent / diagonal
        angles = frequencies(channels // 4, x.device)[:, None] * places
        return (0.1 * torch.cat([angles.sin(), angles.cos()])).to(x.dtype)

    across, down = waves(columns, width)[:, None], waves(rows, height)[:, :, None]
    return x + torch.cat(torch.broadcast_tensors(across, down))
