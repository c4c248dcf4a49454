"""The training loop."""

import time
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from wildsplat_export.training import state
from wildsplat_export.training.config import Config
from wildsplat_export.training.journal import Journal, Report
from wildsplat_export.training.processes import Process, joined
from wildsplat_export.training.recipe import Recipe, Validation, recipe_named
from wildsplat_export.training.tables import from_table
from wildsplat_sdk.errors import WildSplatError

MOST_SKIPPED_STEPS = 10  # in a row, for gradients that are not finite


def train(config: Config, *, until: int | None = None, report: Report | None = None) -> Recipe:
    """Train, or resume from the checkpoint in `config.output`, up to step `until` or the end."""
    if until is not None and until < 1:
        raise WildSplatError(f"The step to stop at must be 1 or more, not {until}.")
    kind = recipe_named(config.recipe)
    settings: Any = from_table(kind.Settings, config.settings, "settings.")
    with joined(config.device) as process, ExitStack() as cleanup:
        torch.manual_seed(config.seed)
        recipe = kind(settings, process.device)
        recipe.module.to(process.device).train()
        stepper = Stepper(recipe, config, process)
        start = state.resume(config, recipe.module, stepper.optimiser)
        end = config.steps if until is None else min(until, config.steps)
        journal = None
        if process.rank == 0:
            journal = cleanup.enter_context(closing(Journal(config.output, start, report)))
            if start == 0:
                journal.write_validation(0, _validate(recipe))
        batches = DataLoader(
            _Batches(recipe, config.seed, process.rank),
            batch_size=None,
            sampler=range(start, end),
            num_workers=config.workers,
            collate_fn=_unchanged,
        )
        clock = time.perf_counter()
        for done, batch in enumerate(batches, start + 1):
            if isinstance(batch, WildSplatError):
                raise batch
            figures = stepper.step(done - 1, batch)
            if journal is None:
                continue
            journal.add(figures | {"seconds": time.perf_counter() - clock})
            if done % config.log_every == 0 or done == end:
                journal.write_means(done)
            if done % config.checkpoint_every == 0 or done == end:
                weights = config.output / state.WEIGHTS
                state.write_tensors(weights, recipe.published(), recipe.metadata())
                state.save_checkpoint(config, recipe.module, stepper.optimiser, done)
            if done % config.validate_every == 0 or done == end:
                journal.write_validation(done, _validate(recipe))
            clock = time.perf_counter()
    return recipe


def seeded(seed: int, step: int, rank: int, stream: int) -> np.random.Generator:
    """Every random number follows from the step, so a checkpoint needs no generator's state."""
    random = np.random.default_rng([seed, step, rank, stream])
    torch.manual_seed(int(random.integers(2**63)))
    return random


def _unchanged(batch: Any) -> Any:
    return batch


def _validate(recipe: Recipe) -> Validation:
    recipe.module.eval()
    with torch.no_grad():
        validation = recipe.validate()
    recipe.module.train()
    return validation


class _Batches(Dataset[Any]):
    def __init__(self, recipe: Recipe, seed: int, rank: int) -> None:
        self.recipe, self.seed, self.rank = recipe, seed, rank

    def __getitem__(self, step: int) -> Any:
        try:
            return self.recipe.batch(step, seeded(self.seed, step, self.rank, stream=0))
        except WildSplatError as error:  # raised in a worker, its message would gain a traceback
            return error


class _Objective(nn.Module):
    """DistributedDataParallel must see the whole forward pass as one call."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.module = recipe.module
        self.losses = recipe.losses

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.losses(batch)


class Stepper:
    def __init__(self, recipe: Recipe, config: Config, process: Process) -> None:
        self.config, self.process = config, process
        groups = recipe.parameter_groups()
        self.parameters = [parameter for group in groups for parameter in group.parameters]
        recipe.module.requires_grad_(False)
        for parameter in self.parameters:
            parameter.requires_grad_(True)
        self.optimiser = torch.optim.AdamW(
            [
                {
                    "params": [p for p in group.parameters if (p.ndim > 1) == matrices],
                    "peak": group.learning_rate,
                    "weight_decay": config.weight_decay * matrices,
                }
                for group in groups
                for matrices in (True, False)
            ],
            betas=config.betas,
            fused=True,
        )
        self.objective: nn.Module = _Objective(recipe)
        if process.count > 1:
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)
        self.skipped = 0

    def step(self, step: int, batch: Any) -> dict[str, float]:
        config = self.config
        seeded(config.seed, step, self.process.rank, stream=1)
        with torch.autocast(config.device, torch.bfloat16, enabled=config.precision == "bf16"):
            losses = self.objective(batch)
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        self.optimiser.zero_grad()
        total.backward()
        norm = nn.utils.clip_grad_norm_(self.parameters, config.clip_norm, foreach=True)
        if not norm.isfinite():
            self.skipped += 1
            if self.skipped == MOST_SKIPPED_STEPS:
                raise WildSplatError(
                    f"The gradients were not finite for {self.skipped} steps up to step "
                    f"{step + 1}. Lower the learning rates, or check the data."
                )
            return {"skipped": 1}
        self.skipped = 0
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * config.rate(step)
        self.optimiser.step()
        figures = {f"loss/{name}": loss.item() for name, loss in losses.items()}
        return figures | {"loss": total.item(), "gradient_norm": norm.item(), "skipped": 0}
