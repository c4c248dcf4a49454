import json
import runpy
from functools import cache

import numpy as np
import pytest
import torch


@pytest.fixture(scope="session")
def stand_in(shared):
    """The tensors of a public model's file, and a function that makes each one's stand-in."""
    fill = runpy.run_path(str(shared / "checkpoints/fill.py"))["fill"]

    @cache
    def tensors(name):
        listed = json.loads((shared / f"checkpoints/{name}.keys.json").read_text())["tensors"]
        return listed, lambda key: torch.from_numpy(fill(key, listed[key]["shape"]))

    return tensors


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        yield


@pytest.fixture(scope="session")
def goldens(shared):
    """Upstream's arrays for a model, by case and field, and the stride of the sampled channels."""

    @cache
    def read(name):
        cases = {}
        with np.load(shared / f"checkpoints/{name}.golden.npz") as file:
            for key in file:
                case, _, field = key.partition("/")
                if field:
                    cases.setdefault(case, {})[field] = torch.from_numpy(file[key])
            return cases, int(file["channel_stride"])

    return read


@pytest.fixture(scope="session")
def error():
    def largest_relative(actual, expected):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        return float((actual - expected).abs().max() / expected.abs().max())

    return largest_relative
