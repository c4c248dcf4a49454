"""The `geometry` engine of a one-pass model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from wildsplat_export.dinov2 import PATCH
from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.network import OnePass, output_names
from wildsplat_export.one_pass.published import published

VIEWS = Axis("views", max=128)
IMAGE_AXES = {
    0: VIEWS,
    2: Axis("height", min=2 * PATCH, max=148 * PATCH, step=PATCH),
    3: Axis("width", min=2 * PATCH, max=148 * PATCH, step=PATCH),
}


class Geometry(nn.Module):
    def __init__(self, network: OnePass) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(images[None])
        return tuple(outputs[name][0] for name in output_names(self.network.config))


def geometry_graph(model: str | OnePassConfig, weights: str | Path | None = None) -> GraphSpec:
    """The arguments are those of `load_network`."""
    return network_graph(_config(model), partial(load_network, model, weights))


def network_graph(config: OnePassConfig, network: Callable[[], OnePass]) -> GraphSpec:
    return GraphSpec(
        name="geometry",
        module=lambda: Geometry(network()),
        example=example_images,
        dynamic={"images": IMAGE_AXES},
        outputs=output_names(config),
    )


def one_pass_values(model: str | OnePassConfig) -> dict[str, int]:
    """The manifest's `one_pass` entry."""
    config = _config(model)
    trunk = 4 * 24 * config.width // PATCH**2
    return {"area": config.area, "bytes_per_pixel": trunk + 64 + 800 * config.gaussians}


def example_images(variant: int) -> dict[str, Tensor]:
    views, rows, columns = [(3, 4, 5), (5, 7, 2), (1, 2, 40)][variant]
    return {"images": torch.rand(views, 3, rows * PATCH, columns * PATCH)}


def _config(model: str | OnePassConfig) -> OnePassConfig:
    return published(model).config if isinstance(model, str) else model
