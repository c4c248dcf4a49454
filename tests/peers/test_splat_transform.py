"""PlayCanvas's splat-transform reads what we write, and we read what it writes."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Scene

# Half a step of each format, for means, log scales, opacities, colours and radians.
TOLERANCES = {
    ".ply": (1e-6, 1e-5, 1e-5, 1e-6, 1e-3),
    ".spz": (1e-6, 1 / 32 + 1e-5, 0.002, 0.0131, 0.006),
    ".splat": (1e-6, 1e-5, 0.002, 0.007, 0.03),
}


@pytest.fixture
def convert(node_modules, tmp_path):
    def run(source, target, *actions):
        tool = node_modules / "@playcanvas/splat-transform/bin/cli.mjs"
        command = ["node", tool, "-q", "-w", source, *actions, target]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / target

    return run


def assert_close(found, expected, tolerances):
    turns = [Rotation.from_quat(g.quats, scalar_first=True) for g in (found, expected)]
    errors = [
        found.means - expected.means,
        np.log(found.scales / expected.scales),
        found.opacities - expected.opacities,
        found.sh - expected.sh,
        (turns[0] * turns[1].inv()).magnitude(),
    ]
    np.testing.assert_array_less([abs(error).max() for error in errors], tolerances)


@pytest.mark.parametrize("suffix", TOLERANCES)
def test_it_reads_what_we_write(convert, random_gaussians, tmp_path, suffix):
    gaussians = random_gaussians(bands=25)
    Scene(gaussians).save(tmp_path / f"ours{suffix}")
    found = Scene.load(convert(f"ours{suffix}", "theirs.ply")).gaussians
    kept = replace(gaussians, sh=gaussians.sh[:, : 1 if suffix == ".splat" else 16])
    assert_close(found, kept, TOLERANCES[suffix])


@pytest.mark.parametrize(
    ("name", "actions", "bands"),
    [
        ("a.spz", ["--spz-version", "3"], 9),
        ("a.spz", ["--spz-version", "4"], 16),
        ("a.compressed.ply", [], 16),
    ],
)
def test_we_read_what_it_writes_as_it_does(
    convert, random_gaussians, tmp_path, name, actions, bands
):
    gaussians = random_gaussians(700, bands)
    Scene(gaussians).save(tmp_path / "ours.ply")
    found = Scene.load(convert("ours.ply", name, *actions)).gaussians
    theirs = Scene.load(convert(name, "theirs.ply")).gaussians
    assert_close(found, theirs, (1e-6, 1e-5, 1e-5, 1e-5, 1e-3))
    assert KDTree(gaussians.means).query(found.means)[0].max() < 0.003


def test_it_turns_harmonics_as_we_do(convert, random_gaussians, tmp_path):
    scene = Scene(random_gaussians())
    scene.save(tmp_path / "ours.ply")
    theirs = Scene.load(convert("ours.ply", "turned.ply", "-r", "20,50,-70", "-s", "3")).gaussians
    rotation = Rotation.align_vectors(theirs.means, scene.gaussians.means)[0]
    assert rotation.magnitude() > 1
    ours = scene.transformed(rotation=rotation.as_matrix(), scale=3).gaussians
    assert_close(ours, theirs, (1e-5, 1e-5, 1e-5, 1e-5, 1e-3))


def test_a_real_compressed_ply_is_read_as_it_reads_it(convert, shared):
    source = shared / "splats/biker.compressed.ply"
    theirs = Scene.load(convert(source, "theirs.ply")).gaussians
    assert_close(Scene.load(source).gaussians, theirs, (1e-6, 1e-5, 1e-5, 1e-5, 1e-3))
