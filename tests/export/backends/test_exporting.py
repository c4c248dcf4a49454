"""`export_model` and `wildsplat export`: precisions, the folder, and first use."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from wildsplat_export import onnx_export
from wildsplat_export.exporting import export_model
from wildsplat_export.precision import errors
from wildsplat_export.precision.samples import calls_on
from wildsplat_export.sources import SOURCES
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.models import open_model
from wildsplat_sdk.models.opening import SHIPPED


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def weight_types(graph):
    return {
        name: value.const_value.dtype.name
        for name, value in ir.load(graph).graph.initializers.items()
    }


@pytest.mark.parametrize(
    ("precision", "stored", "low", "high"),
    [
        ("fp32", "FLOAT", 0, 1e-5),
        ("fp16", "FLOAT16", 2e-5, 1e-3),
        ("bf16", "BFLOAT16", 2e-4, 5e-3),
        ("fp8", "FLOAT8E4M3FN", 1e-3, 2e-2),
        ("int8", "INT8", 1e-3, 1e-2),
    ],
)
def test_each_precision_is_really_used_and_its_error_is_reported(
    toy, photos, tmp_path, precision, stored, low, high, capfd
):
    manifest = export_model(toy, tmp_path, precision=precision, photos=photos)
    assert capfd.readouterr() == ("", "")
    reported = manifest["engines"]["geometry"]["errors"]["depth"]
    assert manifest["precision"] == precision and low <= reported <= high
    onnx.checker.check_model(tmp_path / "geometry.onnx", full_check=True)

    types = weight_types(tmp_path / "geometry.onnx")
    assert stored in {kind for name, kind in types.items() if name.startswith("block.mlp.fc1.w")}
    for name in ("embed.weight", "block.norm2.weight", "camera_head.weight", "head.2.weight"):
        assert types[name] == "FLOAT"

    if precision == "bf16":
        with pytest.raises(WildSplatError, match="cannot run on a CPU"):
            open_model(tmp_path)
        return
    (spec,) = toy.own
    (inputs,) = calls_on(spec, photos, 140 * 98)
    actual = open_model(tmp_path).engine("geometry").run({"images": inputs["images"].numpy()})
    assert errors.output_errors(actual, spec.run(spec.module(), inputs))["depth"] <= high


def test_layers_get_their_bits_back_until_depth_is_within_its_aim(
    toy, photos, tmp_path, monkeypatch
):
    def export():
        return export_model(toy, tmp_path, precision="int8", photos=photos)["engines"]["geometry"]

    full = export()
    assert full["layers_in_8_bits"] == [5, 5]
    aim = 0.9 * full["errors"]["depth"]
    monkeypatch.setitem(errors._BOUNDS, "depth", errors.Bounds(aim, 1))
    careful = export()
    assert careful["layers_in_8_bits"][0] < 5 and careful["errors"]["depth"] <= aim


def test_a_result_that_overflows_is_refused_and_the_old_folder_stays(toy, photos, tmp_path):
    def loud():
        module = toy.own[0].module()
        module.block.mlp.fc1.weight.data *= 1e6
        module.block.ls2.gamma.data /= 1e6
        return module

    folder = tmp_path / "model"
    export_model(toy, folder)
    before, overflowing = contents(folder), replace(toy, own=[replace(toy.own[0], module=loud)])
    with pytest.raises(WildSplatError, match=r"In fp16, 'depth' .* Choose a higher precision"):
        export_model(overflowing, folder, precision="fp16", photos=photos)
    assert contents(folder) == before and list(tmp_path.iterdir()) == [folder]
    assert export_model(overflowing, folder, precision="bf16", photos=photos)["precision"] == "bf16"


def test_large_weights_go_beside_the_graph_and_the_folder_can_move(
    toy, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_export, "LARGEST_INSIDE", 0)
    for name in ("first", "second"):
        export_model(toy, tmp_path / name, precision="int8", photos=photos)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert (moved / "geometry.weights").stat().st_size > 5 * (
        moved / "geometry.onnx"
    ).stat().st_size
    model = open_model(moved, precision="int8")
    assert (model.name, model.licence, model.one_pass.area) == ("toy", "CC0-1.0", 112 * 84)


def test_compact_reuses_shipped_graphs_and_calibrates_on_real_weights(photos, tmp_path, capsys):
    for index, rgb in enumerate(photos[:2]):
        Image.fromarray(rgb).save(tmp_path / f"{index}.png")
    folder = tmp_path / "model"
    arguments = ["-o", str(folder), "--precision", "int8", "--photos", str(tmp_path), "-q"]
    assert main(["export", "compact", *arguments]) == 0
    report = capsys.readouterr().out
    assert "compact, licence: Apache-2.0" in report and "error against FP32: tokens" in report
    encoder = json.loads((folder / "manifest.json").read_text())["engines"]["encoder"]
    assert 0.01 < encoder["errors"]["tokens"] <= 0.12 and encoder["errors"]["classes"] < 0.05
    for name in ("fill.onnx", "lift.onnx", "merge.onnx"):
        assert (folder / name).read_bytes() == (SHIPPED["compact"] / name).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["da3-smal"], "no model 'da3-smal'. Give one of: compact, da3-small"),
        (["compact", "--weights", "other.safetensors"], "holds no voxel decoder"),
        (["da3-small", "--weights", "absent"], "Cannot read absent"),
        (["da3-small", "--weights", "other.safetensors"], "is for another network"),
        (["wildsplat-tiny"], "has no published weights"),
        (["compact", "--photos", "absent"], "absent"),
        (["compact", "--max-views", "4"], "Add --tensorrt"),
        (["compact", "-o", "."], "holds other.safetensors, which is no part of a model"),
        (["compact", "-o", "other.safetensors"], "is a file"),
        (["."], "can only be given plans"),
    ],
)
def test_slips_are_named_and_write_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    assert main(["export", "-q", "-o", "model", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["other.safetensors"]


def test_first_use_exports_once_for_all_callers_and_mends_damage(toy, tmp_path, monkeypatch):
    exports = []
    monkeypatch.setenv("WILDSPLAT_CACHE", str(tmp_path))
    monkeypatch.setitem(SOURCES, "toy", lambda *arguments: exports.append(arguments) or toy)
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(open_model, ["toy"] * 3))
    images = np.zeros((5, 3, 28, 14), np.float32)
    assert models[2].engine("geometry").run({"images": images})["depth"].shape == (5, 2, 1)
    assert len(exports) == 1

    (graph,) = tmp_path.glob("toy-fp32-*/geometry.onnx")
    graph.write_bytes(b"")
    assert open_model("toy").name == "toy" and len(exports) == 2
    for content in (b"one", b"two", b"two"):
        (tmp_path / "weights").write_bytes(content)
        open_model("toy", weights=tmp_path / "weights")
    assert len(exports) == 4

    monkeypatch.chdir(tmp_path)
    export_model(replace(toy, licence="MIT"), "toy")
    assert open_model("toy").licence == "MIT"
    assert open_model("toy", backend="torch").licence == "CC0-1.0"
