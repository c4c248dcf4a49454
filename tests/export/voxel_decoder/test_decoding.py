"""From a decoder's weights to scenes. Tracing its graphs is slow, so those tests are `large`."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from wildsplat_export.backends.plans import Builder
from wildsplat_export.backends.torch_engine import load_engine
from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.training.recording import Recorder
from wildsplat_export.evaluation.likeness import psnr
from wildsplat_export.exporting import export_model
from wildsplat_export.sources import find_source
from wildsplat_export.voxel_decoder.graphs import decoder_graphs
from wildsplat_export.voxel_decoder.network import VoxelDecoder
from wildsplat_sdk import Scene, WildSplatError, _core
from wildsplat_sdk.cli import main
from wildsplat_sdk.models import Model, open_model
from wildsplat_sdk.progress import silent

ENGINES = ("voxel_tokens", "voxel_unet", "voxel_heads")


@pytest.fixture(scope="module")
def folder(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    arguments = ["--decoder", str(weights), "--precision", "int8", "-o", str(folder), "-q"]
    assert main(["export", "compact", *arguments]) == 0
    return folder


@pytest.fixture(scope="module")
def recorder(reconstructor, weights):
    model = on_torch(reconstructor.model, find_source("compact", weights, silent).decoder)
    return Recorder(model, [], {"draft": lambda _: {}})


@pytest.fixture(scope="module")
def reconstruct(recorder, line):
    def run(unit=1, **options):
        poses = [s.camera.world_to_camera[:3] * [1, 1, 1, unit] for s in line[::2]]
        cameras = [replace(line[0].camera, world_to_camera=pose) for pose in poses]
        photos = [s.rgb for s in line[::2]]
        return recorder.reconstructor.reconstruct(
            photos, cameras=cameras, quality="fast", **options
        )

    return run


@pytest.fixture(scope="module")
def decoded(reconstruct):
    return reconstruct()


@pytest.fixture(scope="module")
def draft(recorder, decoded):
    return recorder.calls["draft"][0]


def likeness(image, other):
    return float(psnr(*(torch.tensor(x).permute(2, 0, 1)[None] for x in (image, other))))


def on_torch(model, specs):
    engines = {spec.name: load_engine(spec, torch.device("cpu"), "fp32") for spec in specs}
    return Model(name="compact", licence="Apache-2.0", engines=model.engines | engines)


def test_a_model_with_a_decoder_uses_it(decoded, draft, line):
    assert len(decoded) < 0.45 * (len(draft["surfaces"]) + len(draft["backdrop"]))
    frame = decoded.render(line[1].camera)
    assert frame.alpha.min() > 0.9
    assert likeness(frame.rgb, line[1].rgb / np.float32(255)) > 22


def test_the_unit_of_length_does_not_matter(reconstruct, decoded, line):
    unit = 137.5
    scaled, camera = reconstruct(unit), line[1].camera
    assert len(scaled) == pytest.approx(len(decoded), rel=2e-3)
    frame = scaled.render(
        replace(camera, world_to_camera=camera.world_to_camera[:3] * [1, 1, 1, unit])
    )
    expected = decoded.render(camera)
    assert likeness(frame.rgb, expected.rgb) > 45
    assert np.median(np.abs(frame.depth / unit / expected.depth - 1)) < 1e-4


def test_it_keeps_to_the_budget(reconstruct, line):
    small = reconstruct(max_gaussians=4000)
    assert 2500 < len(small) <= 4000
    assert likeness(small.render(line[1].camera).rgb, line[1].rgb / np.float32(255)) > 17


def test_a_saved_scene_restyles(recorder, decoded, place, line, tmp_path):
    decoded.save(tmp_path / "scene.wildsplat")
    dusk = place.photograph(line[1].camera, "dusk").rgb
    styled = recorder.reconstructor.restyle(Scene.load(tmp_path / "scene.wildsplat"), dusk)
    np.testing.assert_array_equal(styled.gaussians.means, decoded.gaussians.means)
    before, after = (likeness(s.render(line[1].camera).rgb, dusk / 255) for s in (decoded, styled))
    assert after > before + 5


@pytest.mark.large
def test_an_exported_folder_decodes_as_torch_does_on_other_threads(recorder, folder, draft):
    expected, *_ = _core.decode_draft(recorder.reconstructor.model, draft, 1)
    actual, *_ = _core.decode_draft(open_model(folder), draft, 2)
    for name in ("means", "quats", "scales", "opacities", "sh"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), 1e-4, 1e-4)


@pytest.mark.parametrize("splits", [1, 4])
def test_each_voxel_is_split(recorder, draft, splits):
    model = on_torch(recorder.reconstructor.model, decoder_graphs(VoxelDecoder(5, splits)))
    _, _, voxels, owners = _core.decode_draft(model, draft, 1)
    assert 0.98 < len(voxels) / (len(draft["surfaces"]) / 25) <= 1
    counts = np.bincount(owners, minlength=len(voxels))
    assert (counts.min(), np.median(counts), counts.max()) == (1, splits, splits)


def test_untrained_heads_change_nothing():
    spec = decoder_graphs(VoxelDecoder(2, 2))[2]
    inputs = spec.inputs(1) | {"sh": torch.rand(21, 3)}
    for name, output in spec.run(spec.module(), inputs).items():
        torch.testing.assert_close(output, inputs[name.removeprefix("new_")])


@pytest.mark.large
def test_tensorrt_builds_it(folder, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    builder = Builder(capabilities=(89,), optimisation=0)
    engines = json.loads((folder / "manifest.json").read_text())["engines"]
    for name in ENGINES:
        assert builder._build_engine(folder, tmp_path / name, engines[name], [89])
        assert (tmp_path / f"{name}.plan").read_bytes()[1:4] == b"trt"


def test_other_weights_and_damaged_drafts_are_refused(recorder, draft, tmp_path):
    save_file(Finish().state_dict(), tmp_path / "finish.safetensors")
    with pytest.raises(WildSplatError, match="holds no voxel decoder"):
        export_model("compact", tmp_path / "model", decoder=tmp_path / "finish.safetensors")
    model = recorder.reconstructor.model
    for damage in ({"surfaces": draft["surfaces"][:, 1:]}, {"cameras": draft["cameras"][:1]}):
        with pytest.raises(WildSplatError, match="draft is damaged"):
            _core.decode_draft(model, draft | damage, 1)
    with pytest.raises(WildSplatError, match="no valid voxel size and splits"):
        _core.decode_draft(on_torch(model, decoder_graphs(VoxelDecoder(0.5, 2))), draft, 1)
