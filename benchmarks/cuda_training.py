"""Time training steps and the LoRA fallback's steps on a GPU, with random weights.

It needs gsplat, and no download; gpu.py runs it.
"""

import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
import torch

from wildsplat_export.adaptation.cameras import Cameras
from wildsplat_export.adaptation.fitting import Fit, Tuning
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.poses import decode_cameras
from wildsplat_export.one_pass.published import published
from wildsplat_export.paper.recipe import PaperRecipe
from wildsplat_export.paper.settings import Settings
from wildsplat_export.training.config import load_config
from wildsplat_export.training.loop import Stepper
from wildsplat_export.training.processes import Process
from wildsplat_export.training.tables import from_table
from wildsplat_sdk import Adaptation

CONFIGS, GPU = Path(__file__).parents[1] / "export/configs", torch.device("cuda", 0)
STEPS = 8


def now() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def report(name: str, marks: Sequence[float], **more: object) -> None:
    """The first two steps warm up."""
    seconds = round(median(np.diff(marks)[2:]), 3)
    peak = round(torch.cuda.max_memory_allocated() / 1e9, 1)
    print(json.dumps({"step": name, "seconds": seconds, "peak_gpu_gb": peak, **more}), flush=True)
    torch.cuda.reset_peak_memory_stats()


def time_training(name: str, context: int, cache: str) -> None:
    """On one generated batch, with no teacher and no LPIPS, whose weights need a download."""
    config = load_config(CONFIGS / f"{name}.toml", ['device="cuda"', "settings.loss.lpips=0"])
    place = {"kind": "generated", "seeds": [5, 6], "lights": 2, "context": [context] * 2}
    table = config.settings | {"data": [place], "validation": place, "cache": cache}
    table.pop("teacher", None)
    torch.manual_seed(0)
    recipe = PaperRecipe(from_table(Settings, table), GPU)
    recipe.module.to(GPU).train()
    stepper, batch = (
        Stepper(recipe, config, Process(GPU)),
        recipe.batch(0, np.random.default_rng(0)),
    )
    marks, losses = [now()], []
    for step in range(STEPS):
        losses.append(round(stepper.step(step, batch)["loss"], 3))
        marks.append(now())
    report(f"{name}, {context} context views", marks, losses=losses)


def time_the_fallback() -> None:
    network = load_network(published("da3-small").config).requires_grad_(False).to(GPU)
    images = torch.rand(4, 3, 378, 504, device=GPU)
    given = Cameras(*decode_cameras(0.5 + torch.rand(4, 9, device=GPU), 378, 504, "da3"))
    fit, marks = Fit(network, images, given, torch.arange(4, device=GPU), Tuning()), []
    fitted = fit.run(Adaptation(steps=STEPS), None, lambda *_: marks.append(now()))
    errors = [round(found.error, 2) for found in (fit.unadapted, fitted)]
    report("fallback, da3-small, 4 views of 504x378", marks, degrees=errors)


def main() -> None:
    torch.manual_seed(0)
    time_the_fallback()
    with tempfile.TemporaryDirectory() as cache:
        time_training("tiny-2-appearance", 3, cache)
        time_training("wildsplat-2", 4, cache)


if __name__ == "__main__":
    main()
