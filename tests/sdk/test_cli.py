import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Look, Scene
from wildsplat_sdk.camera_files import load_cameras, save_cameras
from wildsplat_sdk.cli import main
from wildsplat_sdk.flythrough import to_bytes


def wildsplat(*arguments):
    return main([str(argument) for argument in arguments])


def video_frames(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@pytest.fixture(scope="module")
def files(tmp_path_factory, scene, place, shots):
    folder = tmp_path_factory.mktemp("cli")
    scene.save(folder / "scene.wildsplat")
    scene.save(folder / "bare.ply")
    for name in ("night", "sunset"):
        Image.fromarray(place.photograph(shots[0].camera, name).rgb).save(folder / f"{name}.png")
    return folder


def test_reconstruct_then_render_from_the_ply(tmp_path, files, shots, capsys):
    (tmp_path / "photos").mkdir()
    for index, shot in enumerate(shots[:4]):
        Image.fromarray(shot.rgb).save(tmp_path / f"photos/{index}.png")
    (tmp_path / "photos/broken.jpg").write_text("no photo")
    save_cameras(tmp_path / "known.json", {f"{i}.png": s.camera for i, s in enumerate(shots[:3])})
    ply, kept = tmp_path / "new/scene.ply", tmp_path / "scene.wildsplat"
    status = wildsplat(
        "reconstruct", tmp_path / "photos", "-o", ply, "-o", kept, "--quality", "fast",
        "--cameras", tmp_path / "known.json", "--max-gaussians", 20_000,
        "--reference", files / "night.png",
    )  # fmt: skip
    out, err = capsys.readouterr()
    assert status == 0 and f"Wrote {ply}" in out
    assert "Left out broken.jpg: it is not an image" in err
    assert "from 4 of 5 photos" in err
    scene = Scene.load(kept)
    assert 5000 < len(scene) == len(Scene.load(ply)) <= 20_000

    assert wildsplat("render", ply, "-o", tmp_path / "still.png", "--view", "1.png") == 0
    still = np.asarray(Image.open(tmp_path / "still.png"))
    assert abs(still - 255 * scene.render(shots[1].camera).rgb).max() < 2
    assert abs(still.mean() - np.mean(Image.open(files / "night.png"))) < 20


def test_restyle_blends_as_the_library_does(tmp_path, files, reconstructor, scene):
    status = wildsplat(
        "restyle", files / "scene.wildsplat", "-o", tmp_path / "out.ply", "--strength", 0.8,
        "--reference", files / "night.png", "--weight", 1,
        "--reference", files / "sunset.png", "--weight", 3,
    )  # fmt: skip
    assert status == 0
    looks = [reconstructor.look(files / f"{name}.png") for name in ("night", "sunset")]
    saved = Scene.load(files / "scene.wildsplat")
    expected = reconstructor.restyle(saved, Look.blend(looks, [1, 3]), strength=0.8)
    assert np.allclose(Scene.load(tmp_path / "out.ply").gaussians.sh, expected.gaussians.sh)
    assert list(load_cameras(tmp_path / "out.cameras.json")) == [view.name for view in scene.views]


def test_a_still_takes_its_view_from_the_scene_or_a_camera_file(tmp_path, files, scene, place):
    still = tmp_path / "still.png"
    assert wildsplat("render", files / "scene.wildsplat", "-o", still, "--view", 2) == 0
    assert np.array_equal(Image.open(still), to_bytes(scene.render(scene.cameras[2]).rgb))

    camera = place.cameras(1, seed=5)[0]
    save_cameras(tmp_path / "views.json", {"images/other.jpg": camera})
    options = ["--cameras", tmp_path / "views.json", "--view", "other", "--size", 160]
    assert wildsplat("render", files / "bare.ply", "-o", still, *options) == 0
    expected = scene.render(camera.resized(camera.width // 4, camera.height // 4)).rgb
    assert abs(np.asarray(Image.open(still)) - 255 * expected).max() < 2


def test_a_ply_without_cameras_gets_a_moving_video(tmp_path, files, capsys):
    options = ["--seconds", 0.2, "--size", 128, "--quiet"]
    assert wildsplat("render", files / "bare.ply", "-o", tmp_path / "fly.mp4", *options) == 0
    assert capsys.readouterr().err == ""
    frames = video_frames(tmp_path / "fly.mp4").astype(float)
    assert frames.shape == (6, 96, 128, 3)
    assert frames[3].std() > 20 and abs(frames[0] - frames[-1]).mean() > 5


def test_demo(tmp_path):
    assert wildsplat("demo", "-o", tmp_path, "--size", 480, "--seconds", 0.2) == 0
    assert len(load_cameras(tmp_path / "scene.cameras.json")) == 8
    assert len(Scene.load(tmp_path / "scene.ply")) > 10_000
    noon, sunset, night = video_frames(tmp_path / "flythrough.mp4")[[0, 3, 5]].mean((1, 2))
    assert noon[2] > noon[0] and sunset[0] > sunset[2] and night.sum() < 0.5 * noon.sum()
    panels = np.array_split(np.asarray(Image.open(tmp_path / "looks.png"))[-300:], 3, axis=1)
    assert panels[0].mean() > panels[1].mean() > panels[2].mean()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reconstruct gone -o scene.obj", "end its name in .ply, .spz, .splat, .wildsplat"),
        ("reconstruct gone -o night.png/scene.ply", "is not a folder that you can write to"),
        ("reconstruct gone -o scene.ply --strength 0.5", "needs a --reference"),
        ("reconstruct gone -o scene.ply", "'gone' does not exist"),
        ("restyle bare.ply --reference night.png -o scene.ply", "cannot be restyled"),
        ("restyle x --reference a --reference b --weight 1 -o scene.ply", "one --weight for each"),
        ("render scene.wildsplat -o a.png --view 9", "a number from 0 to 5"),
        ("render scene.wildsplat -o a.mp4 --view 0", "Leave it out for a video"),
        ("render gone.ply -o a.png", "gone.ply"),
        ("demo -o night.png", "is not a folder"),
    ],
)
def test_errors_are_one_line_and_write_nothing(command, cause, files, monkeypatch, capsys):
    monkeypatch.chdir(files)
    before = set(files.iterdir())
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("wildsplat: ") and cause in line
    assert set(files.iterdir()) == before


def test_bad_usage_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        wildsplat("restyle", "a", "--reference", "b", "-o", "c.ply", "--strength", "60")
    (line,) = capsys.readouterr().err.splitlines()
    assert "'60' is not a number from 0 to 1" in line


def test_ctrl_c_leaves_nothing_behind(tmp_path, files, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Scene, "render", interrupt)
    assert wildsplat("render", files / "bare.ply", "-o", tmp_path / "fly.mp4", "-q") == 130
    assert capsys.readouterr().err == "wildsplat: interrupted\n"
    assert not list(tmp_path.iterdir())


def libraries_imported(code):
    """By a new interpreter, beyond Python's own and those that it starts with."""
    script = f"""if True:
        import contextlib, sys
        before = set(sys.modules)
        with contextlib.suppress(SystemExit):
            {code}
        names = {{name.partition(".")[0] for name in sys.modules.keys() - before}}
        print(*names - sys.stdlib_module_names, file=sys.stderr)
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return {name for name in run.stderr.split() if not name.startswith("_")} - {"wildsplat_sdk"}


@pytest.mark.parametrize("command", ["", "reconstruct", "profile"])
def test_importing_and_help_load_no_library(command):
    code = f"from wildsplat_sdk.cli import main; main('{command} --help'.split())"
    assert not libraries_imported(code)


def test_the_whole_api_and_reading_a_photo_load_only_light_libraries(files):
    code = "from wildsplat_sdk import *; from wildsplat_sdk.photos import load_photos"
    imported = libraries_imported(f"{code}; load_photos({str(files)!r})")
    assert {"numpy", "PIL"} <= imported <= {"numpy", "PIL", "safetensors", "defusedxml"}


@pytest.mark.parametrize(
    ("command", "module", "remedy"),
    [
        ("view bare.ply", "viser", 'pip install "wildsplat_sdk[viewer]"'),
        ("render bare.ply -o a.mp4", "av", 'pip install "av"'),
        ("reconstruct bare.ply -o a.ply", "av", 'pip install "av"'),
    ],
)
def test_a_missing_package_is_named(command, module, remedy, files, monkeypatch, capsys):
    monkeypatch.chdir(files)
    monkeypatch.setitem(sys.modules, module, None)
    for name in ("cli.view", "viewer", "video"):
        monkeypatch.delitem(sys.modules, f"wildsplat_sdk.{name}", raising=False)
    assert main(command.split()) == 1
    assert remedy in capsys.readouterr().err


def test_a_tilde_that_the_shell_left_is_the_home_folder(files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(files / "bare.ply", tmp_path)
    save_cameras("~/bare.cameras.json", {"mine": Scene.load(files / "scene.wildsplat").cameras[0]})
    assert wildsplat("render", "~/bare.ply", "--output=~/a.png", "--view=mine", "--size=16") == 0
    assert (tmp_path / "a.png").is_file()


def test_info_says_what_to_install(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("WILDSPLAT_CACHE", str(tmp_path))
    (tmp_path / "da3-base-int8-0").mkdir()
    (tmp_path / "da3-base-int8-0/manifest.json").touch()
    for module in ("torch", "viser"):
        monkeypatch.setitem(sys.modules, module, None)
    assert wildsplat("info") == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "onnxruntime on cpu yes fp32, fp16, fp8, int8 torch on cpu no It needs torch" in out
    assert "compact yes first use downloads 88 MB da3-small no Its first use needs torch" in out
    assert "da3-base yes exported in int8" in out and "wildsplat_sdk[viewer]" in out
