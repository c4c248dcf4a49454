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
from wildsplat_export.one_pass.poses import decode_cameras
from wildsplat_export.one_pass.published import published
from wildsplat_export.one_pass.view_loop import scan_views

VIEWS = Axis("views", max=128)
IMAGE_AXES = {
    0: VIEWS,
    2: Axis("height", min=PATCH, max=148 * PATCH, step=PATCH),
    3: Axis("width", min=PATCH, max=148 * PATCH, step=PATCH),
}


class Geometry(nn.Module):
    def __init__(self, network: OnePass) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        images: Tensor,
        given_world_to_camera: Tensor | None = None,
        given_intrinsics: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        cameras = None
        if given_world_to_camera is not None and given_intrinsics is not None:
            # An input that was left out has one row, whatever the number of views.
            views = torch.arange(images.shape[0], device=images.device)
            poses, intrinsics = (
                given.index_select(0, views * (views < given.shape[0]))[None]
                for given in (given_world_to_camera, given_intrinsics)
            )
            cameras = poses, intrinsics
        outputs = self.network.by_view(images[None], cameras)
        return tuple(outputs[name] for name in output_names(self.network.config))


def geometry_graph(model: str | OnePassConfig, weights: str | Path | None = None) -> GraphSpec:
    """The arguments are those of `load_network`."""
    return network_graph(_config(model), partial(load_network, model, weights))


def network_graph(config: OnePassConfig, network: Callable[[], OnePass]) -> GraphSpec:
    sizes = {"given_world_to_camera": 4, "given_intrinsics": 3} if config.is_da3 else {}
    return GraphSpec(
        name="geometry",
        module=lambda: Geometry(network()),
        example=_example_with_cameras if config.is_da3 else example_images,
        dynamic={"images": IMAGE_AXES} | {name: {0: VIEWS} for name in sizes},
        outputs=output_names(config),
        exact=_exact_layers(config),
        defaults={name: torch.zeros(1, size, size) for name, size in sizes.items()},
        rewrite=scan_views,
    )


def one_pass_values(model: str | OnePassConfig) -> dict[str, int]:
    """The manifest's `one_pass` entry."""
    config = _config(model)
    # Rounded up from measured peaks: about 24 floats for each channel of a token, and the outputs.
    # The heads' working memory, for one view at a time, is covered from three or four views on.
    trunk = 4 * 24 * config.width // PATCH**2
    return {"area": config.area, "bytes_per_pixel": trunk + (864 if config.gaussians else 64)}


def example_images(variant: int) -> dict[str, Tensor]:
    views, rows, columns = [(3, 4, 5), (5, 7, 2), (1, 1, 40)][variant]
    return {"images": torch.rand(views, 3, rows * PATCH, columns * PATCH)}


def _exact_layers(config: OnePassConfig) -> tuple[str, ...]:
    """The cameras, the layer whose outputs are exponentiated, and what picks the reference view.

    Rounding would change that choice, and with it the world frame.
    """
    layers = ["camera_encoder", "camera_head", "output_conv2.2"]
    if config.reference.startswith("saddle"):
        before_choice = range(config.encoder_depth - 1)
        layers += ["encoder.patch_embed", *(f"encoder.blocks.{index}" for index in before_choice)]
    return tuple(layers)


def _example_with_cameras(variant: int) -> dict[str, Tensor]:
    images = example_images(variant)["images"]
    views, _, height, width = images.shape
    world_to_camera, intrinsics = decode_cameras(0.5 + torch.rand(views, 9), height, width, "da3")
    return {
        "images": images,
        "given_world_to_camera": world_to_camera,
        "given_intrinsics": intrinsics,
    }


def _config(model: str | OnePassConfig) -> OnePassConfig:
    return published(model).config if isinstance(model, str) else model
