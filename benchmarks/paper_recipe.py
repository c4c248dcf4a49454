"""Trained weights of the paper's model, beside an untrained one, on a config's validation data.

python benchmarks/paper_recipe.py CONFIG WEIGHTS... [--set KEY=VALUE]
"""

import argparse
import json
from pathlib import Path

import torch

from wildsplat_export.paper.recipe import PaperRecipe
from wildsplat_export.paper.settings import Settings
from wildsplat_export.paper.weights import load_trained
from wildsplat_export.training.config import load_config
from wildsplat_export.training.tables import from_table


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("weights", nargs="*", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()

    config = load_config(options.config, options.set)
    torch.manual_seed(config.seed)
    recipe = PaperRecipe(from_table(Settings, config.settings), torch.device("cpu"))
    for path in (None, *options.weights):
        if path:
            recipe.module = load_trained(path)[0]
        figures = {name: round(value, 3) for name, value in recipe.validate().figures.items()}
        print(json.dumps({"weights": str(path or "untrained"), **figures}), flush=True)


if __name__ == "__main__":
    main()
