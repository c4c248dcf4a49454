"""A recipe that learns y = 2 x0 - x1, with random numbers in both its batches and its losses."""

from dataclasses import dataclass

import torch
from torch import nn

from wildsplat_export.training.recipe import ParameterGroup, Recipe, Validation
from wildsplat_sdk import WildSplatError

TRUTH = torch.tensor([[2.0], [-1.0]])


class Line(Recipe):
    @dataclass(frozen=True)
    class Settings:
        rate: float = 0.1
        poisoned: tuple[int, ...] = ()  # steps whose batch is NaN
        unreadable: int | None = None

    def __init__(self, settings, device):
        super().__init__(settings, device)
        self.module = nn.ModuleDict(
            {name: nn.Linear(2, 1) for name in ("line", "frozen", "unused")}
        )

    def parameter_groups(self):
        trained = [*self.module.line.parameters(), *self.module.unused.parameters()]
        return [ParameterGroup(trained, self.settings.rate)]

    def batch(self, step, random):
        if step == self.settings.unreadable:
            raise WildSplatError("Cannot read the example.")
        x = torch.from_numpy(random.normal(size=(8, 2))).float() + torch.rand(8, 2)
        return x * torch.nan if step in self.settings.poisoned else x

    def losses(self, x):
        self.dtype = self.module.frozen(x).dtype
        x = x + 0.1 * torch.randn_like(x)
        return {"mse": (self.module.line(x) - x @ TRUTH).square().mean()}

    def validate(self):
        error = (self.module.line.weight.T - TRUTH).abs().max().item()
        return Validation({"error": error}, {"grey": torch.full((3, 4, 6), 0.5)})
