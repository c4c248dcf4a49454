"""Model folders and their engines, through the C++ library."""

import gc
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save

from wildsplat_sdk import WildSplatError, _core
from wildsplat_sdk.models import open_model


def inputs(rows=4, **changes):
    x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
    return {"x": x, "ids": np.arange(rows)} | changes


def test_runs_every_element_type_and_prints_nothing(folder, capfd):
    model = open_model(folder.path)
    assert (model.name, model.licence) == ("tiny", "CC0-1.0")
    outputs = model.engine("tiny").run(inputs())
    np.testing.assert_array_equal(outputs["y"], inputs()["x"] * [1, 2, 3])
    for name in ("int64", "int32", "uint8"):
        assert (outputs[name].dtype.name, outputs[name].tolist()) == (name, [0, 1, 2, 3])
    assert capfd.readouterr() == ("", "")


def test_engine_and_outputs_outlive_the_model_and_its_files(folder):
    engine = open_model(folder.path).engine("tiny")
    (folder.path / "weights.bin").write_bytes(b"")
    gc.collect()
    y = engine.run(inputs())["y"]
    del engine
    gc.collect()
    assert y[1].tolist() == [3, 8, 15]


def test_calls_from_many_threads_do_not_mix(folder):
    engine = open_model(folder.path, threads=2).engine("tiny")

    def total(value):
        return engine.run(inputs(x=np.full((4, 3), value, np.float32)))["y"].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(200))) == [24 * value for value in range(200)]


def test_forked_child_can_run_and_free_a_model(folder):
    script = """
import os, signal, sys, numpy as np
from wildsplat_sdk.models import open_model
engine = open_model(sys.argv[1], threads=2).engine("tiny")
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
print(engine.run({"x": np.ones((2, 3), "f"), "ids": np.arange(2)})["y"].sum())
del engine
"""
    assert subprocess.check_output([sys.executable, "-c", script, folder.path]) == b"12.0\n"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (inputs(10), "from 2 to 8 in steps of 2"),
        (inputs(3), "from 2 to 8 in steps of 2"),
        (inputs(0), "from 2 to 8 in steps of 2"),
        (inputs(ids=np.arange(2)), "to be 2 as elsewhere"),
        (inputs(x=np.ones((4, 2), np.float32)), r"shape \[4, 2\], but needs 3 on axis 1"),
        (inputs(x=np.ones(4, np.float32)), "needs 2 axes"),
        (inputs(x=np.ones((4, 3), np.uint8)), "must be float32, not uint8"),
        (inputs(z=np.ones(1, np.float32)), "'z' of the tiny engine is unknown"),
        ({"x": inputs()["x"]}, "'ids' of the tiny engine is missing"),
    ],
)
def test_refuses_inputs_that_the_manifest_does_not_allow(folder, given, message):
    with pytest.raises(WildSplatError, match=message):
        open_model(folder.path).engine("tiny").run(given)


@pytest.mark.parametrize("size", [1, 55, 56, 63, 64, 65, 119, 120, 100_003])
def test_hashes_agree_with_hashlib_at_block_edges(folder, size):
    folder.engine["data"].append(folder.add("extra", np.random.default_rng(size).bytes(size)))
    assert open_model(folder.save()).name == "tiny"


@pytest.mark.parametrize("name", ["tiny.onnx", "weights.bin", "tiny.test"])
def test_names_a_damaged_or_missing_file(folder, name):
    path = folder.path / name
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(WildSplatError, match=f"{name} is damaged"):
        open_model(folder.path)
    path.unlink()
    with pytest.raises(WildSplatError, match=f"Cannot read {name}"):
        open_model(folder.path)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format_version": 2}'])
def test_refuses_a_damaged_manifest(folder, text):
    (folder.path / "manifest.json").write_text(text)
    with pytest.raises(WildSplatError, match="damaged manifest"):
        open_model(folder.path)


def test_refuses_a_newer_format(folder):
    folder.manifest["format_version"] = 3
    with pytest.raises(WildSplatError, match=r"version is 3, .* reads version 2\. Upgrade"):
        open_model(folder.save())


def test_refuses_an_axis_without_a_usable_range(folder):
    folder.engine["axes"]["rows"]["step"] = 0
    with pytest.raises(WildSplatError, match="no valid range for 'rows'"):
        open_model(folder.save())


def test_manifest_cannot_name_a_file_elsewhere(folder):
    for name in ("../tiny/weights.bin", str(folder.path / "weights.bin")):
        folder.engine["data"][0]["file"] = name
        with pytest.raises(WildSplatError, match="only files beside itself"):
            open_model(folder.save())


def test_graph_cannot_read_a_file_that_the_manifest_does_not_list(folder, monkeypatch, capfd):
    monkeypatch.chdir(folder.path)
    folder.engine["data"] = []
    for name in ("weights.bin", "../tiny/weights.bin", str(folder.path / "weights.bin")):
        folder.engine["graph"] = folder.add("tiny.onnx", folder.graph(name))
        with pytest.raises(WildSplatError, match="ONNX Runtime failed"):
            open_model(folder.save())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("factor", [1.01, np.nan])
def test_refuses_an_engine_that_fails_its_self_test(folder, factor):
    folder.stored["output/y"] *= factor
    folder.engine["self_test"] |= folder.add("tiny.test", save(folder.stored))
    with pytest.raises(WildSplatError, match=r"self-test .* failed: 'y' is off by"):
        open_model(folder.save())


@pytest.mark.parametrize("length", [4, 20, -4])
def test_refuses_a_truncated_self_test(folder, length):
    folder.engine["self_test"] |= folder.add("tiny.test", save(folder.stored)[:length])
    with pytest.raises(WildSplatError, match="not a safetensors file"):
        open_model(folder.save())


def test_names_what_it_cannot_find(folder):
    with pytest.raises(WildSplatError, match=r"no model 'compcat'.*one of: compact"):
        open_model("compcat")
    with pytest.raises(WildSplatError, match="no 'geometry' engine"):
        open_model(folder.path).engine("geometry")
    with pytest.raises(WildSplatError, match="Cannot load ONNX Runtime"):
        _core.Model(folder.path, onnxruntime=folder.path / "absent.so")
    with pytest.raises(WildSplatError, match="threads must be"):
        open_model(folder.path, threads=-1)


@pytest.mark.parametrize("size", [3e20, -1, 2.5, json.loads("[" * 40 + "]" * 40)])
def test_refuses_a_size_that_is_no_count(folder, size):
    folder.engine["axes"]["rows"]["max"] = size
    with pytest.raises(WildSplatError, match=r"in place of a count|nested too deeply"):
        open_model(folder.save())
