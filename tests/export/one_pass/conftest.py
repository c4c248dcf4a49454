import json
import runpy
from functools import cache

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
