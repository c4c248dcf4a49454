"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from wildsplat_sdk.errors import WildSplatError

# By name, as "module:class", so that a run imports only its own.
RECIPES: dict[str, str] = {
    "wildsplat": "wildsplat_export.paper.recipe:PaperRecipe",
    "compact-guess": "wildsplat_export.compact.training.guess_recipe:GuessRecipe",
    "compact-finish": "wildsplat_export.compact.training.finish_recipe:FinishRecipe",
    "compact-appearance": "wildsplat_export.compact.training.appearance_recipe:AppearanceRecipe",
    "compact-voxels": "wildsplat_export.voxel_decoder.recipe:VoxelRecipe",
}


@dataclass(frozen=True)
class ParameterGroup:
    parameters: list[nn.Parameter]
    learning_rate: float  # at the schedule's peak


@dataclass(frozen=True)
class Validation:
    figures: dict[str, float]
    pictures: dict[str, Tensor] = field(default_factory=dict)  # RGB in 0..1, [3, H, W]


class Recipe(ABC):
    """Subclasses set `module` as they are made; the loop then moves it to `device`."""

    Settings: ClassVar[type]  # a dataclass, filled from the config's [settings] table
    module: nn.Module

    def __init__(self, settings: Any, device: torch.device) -> None:
        self.settings = settings
        self.device = device

    @abstractmethod
    def parameter_groups(self) -> list[ParameterGroup]:
        """What to train. Every other parameter is frozen."""

    @abstractmethod
    def batch(self, step: int, random: np.random.Generator) -> Any:
        """One process's examples, on the CPU. Resuming is exact if they depend on nothing else."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Weighted scalars, whose sum is minimised."""

    @abstractmethod
    def validate(self) -> Validation:
        """Called in evaluation mode and float32, without gradients."""

    def published(self) -> dict[str, Tensor]:
        """The contents of weights.safetensors."""
        return self.module.state_dict()

    def metadata(self) -> dict[str, str]:
        """Text to keep in the header of weights.safetensors."""
        return {}


def recipe_named(name: str) -> type[Recipe]:
    """One of `RECIPES`, or the caller's own as "module:class"."""
    module, _, attribute = RECIPES.get(name, name).partition(":")
    if not (module and attribute):
        raise WildSplatError(
            f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}, "
            "or name your own as module:class."
        )
    try:
        recipe: type[Recipe] = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise WildSplatError(f"Cannot import the recipe {name!r}: {error}.") from error
    return recipe
