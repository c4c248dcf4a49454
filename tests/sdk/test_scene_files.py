import json
import pickle
import runpy
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from wildsplat_sdk import Look, Reconstructor, Scene, WildSplatError


@pytest.fixture(scope="module")
def look(reconstructor, shots):
    return reconstructor.look(shots[1].rgb)


@pytest.fixture(scope="module")
def saved(scene, reconstructor, shots, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "café.wildsplat"
    reconstructor.restyle(scene, shots[2].rgb).save(path)
    return path


def rewritten(source, target, change):
    with safetensors.safe_open(source, "numpy") as file:
        header, arrays = json.loads(file.metadata()["wildsplat"]), file.get_tensors()
    change(header, arrays)
    safetensors.numpy.save_file(arrays, target, {"wildsplat": json.dumps(header)})
    return target


def test_a_saved_scene_restyles_and_locates_as_the_original(
    reconstructor, scene, saved, look, shots
):
    loaded = Scene.load(saved)
    ours, theirs = (reconstructor.restyle(s, look).gaussians for s in (loaded, scene))
    for name, array in vars(theirs).items():
        np.testing.assert_array_equal(getattr(ours, name), array)
    np.testing.assert_array_equal(loaded.cameras[3].intrinsics, scene.cameras[3].intrinsics)
    np.testing.assert_array_equal(loaded.views[3].depth, scene.views[3].depth)
    assert [view.name for view in loaded.views] == [view.name for view in scene.views]
    found = reconstructor.locate(loaded, shots[3].rgb)
    assert np.linalg.norm(found.position - shots[3].camera.position) < 1


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    Scene.load(saved).save(tmp_path / "again.wildsplat")
    assert (tmp_path / "again.wildsplat").read_bytes() == saved.read_bytes()


def test_a_ply_draws_what_the_scene_draws(scene, shots, tmp_path):
    scene.save(tmp_path / "scene.PLY")
    loaded = Scene.load(tmp_path / "scene.PLY")
    assert not loaded.restylable
    difference = loaded.render(shots[0].camera).rgb - scene.render(shots[0].camera).rgb
    assert np.mean(difference**2) < 1e-8


def test_an_outside_renderer_draws_the_ply_as_we_do(scene, shots, shared, tmp_path):
    outside, camera = runpy.run_path(shared / "tools/reference_render.py"), shots[0].camera
    scene.save(tmp_path / "scene.ply")
    theirs = outside["render"](
        outside["read_ply"](tmp_path / "scene.ply"),
        camera.intrinsics,
        camera.world_to_camera,
        camera.width,
        camera.height,
    )
    assert np.mean((scene.render(camera).rgb - theirs) ** 2) < 1e-4  # 40 dB


def test_a_saved_blend_restyles_alike(reconstructor, scene, look, shots, tmp_path):
    blend = Look.blend([look, reconstructor.look(shots[4].rgb)], [1, 2])
    blend.save(tmp_path / "mix.look")
    ours, theirs = (
        reconstructor.restyle(scene, x) for x in (Look.load(tmp_path / "mix.look"), blend)
    )
    np.testing.assert_array_equal(ours.gaussians.sh, theirs.gaussians.sh)


def test_unreadable_files_are_named_with_the_cause(saved, look, tmp_path):
    look.save(tmp_path / "look.wildsplat")
    (tmp_path / "cut.wildsplat").write_bytes(saved.read_bytes()[:100_000])
    rewritten(saved, tmp_path / "new.wildsplat", lambda header, _: header.update(format_version=3))
    rewritten(saved, tmp_path / "part.wildsplat", lambda _, arrays: arrays.pop("content/cells"))
    for name, message in [
        ("missing.wildsplat", "No such file"),
        ("look.wildsplat", "holds a look"),
        ("cut.wildsplat", "damaged"),
        ("new.wildsplat", "Upgrade"),
        ("part.wildsplat", "damaged"),
        ("scene.obj", r"Use \.ply or .* or \.wildsplat"),
    ]:
        with pytest.raises(WildSplatError, match=f"{name}.*{message}"):
            Scene.load(tmp_path / name)


@pytest.mark.parametrize("name", ["sources", "cells", "sheets"])
def test_indices_out_of_range_are_refused(reconstructor, saved, look, tmp_path, name):
    path = rewritten(
        saved, tmp_path / "bad.wildsplat", lambda _, a: a[f"content/{name}"].fill(9999)
    )
    with pytest.raises(WildSplatError, match="damaged"):
        reconstructor.restyle(Scene.load(path), look)


def test_scenes_cross_to_other_processes_by_pickle(reconstructor, scene, saved, look):
    for original in (scene, Scene.load(saved)):
        copy = pickle.loads(pickle.dumps(original))
        ours, theirs = (reconstructor.restyle(s, look).gaussians.sh for s in (copy, original))
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header.update(weights=[-3]),
        lambda _, arrays: arrays["0/colours"].fill(np.nan),
        lambda _, arrays: arrays.update({"0/tokens": arrays["0/tokens"][:5]}),
    ],
)
def test_a_damaged_look_is_refused_as_it_loads(look, tmp_path, change):
    look.save(tmp_path / "good.look")
    with pytest.raises(WildSplatError, match=r"bad\.look.*damaged"):
        Look.load(rewritten(tmp_path / "good.look", tmp_path / "bad.look", change))


def test_saving_over_a_private_file_keeps_it_private(scene, look, tmp_path):
    for saved, path in ((look, tmp_path / "private.look"), (scene, tmp_path / "private.ply")):
        path.touch(0o600)
        saved.save(path)
        assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scene, _: scene.save(None), "path"),
        (lambda *_: Scene.load(b"scene.ply"), "path"),
        (lambda *_: Scene("scene.ply"), r"Scene\.load"),
        (lambda *_: Look("night.jpg"), r"Reconstructor\.look"),
        (lambda _, look: Look.blend(look, look), "list of looks"),
        (lambda *_: Reconstructor(None), "path"),
        (lambda *_: Reconstructor(progress=True), "function"),
        (lambda scene, _: scene.render(scene.cameras[0], threads=1.5), "whole number"),
        (lambda scene, _: scene.render(scene.cameras[0], background="red"), "background"),
        (lambda scene, _: replace(scene, gaussians=first(scene.gaussians, 5)), "restyling data"),
    ],
)
def test_ordinary_slips_are_named(scene, look, call, message):
    with pytest.raises(WildSplatError, match=message):
        call(scene, look)


def first(gaussians, count):
    return replace(gaussians, **{k: v[:count] for k, v in vars(gaussians).items() if k != "origin"})
