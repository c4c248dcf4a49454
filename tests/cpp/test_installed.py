"""Installs the library that was built for Python, and builds the example against that alone."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk.models.cache import cached_folder
from wildsplat_sdk.models.opening import SHIPPED
from wildsplat_sdk.models.runtimes import onnxruntime_library

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("WILDSPLAT_BUILD", "build/core")


def cmake(*words):
    subprocess.run(["cmake", *words], check=True)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not (shutil.which("cmake") and (BUILD / "cmake_install.cmake").exists()):
        pytest.skip("needs cmake, and scripts/install's build folder or one in WILDSPLAT_BUILD")
    folder = tmp_path_factory.mktemp("consumer")
    cmake("--install", BUILD, "--component", "development", "--prefix", folder / "staged")
    prefix = (folder / "staged").rename(folder / "moved")
    assert not any(str(ROOT) in file.read_text() for file in prefix.rglob("*.cmake"))
    source = shutil.copytree(ROOT / "examples/cpp", folder / "source")
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wshadow -Werror"
    cmake("-S", source, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", flags)
    cmake("--build", folder / "build")
    return folder / "build/posed_frames"


@pytest.fixture
def command(program, reconstructor, place, line, tmp_path):
    with (tmp_path / "frames.txt").open("w") as listing:
        for index, shot in enumerate(line[::2]):
            Image.fromarray(shot.rgb).save(tmp_path / f"{index}.ppm")
            (fx, _, cx), (_, fy, cy), _ = shot.camera.intrinsics
            pose = shot.camera.world_to_camera
            print(f"{index}.ppm", fx, fy, cx, cy, *pose[:3, :3].ravel(), *pose[:3, 3], file=listing)
    Image.fromarray(place.photograph(line[1].camera, "sunset").rgb).save(tmp_path / "look.ppm")
    model = cached_folder(SHIPPED["compact"])
    return [program, model, onnxruntime_library(), tmp_path, tmp_path / "look.ppm", tmp_path]


def test_cpp_and_python_give_identical_scenes(command, reconstructor, line, tmp_path):
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "python" not in subprocess.check_output(["ldd", command[0]], text=True)

    cameras, steps = [shot.camera for shot in line[::2]], {}
    scene = reconstructor.reconstruct(
        [shot.rgb for shot in line[::2]],
        cameras=cameras,
        reference=tmp_path / "look.ppm",
        quality="fast",
        progress=steps.setdefault,
    )
    scene.save(tmp_path / "python.ply")
    assert len(scene) > 10_000
    assert (tmp_path / "scene.ply").read_bytes() == (tmp_path / "python.ply").read_bytes()
    assert abs(255 * scene.render(cameras[0]).rgb - Image.open(tmp_path / "view.ppm")).max() < 0.51
    assert set(done.stdout.splitlines()) == steps.keys() - {"reading photos"}  # and nothing else


def test_an_interrupt_cancels_through_progress(command, tmp_path):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        assert running.stdout.readline() == "encoding photos\n"
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    assert not (tmp_path / "scene.ply").exists()


@pytest.mark.parametrize(("word", "cause"), [(1, "manifest.json"), (2, "Cannot load ONNX Runtime")])
def test_a_missing_file_is_an_error_and_no_abort(command, tmp_path, word, cause):
    command[word] = tmp_path / "gone"
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_a_mirrored_camera_is_refused_by_name(command, tmp_path):
    rows = np.loadtxt(tmp_path / "frames.txt", object)
    rows[1, 5:8] = -rows[1, 5:8].astype(float)
    np.savetxt(tmp_path / "frames.txt", rows, "%s")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Camera 1" in done.stderr and "mirrored" in done.stderr
