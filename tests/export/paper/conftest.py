from pathlib import Path

import pytest
import torch

from wildsplat_export.paper.recipe import PaperRecipe
from wildsplat_export.paper.settings import Settings
from wildsplat_export.training.config import load_config
from wildsplat_export.training.tables import from_table

CONFIGS = Path(__file__).parents[3] / "export" / "configs"
PLACE = '{ kind = "generated", seeds = [5, 6], lights = 2, views_per_light = 3, context = [2, 2] }'


@pytest.fixture(scope="session")
def configs():
    return CONFIGS


@pytest.fixture(scope="session")
def config_file(tmp_path_factory):
    """The second stage of wildsplat-tiny, on one generated place."""
    folder = tmp_path_factory.mktemp("paper")
    (folder / "run.toml").write_text(
        f"""
        recipe = "wildsplat"
        output = '{folder / "run"}'
        steps = 3
        [settings]
        model = "wildsplat-tiny"
        cache = '{folder / "cache"}'
        size = [70, 56]
        references = 2
        validation_examples = 1
        loss.lpips = 0
        data = [{PLACE}]
        validation = {PLACE}
        """
    )
    return folder / "run.toml"


@pytest.fixture(scope="session")
def recipe_with(config_file):
    def make(*settings):
        config = load_config(config_file, [f"settings.{line}" for line in settings])
        torch.manual_seed(0)
        return PaperRecipe(from_table(Settings, config.settings), torch.device("cpu"))

    return make
