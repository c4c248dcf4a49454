import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from wildsplat_export.training.config import Config, load_config
from wildsplat_export.training.loop import train
from wildsplat_sdk import WildSplatError


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return Config("toy_recipe:Line", tmp_path / "run", steps=80, warmup_steps=5, validate_every=40)


def weights(config):
    return (config.output / "weights.safetensors").read_bytes()


def test_learns_and_leaves_curves_and_pictures(config):
    train(config)
    assert json.loads((config.output / "validation.json").read_text())["error"] < 0.02
    events = EventAccumulator(str(config.output)).Reload()
    assert [point.step for point in events.Scalars("loss/mse")] == [20, 40, 60, 80]
    assert [point.step for point in events.Scalars("validation/error")] == [0, 40, 80]
    assert (events.Images("grey")[-1].height, events.Images("grey")[-1].width) == (4, 6)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_resumed_run_writes_the_same_bytes(config, workers):
    train(config)
    stopped = replace(config, output=config.output.with_name("stopped"), workers=workers)
    train(stopped, until=33)
    assert weights(stopped) != weights(config)
    train(stopped)
    assert weights(stopped) == weights(config)


def test_starts_from_given_weights_and_freezes_the_rest(config, tmp_path):
    save_file({"frozen.bias": torch.tensor([7.0])}, tmp_path / "first.safetensors")
    recipe = train(replace(config, init=tmp_path / "first.safetensors", weight_decay=0.1))
    assert load_file(config.output / "weights.safetensors")["frozen.bias"] == 7
    assert not recipe.module.frozen.weight.requires_grad


def test_refuses_weights_of_another_network(config, tmp_path):
    save_file({"line.bias": torch.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(WildSplatError, match=r"no place for line\.bias"):
        train(replace(config, init=tmp_path / "other.safetensors"))


def test_refuses_to_resume_another_run(config):
    train(config, until=1)
    with pytest.raises(WildSplatError, match="other settings"):
        train(replace(config, settings={"rate": 0.2}))


def test_bf16_reaches_the_losses(config):
    assert train(replace(config, precision="bf16"), until=1).dtype == torch.bfloat16


def test_skips_a_bad_step_but_not_many(config):
    recipe = train(replace(config, settings={"poisoned": [3, 4]}))
    assert recipe.validate().figures["error"] < 0.02
    spoilt = replace(config, output=config.output / "b", settings={"poisoned": list(range(20))})
    with pytest.raises(WildSplatError, match="not finite for 10 steps"):
        train(spoilt)


def test_a_workers_error_keeps_its_message(config):
    with pytest.raises(WildSplatError, match=r"^Cannot read the example\.$"):
        train(replace(config, workers=1, settings={"unreadable": 2}))


def test_schedule_rises_then_falls(config):
    rates = [replace(config, steps=105).rate(step) for step in (0, 4, 55, 105)]
    assert rates == pytest.approx([0.2, 1, 0.525, 0.05])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("step = 3", "unknown key, step. Did you mean steps?"),
        ("settings.rat = 3", "unknown key, settings.rat. Did you mean rate?"),
        ("steps = 0", "steps must be above 0"),
        ("steps = true", "steps must be a whole number"),
        ("betas = [0.9]", "betas must be a list of 2"),
        ("clip_norm = nan", "must be finite"),
        ("settings.poisoned = ['a']", r"poisoned\[0\] must be a whole number"),
        ("precision = 'fp8'", "one of 'fp32', 'bf16'"),
        ("recipe = 'nothing'", "no recipe 'nothing'"),
        ("recipe = 'toy_recipe:Circle'", "Cannot import"),
        ("output = runs", "not TOML"),
        ("init = 'absent.safetensors'", "Cannot read absent"),
    ],
)
def test_names_what_is_wrong_with_a_config(config, tmp_path, override, message):
    path = tmp_path / "run.toml"
    path.write_text(f"recipe = '{config.recipe}'\noutput = '{config.output}'\nsteps = 1\n")
    with pytest.raises(WildSplatError, match=message):
        train(load_config(path, [override]))
