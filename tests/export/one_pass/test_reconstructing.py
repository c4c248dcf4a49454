"""Each family's outputs go through the pipeline. The weights are random, so only form counts."""

import numpy as np
import pytest
import torch

from wildsplat_export.backends.torch_engine import load_engine
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import geometry_graph
from wildsplat_sdk import Reconstructor
from wildsplat_sdk.models import Model, OnePass


@pytest.mark.parametrize(
    ("family", "gaussians", "bands"), [("vggt", False, 1), ("da3", True, 9), ("anysplat", True, 25)]
)
def test_a_network_gives_a_restylable_scene(reconstructor, shots, family, gaussians, bands):
    config = small_config(family, gaussians=gaussians)
    geometry = load_engine(geometry_graph(config), torch.device("cpu"), "fp32")
    engines = reconstructor.model.engines | {"geometry": geometry}
    one_pass = OnePass(98 * 70, 0, takes_cameras=config.is_da3)
    network = Reconstructor(Model(name=family, licence="none", engines=engines, one_pass=one_pass))
    cameras = [shot.camera for shot in shots[:2]] if config.is_da3 else None
    scene = network.reconstruct([s.rgb for s in shots[:2]], cameras=cameras, reference=shots[2].rgb)
    assert scene.gaussians.sh.shape[1] == bands
    assert (scene.gaussians.sh[:, 1:].any((1, 2)).sum() > 1000) == gaussians
    assert all(np.isfinite(array).all() for array in vars(scene.gaussians).values())
    assert [(c.height, c.width) for c in scene.cameras] == [s.depth.shape for s in shots[:2]]
    assert scene.render(scene.cameras[0]).alpha.min() > 0.9
