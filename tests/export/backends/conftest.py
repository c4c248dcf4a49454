from dataclasses import dataclass

import pytest
import torch
from torch import nn

from wildsplat_export.dinov2 import PATCH, Block, Dinov2Config
from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.precision import engine
from wildsplat_export.sources import Source


class Toy(nn.Module):
    """Each kind of layer that a one-pass model has, and an activation outlier."""

    def __init__(self):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.embed = nn.Conv2d(3, 64, PATCH, PATCH)
            self.block = Block(Dinov2Config(width=64, heads=2))
            self.camera_head = nn.Linear(64, 64)
            self.head = nn.Sequential(
                nn.Conv2d(64, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1)
            )
        self.block.norm2.weight.data[0] = 100
        self.block.mlp.fc1.weight.data[:, 0] /= 100

    def forward(self, images):
        patches = self.embed(4 * images - 2)
        tokens = self.block(patches.flatten(2).mT)
        depth = self.head(tokens.mT.reshape(patches.shape))[:, 0].exp()
        return depth, self.camera_head(tokens.mean(1))


@dataclass(frozen=True)
class Alone(Source):
    """A model without compact's engines."""

    borrowed = ()


@pytest.fixture(scope="session")
def alone():
    return lambda spec, one_pass: Alone("toy", "CC0-1.0", [spec], one_pass)


@pytest.fixture(scope="session")
def toy(alone):
    side = {"min": PATCH, "max": 40 * PATCH, "step": PATCH}
    spec = GraphSpec(
        name="geometry",
        module=Toy,
        example=lambda i: {"images": torch.rand(2 + i, 3, (3 + i) * PATCH, (4 + 2 * i) * PATCH)},
        dynamic={
            "images": {0: Axis("views", 128), 2: Axis("height", **side), 3: Axis("width", **side)}
        },
        outputs=("depth", "pose"),
        exact=("camera_head",),
    )
    return alone(spec, {"area": 112 * 84, "bytes_per_pixel": 10})


@pytest.fixture(scope="session")
def photos(place):
    return [shot.rgb for shot in place.tourist_photos(4, size=224)]


@pytest.fixture(scope="session")
def traces():
    return {}


@pytest.fixture(autouse=True)
def trace_each_graph_once(traces, monkeypatch):
    """Tracing is most of an export's time, and does not depend on the precision."""
    trace = engine.trace

    def remembered(spec, module, loops):
        key = spec.module, bool(spec.external), loops or not spec.rewrite
        if key not in traces:
            traces[key] = trace(spec, module, loops=loops)
        return traces[key]

    monkeypatch.setattr(engine, "trace", remembered)
