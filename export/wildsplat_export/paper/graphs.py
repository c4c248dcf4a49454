"""The engines of a trained model: `geometry`, `reference` and `colours`."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from wildsplat_export.dinov2 import PATCH
from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.one_pass.graph import IMAGE_AXES, network_graph, one_pass_values
from wildsplat_export.one_pass.network import output_names
from wildsplat_export.paper.network import AppearanceBranch, GeometryBranch, WildSplat
from wildsplat_export.paper.weights import load_trained
from wildsplat_sdk.errors import WildSplatError

_SHAPES = ("means", "quats", "scales", "opacities", "merge_logits", "content")
_HEIGHT, _WIDTH = IMAGE_AXES[2], IMAGE_AXES[3]
_ROWS, _COLUMNS = (Axis(name, max=_HEIGHT.max // PATCH) for name in ("rows", "columns"))
_GRIDS = [(3, 4), (5, 2), (2, 9)]


class Geometry(nn.Module):
    def __init__(self, network: GeometryBranch) -> None:
        super().__init__()
        self.network = network
        self.outputs = (*output_names(network.config), *_SHAPES)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network.by_view(images[None])
        return tuple(outputs[name] for name in self.outputs)


class Reference(nn.Module):
    def __init__(self, branch: AppearanceBranch) -> None:
        super().__init__()
        self.encoder = branch.encoder

    def forward(self, image: Tensor) -> Tensor:
        return self.encoder(image)[0]


class Colours(nn.Module):
    def __init__(self, branch: AppearanceBranch) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, content: Tensor, image: Tensor, reference: Tensor) -> Tensor:
        return self.branch(content[None], image[None], reference[None])[0]


def paper_graphs(name: str, weights: Path | None) -> tuple[list[GraphSpec], dict[str, int], str]:
    """The engines, the manifest's `one_pass` entry, and the licence."""
    if weights is None:
        raise WildSplatError(
            f"{name} has no published weights. Train it with `wildsplat train`, and give "
            "that run's weights.safetensors."
        )
    model, header = load_trained(weights)
    if header.model != name:
        raise WildSplatError(f"{weights} holds {header.model}, not {name}. Export it by that name.")
    values = one_pass_values(model.config.backbone)
    # Each view keeps twelve numbers a pixel for its Gaussians, and its content features.
    values["bytes_per_pixel"] += 4 * (12 + 4 * model.config.injector.width // PATCH**2)
    return _graphs(model), values, header.licence


def _graphs(model: WildSplat) -> list[GraphSpec]:
    config, geometry = model.config, Geometry(model.geometry)

    def image(variant: int) -> Tensor:
        return torch.rand(3, *(PATCH * cells for cells in _GRIDS[variant]))

    def colour_inputs(variant: int) -> dict[str, Tensor]:
        return {
            "content": torch.randn(4, *_GRIDS[variant], config.injector.width),
            "image": image(variant),
            "reference": torch.randn(7 + variant, config.reference.width),
        }

    backbone = network_graph(config.backbone, lambda: model.geometry)
    return [
        replace(backbone, module=lambda: geometry, outputs=geometry.outputs),
        GraphSpec(
            name="reference",
            module=lambda: Reference(model.appearance),
            example=lambda variant: {"image": image(variant)[None]},
            dynamic={"image": {2: _HEIGHT, 3: _WIDTH}},
            outputs=("tokens",),
        ),
        GraphSpec(
            name="colours",
            module=lambda: Colours(model.appearance),
            example=colour_inputs,
            dynamic={
                "content": {1: _ROWS, 2: _COLUMNS},
                "image": {1: _HEIGHT, 2: _WIDTH},
                "reference": {0: Axis("tokens", min=2, max=1 + _ROWS.max * _COLUMNS.max)},
            },
            outputs=("sh",),
        ),
    ]
