"""A run's weights and checkpoint, as safetensors files that are replaced whole."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from wildsplat_export.training.config import Config
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
# Other keys, such as `steps`, may change when a run resumes.
_IDENTITY = ("recipe", "init", "seed", "settings")


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    with replacing(path) as scratch:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        try:
            save_file(plain, scratch, metadata or None)
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise WildSplatError(
            f"Cannot read {path}: {error}. Give a file that `wildsplat train` wrote."
        ) from error


def load_weights(module: nn.Module, tensors: dict[str, Tensor], source: Path) -> None:
    """Every tensor must have a place. Parameters that the file lacks stay as they are."""
    places = module.state_dict()
    for name, tensor in tensors.items():
        if name not in places or places[name].shape != tensor.shape:
            raise WildSplatError(
                f"{source} is for another network: this one has no place for {name} "
                f"{list(tensor.shape)}. Give weights that were trained with the same model."
            )
    module.load_state_dict(tensors, strict=False)


def save_checkpoint(
    config: Config, module: nn.Module, optimiser: torch.optim.Optimizer, step: int
) -> None:
    tensors = {f"module.{name}": tensor for name, tensor in module.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in state.items()}
    run = json.dumps({"step": step, "config": _identity(config)})
    write_tensors(config.output / CHECKPOINT, tensors, {"run": run})


def resume(config: Config, module: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load the output folder's checkpoint, or else `init`, and return the steps already done."""
    path = config.output / CHECKPOINT
    if not path.exists():
        if config.init:
            load_weights(module, read_tensors(config.init)[0], config.init)
        return 0
    tensors, metadata = read_tensors(path)
    run = json.loads(metadata.get("run", '{"config": {}}'))
    changed = [key for key, value in _identity(config).items() if run["config"].get(key) != value]
    if changed:
        raise WildSplatError(
            f"{path} is from a run with other {' and '.join(changed)}. Choose another `output`; "
            f"to start from that run's weights, set `init` to its {WEIGHTS}."
        )
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        owner, _, name = key.partition(".")
        if owner == "module":
            weights[name] = tensor
        else:
            index, _, name = name.partition(".")
            moments[int(index)][name] = tensor
    load_weights(module, weights, path)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(moments)})
    return int(run["step"])


def _identity(config: Config) -> dict[str, Any]:
    values = json.loads(json.dumps(asdict(config), default=str))
    return {key: values[key] for key in _IDENTITY}
