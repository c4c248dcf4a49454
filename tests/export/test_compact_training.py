"""Each of compact's recipes, from collecting its examples to weights that the network loads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.training.photo_sets import Sources, real_set
from wildsplat_export.training.config import load_config
from wildsplat_export.training.loop import train
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.synthetic import generate_place

CONFIGS = Path(__file__).parents[2] / "export" / "configs"


def trained(name, folder, steps, **settings):
    """The shipped config, on a little data."""
    config = load_config(CONFIGS / f"compact-{name}.toml")
    settings = {"rate": config.settings["rate"]} | settings
    config = replace(config, output=folder / name, steps=steps, warmup_steps=2, settings=settings)
    recipe = train(config)
    type(recipe.module)().load_state_dict(load_file(config.output / "weights.safetensors"))
    return recipe


def loss_change(recipe, batch):
    """From the untrained network to the trained one."""
    after = sum(recipe.losses(batch).values())
    recipe.module = type(recipe.module)()
    return float((after - sum(recipe.losses(batch).values())).detach())


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    cache = tmp_path_factory.mktemp("reconstructions")
    return {"cache": str(cache), "real": 0, "towns": 2, "rooms": 0, "size": 256}


def test_guess_learns_the_depth_of_unconfirmed_tokens(tmp_path):
    recipe = trained("guess", tmp_path, 25, cache=str(tmp_path / "cache"), towns=1, rooms=1)
    assert loss_change(recipe, recipe.views) < -0.1


def test_finish_learns_through_the_rasteriser(tmp_path, collection):
    recipe = trained("finish", tmp_path, 20, collection=collection)
    windows = [w for seed in range(4) for w in recipe.batch(0, np.random.default_rng(seed))]
    assert loss_change(recipe, windows) < -0.01


def test_appearance_learns_from_every_kind_of_pair(tmp_path, collection):
    for seed, name in enumerate(("photos", "first", "second")):
        place = generate_place(seed)
        (tmp_path / name).mkdir()
        for light in ("noon", "dusk", "sunset"):
            shot = place.photograph(place.cameras(1, size=160)[0], light)
            Image.fromarray(shot.rgb).save(tmp_path / name / f"{light}.png")
    save_file(Finish().state_dict(), tmp_path / "finish.safetensors")
    recipe = trained(
        "appearance",
        tmp_path,
        25,
        collection=collection,
        finish=str(tmp_path / "finish.safetensors"),
        cache=str(tmp_path / "cache"),
        stacks=[str(tmp_path / "first"), str(tmp_path / "second")],
        photos=str(tmp_path / "photos"),
        photo_count=3,
    )
    samples = [s for seed in range(6) for s in recipe.batch(0, np.random.default_rng(seed))]
    assert loss_change(recipe, samples) < -0.01


def test_an_evaluation_scene_cannot_be_trained_on(shared):
    with pytest.raises(WildSplatError, match="evaluation scene"):
        real_set(0, Sources(scenes=(shared / "scenes" / "fountain",)), targets=1)
