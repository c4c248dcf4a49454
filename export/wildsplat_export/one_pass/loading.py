"""Filling the network from a published file."""

from collections.abc import Callable, Collection
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from wildsplat_export.checkpoint import check_names
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.file_layout import is_discarded, published_name, swap_layout
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.one_pass.published import published
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import cache_root, fetch, locked
from wildsplat_sdk.models.hub import HubFile
from wildsplat_sdk.progress import Progress, silent

WEIGHTS = "model.safetensors"
_PICKLES = (".pt", ".pth", ".ckpt", ".bin")


def load_network(model: str | OnePassConfig, weights: str | Path | None = None) -> OnePass:
    """A public model in float32, from a file or its folder, or else from the hub.

    A configuration without `weights` gives an untrained network, the same each time.
    """
    config = published(model).config if isinstance(model, str) else model
    if weights is None:
        if not isinstance(model, str):
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                return OnePass(config).eval()
        weights = download_weights(model)
    path = as_path(weights) / WEIGHTS if as_path(weights).is_dir() else as_path(weights)
    if path.suffix.lower() in _PICKLES:
        raise WildSplatError(
            f"{path} is named like a pickled checkpoint, which can run code and is never read. "
            f"Give the model's published {WEIGHTS}."
        )
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise WildSplatError(
            f"Cannot read {path} ({error}). Give the model's published {WEIGHTS}."
        ) from error
    return build_network(config, list(tensors), tensors.pop, str(path))


def build_network(
    config: OnePassConfig, names: Collection[str], read: Callable[[str], Tensor], source: str
) -> OnePass:
    """Tensors are read one at a time and become the parameters, so memory holds them once."""
    with torch.device("meta"):
        network = OnePass(config)
    # DA3's nested files hold a da3-giant one level down.
    present = {
        name.replace("model.da3.", "model."): name for name in names if not is_discarded(name)
    }
    empty = network.state_dict()
    wanted = {published_name(parameter, config): parameter for parameter in empty}
    check_names(source, wanted, present)
    state = {}
    for name, parameter in wanted.items():
        tensor, shape = read(present[name]), empty[parameter].shape
        if not tensor.is_floating_point() or _long_axes(tensor.shape) != _long_axes(shape):
            raise WildSplatError(
                f"{source} is for another network. Its {name} is {tensor.dtype} "
                f"{list(tensor.shape)}, where floats of shape {list(shape)} belong."
            )
        state[parameter] = swap_layout(parameter, tensor.float().view(shape), config)
    network.load_state_dict(state, assign=True)
    return network.eval()


def download_weights(name: str, progress: Progress = silent) -> Path:
    """The cached file of a public model, downloaded if need be."""
    model = published(name)
    target = cache_root() / "checkpoints" / f"{name}.safetensors"
    with locked(target.parent):
        if model.sha256:
            source = HubFile(model.repository, "main", WEIGHTS, model.size)
            fetch(source, model.sha256, target, progress)
        elif not target.is_file():
            fetch(*_current_file(model.repository), target, progress)
    return target


def _current_file(repository: str) -> tuple[HubFile, str]:
    """Where no hash is known, the download is at least held to the one that the hub states."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repository, WEIGHTS)
    try:
        found = get_hf_file_metadata(url)
    except Exception as error:  # the hub's HTTP library, and so its errors, vary by version
        raise WildSplatError(
            f"Cannot download {url} ({error}). Fetch it some other way, and give it as the weights."
        ) from error
    return HubFile(repository, found.commit_hash or "main", WEIGHTS, found.size or 0), str(
        found.etag
    )


def _long_axes(shape: torch.Size) -> list[int]:
    """Files differ in their axes of size 1, as between a 1x1 convolution and a linear layer."""
    return [size for size in shape if size != 1]
