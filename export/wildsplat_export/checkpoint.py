"""Published weights, which modules load and exported graphs refer to without copying them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import cache_root, fetch, locked
from wildsplat_sdk.models.hub import HubFile
from wildsplat_sdk.progress import silent


@dataclass(frozen=True)
class Checkpoint:
    """A safetensors file on the hub."""

    file: str  # its name in a model folder
    sha256: str
    hub: HubFile
    keys: Callable[[str], list[str]]  # the tensors that, joined on axis 0, make a parameter
    unused: tuple[str, ...] = ("embeddings.mask_token",)  # only DINOv2's pretraining needed it

    def path(self) -> Path:
        """The cached file, downloaded if need be."""
        target = cache_root() / "checkpoints" / self.file
        with locked(target.parent):
            fetch(self.hub, self.sha256, target, silent)
        return target

    def load_into(self, module: nn.Module) -> None:
        """Fill every parameter, and use every tensor."""
        tensors = load_file(self.path())
        keys = {name: self.keys(name) for name in module.state_dict()}
        wanted = {key for parts in keys.values() for key in parts}
        check_names(self.file, wanted, tensors.keys() - self.unused)
        state = {name: torch.cat([tensors[key] for key in parts]) for name, parts in keys.items()}
        module.load_state_dict(state, assign=True)


def check_names(file: str, wanted: Collection[str], present: Collection[str]) -> None:
    """Refuse a file whose tensors are not exactly the wanted ones."""
    missing, unexpected = {*wanted} - {*present}, {*present} - {*wanted}
    if missing or unexpected:
        raise WildSplatError(
            f"{file} is for another network. It lacks {_listed(missing)}, "
            f"and has no place for {_listed(unexpected)}."
        )


def _listed(names: Collection[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{sorted(names)[:most]}{more}"
