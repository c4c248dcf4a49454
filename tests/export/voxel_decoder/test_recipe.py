from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from wildsplat_export.compact.training.photo_sets import PhotoSet, Picture
from wildsplat_export.compact.training.reconstructions import Collection
from wildsplat_export.training.config import load_config
from wildsplat_export.training.loop import train
from wildsplat_export.voxel_decoder.network import VoxelDecoder
from wildsplat_export.voxel_decoder.weights import load_decoder
from wildsplat_sdk import WildSplatError

CONFIG = Path(__file__).parents[3] / "export" / "configs" / "compact-voxels.toml"


def test_it_learns_pictures_and_depth(tmp_path, line, monkeypatch):
    # Photographing new places would take most of the test's time.
    first, held_out, second = (Picture(shot.rgb, shot.camera, shot.depth) for shot in line[:3])
    monkeypatch.setattr(Collection, "photos", lambda *_: PhotoSet([first, second], [held_out]))
    config = load_config(CONFIG)
    collection = {"cache": str(tmp_path / "cache"), "real": 0, "towns": 2, "rooms": 0}
    changes = {"collection": collection, "voxel_size": 3, "splits": 1, "solid_depth": 1}
    settings = config.settings | changes
    recipe = train(replace(config, output=tmp_path, steps=10, warmup_steps=2, settings=settings))

    windows = [w for seed in range(3) for w in recipe.batch(0, np.random.default_rng(seed))]
    recipe.module = load_decoder(tmp_path / "weights.safetensors")
    assert recipe.module.tokens.grid.tolist() == [3, 1]
    after = recipe.losses(windows)
    after["depth"].backward()
    assert recipe.module.heads.geometry[-1].weight.grad.any()
    recipe.module = VoxelDecoder(3, 1)
    assert sum(after.values()) < sum(recipe.losses(windows).values()) - 0.01


@pytest.mark.parametrize("setting", ["voxel_size=0.5", "splits=9", "solid_depth=-1", "detail=-1"])
def test_bad_settings_are_named(setting):
    with pytest.raises(WildSplatError, match=f"settings.{setting.partition('=')[0]}"):
        train(load_config(CONFIG, [f"settings.{setting}"]))
