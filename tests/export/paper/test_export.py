"""From a run's weights, through `wildsplat export`, to a restyled scene."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from wildsplat_export.evaluation.poses import pair_errors
from wildsplat_export.paper.config import MODELS
from wildsplat_export.paper.graphs import paper_graphs
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.paper.weights import Header, load_trained
from wildsplat_export.training.config import load_config
from wildsplat_export.training.loop import train
from wildsplat_sdk import Camera, Reconstructor, WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.models import open_model


@pytest.fixture(scope="module")
def weights(config_file, tmp_path_factory):
    """Of a shallower network, which traces faster, and with no layer left at zero."""
    tiny, output = MODELS["wildsplat-tiny"], tmp_path_factory.mktemp("run")
    backbone = replace(tiny.backbone, encoder_depth=1, depth=2, taps=(0, 1, 1, 1))
    shallow = replace(tiny, backbone=backbone, injector=replace(tiny.injector, depth=1))
    with patch.dict(MODELS, {"wildsplat-tiny": shallow}):
        torch.manual_seed(0)
        model = WildSplat(shallow)
        for parameter in model.appearance.parameters():
            if not parameter.any():
                torch.nn.init.normal_(parameter, std=0.3)
        save_file(model.state_dict(), output / "init")
        lines = [f"output = '{output}'", f"init = '{output / 'init'}'", "settings.licence = 'MIT'"]
        train(load_config(config_file, lines), until=1)
        yield output / "weights.safetensors"


@pytest.fixture(scope="module")
def folder(weights):
    folder = weights.with_name("model")
    assert main(["export", "wildsplat-tiny", "--weights", str(weights), "-o", str(folder)]) == 0
    return folder


def test_engines_match_pytorch_at_untraced_sizes(weights, folder):
    model = open_model(folder)
    assert model.licence == "MIT"
    for spec in paper_graphs("wildsplat-tiny", weights)[0]:
        inputs = spec.inputs(1)
        actual = model.engine(spec.name).run({name: x.numpy() for name, x in inputs.items()})
        for name, expected in spec.run(spec.module(), inputs).items():
            np.testing.assert_allclose(actual[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)


def test_reconstructor_gives_the_networks_cameras_and_colours(weights, folder, place):
    cameras = [
        Camera.looking_at((0, -8, 0), position=(x, -2, -60), focal=70, width=70, height=56)
        for x in (-4, 0, 4)
    ]
    photos = [place.photograph(camera).rgb for camera in cameras]
    reconstructor, model = Reconstructor(folder), load_trained(weights)[0]
    scene = reconstructor.reconstruct(photos, quality="fast")
    images = torch.from_numpy(np.array(photos)).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        outputs = {name: x[0] for name, x in model.geometry(images[None]).items()}
    found = np.array([camera.world_to_camera for camera in scene.cameras])
    assert pair_errors(found, outputs["world_to_camera"].double().numpy())[0].max() < 0.01

    night = place.photograph(cameras[0], "night").rgb
    restyled = reconstructor.restyle(scene, night)
    assert np.array_equal(restyled.gaussians.means, scene.gaussians.means)
    with torch.no_grad():
        tokens = model.appearance.encoder(torch.from_numpy(night).permute(2, 0, 1)[None] / 255)
        sh = model.appearance(outputs["content"], images, tokens.expand(3, -1, -1))
    # The head's Gaussians come first, and each has the base colour of one of its pixels.
    first = torch.from_numpy(restyled.gaussians.sh[:200, 0].copy())
    nearest = (first[:, None] - sh[..., 0, :].flatten(0, 2)).norm(dim=-1).amin(1)
    assert nearest.max() < 1e-4
    assert np.abs(restyled.gaussians.sh[:200] - scene.gaussians.sh[:200]).max() > 1e-3


def test_refuses_what_is_not_its_trained_weights(weights, tmp_path):
    header = Header("wildsplat-tiny", True, "MIT").metadata()
    save_file({"x": torch.ones(1)}, tmp_path / "cut.safetensors", header)
    for name, path, message in [
        ("wildsplat-tiny", None, "no published weights"),
        ("wildsplat", weights, "holds wildsplat-tiny"),
        ("wildsplat-tiny", weights.with_name("checkpoint.safetensors"), "Give the weights"),
        ("wildsplat-tiny", tmp_path / "cut.safetensors", "for another network"),
    ]:
        with pytest.raises(WildSplatError, match=message):
            paper_graphs(name, path)
