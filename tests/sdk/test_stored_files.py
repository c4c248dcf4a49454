"""Files that earlier releases wrote. `scripts/store_samples` adds those of a new version."""

import json
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from wildsplat_sdk import Look, Scene, WildSplatError
from wildsplat_sdk.archive import FORMAT_VERSION
from wildsplat_sdk.camera_files import load_cameras

STORED = Path(__file__).parent / "data/stored"
FOLDERS = sorted(STORED.glob("*"))
each_version = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def test_there_is_a_sample_of_todays_version():
    assert STORED / str(FORMAT_VERSION) in FOLDERS, "Run scripts/store_samples."


@each_version
def test_a_stored_scene_draws_restyles_and_locates(reconstructor, folder):
    scene, look = Scene.load(folder / "scene.wildsplat"), Look.load(folder / "night.look")
    truth = load_cameras(folder / "query.json")["query.jpg"]
    day = scene.render(truth.resized(80, 60)).rgb
    assert abs(255 * day - Image.open(folder / "drawn.png")).max() < 1.5
    night = reconstructor.restyle(scene, look).render(truth.resized(80, 60)).rgb
    assert 0.02 < night.mean() < 0.7 * day.mean()
    found = reconstructor.locate(scene, folder / "query.jpg")
    assert np.linalg.norm(found.position - truth.position) < 0.1 * np.linalg.norm(truth.position)


ODD_VALUES = [None, True, -1, 10**30, 1e308, float("nan"), "text", [], [[]], {}, [1, 2], {"a": 1}]
ODD_ARRAYS = [
    lambda array: array[:0],
    lambda array: array[1:],
    lambda array: array.ravel(),
    lambda array: array[..., :1],
    lambda array: array[None],
    lambda array: array.astype(np.float64),
    lambda array: np.full(array.shape, -7, np.int64),
    lambda array: np.full(array.shape, np.nan, np.float32),
    lambda array: np.full(array.shape, 30_000).astype(array.dtype),
]


def with_odd_value(node, data):
    if isinstance(node, dict | list) and node and data.draw(st.integers(0, 3)):
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        node[key] = with_odd_value(node[key], data)
        return node
    return data.draw(st.sampled_from(ODD_VALUES))


@each_version
@settings(max_examples=60)
@given(name=st.sampled_from(["scene.wildsplat"] * 3 + ["night.look"]), data=st.data())
def test_a_tampered_file_works_or_raises_our_error(reconstructor, tmp_path, folder, name, data):
    with safetensors.safe_open(folder / name, "numpy") as file:
        header, arrays = json.loads(file.metadata()["wildsplat"]), file.get_tensors()
    key = data.draw(st.sampled_from(sorted(arrays)) | st.none())
    if key:
        arrays[key] = data.draw(st.sampled_from(ODD_ARRAYS))(arrays[key]).copy()
    else:
        header = with_odd_value(header, data)
    safetensors.numpy.save_file(arrays, tmp_path / name, {"wildsplat": json.dumps(header)})

    paths = {path.name: path for path in (*folder.iterdir(), tmp_path / name)}
    with warnings.catch_warnings(action="error"), suppress(WildSplatError):
        scene = Scene.load(paths["scene.wildsplat"]).transformed(scale=2)
        if not key or not key.startswith(("landmarks", "views")):
            scene = reconstructor.restyle(scene, Look.load(paths["night.look"]))
            scene.save(tmp_path / "again.wildsplat")
        else:
            reconstructor.locate(scene, paths["query.jpg"])
