"""The TOML file that describes a run."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wildsplat_export.training.tables import from_table, require
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike


@dataclass(frozen=True)
class Config:
    recipe: str
    output: Path
    steps: int
    init: Path | None = None  # an earlier run's weights.safetensors
    seed: int = 0
    warmup_steps: int = 0
    final_rate: float = 0.05  # where the cosine ends, as a share of the peak
    betas: tuple[float, float] = (0.9, 0.95)
    weight_decay: float = 0.0  # decoupled, and on matrices only
    clip_norm: float = 1.0
    precision: Literal["fp32", "bf16"] = "fp32"
    device: Literal["cpu", "cuda"] = "cpu"
    workers: int = 0  # processes that prepare batches ahead
    log_every: int = 20
    validate_every: int = 500
    checkpoint_every: int = 500
    settings: dict[str, Any] = field(default_factory=dict)  # the recipe's own

    def __post_init__(self) -> None:
        for key in ("steps", "clip_norm", "log_every", "validate_every", "checkpoint_every"):
            require(getattr(self, key) > 0, key, "above 0")
        for key in ("seed", "warmup_steps", "final_rate", "weight_decay", "workers"):
            require(getattr(self, key) >= 0, key, "0 or more")
        require(all(0 <= beta < 1 for beta in self.betas), "betas", "from 0 to under 1")

    def rate(self, step: int) -> float:
        """The share of each peak learning rate at a step: a linear rise, then half a cosine."""
        if step < self.warmup_steps:
            return (step + 1) / self.warmup_steps
        done = (step - self.warmup_steps) / max(1, self.steps - self.warmup_steps)
        return self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * done)) / 2


def load_config(path: PathLike, overrides: Sequence[str] = ()) -> Config:
    """Each override is a line of TOML, such as `settings.batch = 4`."""
    try:
        table = tomllib.loads(as_path(path).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise WildSplatError(f"Cannot read the config {path}: {error}. Give TOML.") from error
    for line in overrides:
        try:
            _merge(table, tomllib.loads(line))
        except ValueError as error:
            raise WildSplatError(
                f"The override {line!r} is not TOML. Write it as steps=10, or 'output=\"runs/a\"'."
            ) from error
    return from_table(Config, table)


def _merge(table: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            _merge(table[key], value)
        else:
            table[key] = value
