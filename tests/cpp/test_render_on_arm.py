import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from wildsplat_sdk import Camera, Gaussians
from wildsplat_sdk.ply import load_ply, save_ply
from wildsplat_sdk.rendering import render, render_backward

COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
CPP = Path(__file__).resolve().parents[2] / "cpp"


@pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which(EMULATOR)),
    reason="needs Debian's g++-aarch64-linux-gnu and qemu-user",
)
def test_neon_agrees_with_this_machine(tmp_path):
    patterns = (
        "core/gaussians.cpp",
        "core/thread_pool.cpp",
        "render/view.cpp",
        "render/cpu/*.cpp",
        "io/*ply*.cpp",
        "io/replacing_file.cpp",
    )
    sources = [path for pattern in patterns for path in sorted((CPP / "src").glob(pattern))]
    sources = [
        Path(__file__).with_name("render_tool.cpp"),
        *(s for s in sources if "avx" not in s.name),
    ]
    # One translation unit, so that the standard headers are parsed once.
    (tmp_path / "all.cpp").write_text("".join(f'#include "{path}"\n' for path in sources))
    flags = ["-std=c++20", "-O1", "-static", "-pthread", f"-I{CPP}/include", f"-I{CPP}/src"]
    subprocess.run([COMPILER, *flags, "all.cpp", "-o", "tool"], cwd=tmp_path, check=True)

    rng = np.random.default_rng(0)
    scene = Gaussians(
        means=rng.normal(size=(500, 3)),
        quats=rng.normal(size=(500, 4)),
        scales=rng.uniform(0.01, 0.2, (500, 3)),
        opacities=rng.uniform(size=500),
        sh=rng.normal(0, 0.3, (500, 16, 3)),
    )
    save_ply(scene, tmp_path / "in.ply")
    output = subprocess.check_output([EMULATOR, "tool", "in.ply", "out.ply"], cwd=tmp_path)
    ends = np.cumsum([70 * 150 * 3, 70 * 150, 500 * 3])
    rgb, depth, d_means, credit = np.split(np.frombuffer(output, np.float32), ends)

    camera = Camera.looking_at((0, 0, 0), position=(0, 0, -4), focal=100, width=150, height=70)
    frame = render(scene, camera, depth="solid")
    upstream = {"d_rgb": frame.rgb, "d_depth": frame.alpha}
    expected = render_backward(scene, camera, frame, **upstream, depth="solid").means.ravel()
    assert np.isclose(depth, frame.depth.ravel(), rtol=1e-4, equal_nan=True).mean() > 0.999
    assert np.mean((rgb - frame.rgb.ravel()) ** 2) < 1e-9
    assert np.linalg.norm(d_means - expected) < 1e-3 * np.linalg.norm(expected)
    assert (load_ply(tmp_path / "out.ply").sh == scene.sh).all()

    faint = replace(scene, opacities=scene.opacities / 5)
    expected = credit_from_gradients(faint, camera, 0.48, frame.alpha)[:400]
    errors = np.linalg.norm(credit.reshape(400, 5) - expected, axis=0)
    assert (errors < 1e-3 * np.linalg.norm(expected, axis=0)).all()


def credit_from_gradients(scene, camera, brightness, weight):
    frame = render(scene, camera, background=(0.5, 0.5, 0.5))
    error = frame.rgb.mean(2) - brightness
    found = [
        render_backward(scene, camera, frame, d_rgb=np.dstack([weight * values / 3] * 3))
        for values in (1, error, np.abs(error))
    ]
    # A channel that is clamped at 0 has no gradient.
    lit = found[0].sh[:, 0].argmax(1)
    shares = [3 * each.sh[np.arange(len(lit)), 0, lit] / 0.28209479 for each in found]
    size = (found[1].scales * scene.scales).sum(1)
    return np.stack([*shares, found[1].opacities * scene.opacities, size], 1)
