"""The published weights that training starts from, and the weights that it writes."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from wildsplat_export.checkpoint import Checkpoint, check_names
from wildsplat_export.dinov2 import transformers_keys
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.paper.config import MODELS
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.training.state import read_tensors
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.models.hub import HubFile

DINOV2_BASE = Checkpoint(
    file="dinov2-base.safetensors",
    sha256="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    hub=HubFile(
        repository="facebook/dinov2-base",
        revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        path="model.safetensors",
        size=346_345_912,
    ),
    keys=transformers_keys,
)
_HEADER_KEY = "wildsplat"


@dataclass(frozen=True)
class Header:
    """What a weights file says of itself."""

    model: str
    premodulation: bool
    licence: str

    def metadata(self) -> dict[str, str]:
        return {_HEADER_KEY: json.dumps(asdict(self))}

    def untrained(self) -> WildSplat:
        config = MODELS[self.model]
        injector = replace(config.injector, premodulation=self.premodulation)
        return WildSplat(replace(config, injector=injector))


def load_published(model: WildSplat, vggt: Path) -> None:
    """VGGT's trunk, camera head and depth head, and at the paper's size DINOv2-base."""
    published = load_network(model.config.backbone, vggt).state_dict()
    model.geometry.load_state_dict(published, strict=False, assign=True)
    if model.config.reference == MODELS["wildsplat"].reference:
        DINOV2_BASE.load_into(model.appearance.encoder)


def load_trained(path: PathLike) -> tuple[WildSplat, Header]:
    """The model in a run's weights.safetensors, ready for inference."""
    tensors, metadata = read_tensors(as_path(path))
    try:
        header = Header(**json.loads(metadata[_HEADER_KEY]))
        with torch.device("meta"):
            model = header.untrained()
    except (KeyError, TypeError, ValueError) as error:
        raise WildSplatError(
            f"{path} holds none of {', '.join(MODELS)}. Give the weights.safetensors that "
            '`wildsplat train` wrote with recipe = "wildsplat".'
        ) from error
    shapes = (
        [f"{name} {list(tensor.shape)}" for name, tensor in state.items()]
        for state in (model.state_dict(), tensors)
    )
    check_names(str(path), *shapes)
    model.load_state_dict(tensors, assign=True)
    return model.eval(), header
