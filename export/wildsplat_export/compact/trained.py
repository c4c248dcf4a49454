"""The weights that `wildsplat train` gave compact's networks. docs/model-card.md describes them."""

from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file
from torch import nn

Network = TypeVar("Network", bound=nn.Module)


def trained(kind: type[Network]) -> Network:
    network = kind()
    file = Path(__file__).with_name("weights") / f"{kind.__name__.lower()}.safetensors"
    network.load_state_dict(load_file(file))
    return network.eval()
