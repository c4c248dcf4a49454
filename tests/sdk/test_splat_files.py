import gzip
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera, Gaussians, Scene, View, WildSplatError
from wildsplat_sdk.cli.outputs import known_cameras, save_scene

SUFFIXES = [".ply", ".spz", ".splat"]
CAMERA = Camera.looking_at((0, 0, 0), position=(2, -1, -3), focal=120, width=128, height=96)


@pytest.fixture
def round_trip(tmp_path):
    def run(gaussians, suffix, **options):
        Scene(gaussians).save(tmp_path / f"scène{suffix}", **options)
        return Scene.load(tmp_path / f"scène{suffix}").gaussians

    return run


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


def angles(a, b):
    first, second = (Rotation.from_quat(quats, scalar_first=True) for quats in (a, b))
    return (first * second.inv()).magnitude()


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    count=st.integers(0, 40),
    degree=st.integers(0, 4),
    most=st.integers(0, 4),
    unit=st.sampled_from([0.01, 1, 50, 2000]),
    seed=st.integers(0, 1000),
)
def test_a_round_trip_loses_half_a_step_at_most(
    round_trip, random_gaussians, suffix, count, degree, most, unit, seed
):
    saved = (
        Scene(random_gaussians(count, (degree + 1) ** 2, seed)).transformed(scale=unit).gaussians
    )
    found = round_trip(saved, suffix, max_sh_degree=most)
    bands = 1 if suffix == ".splat" else (min(degree, most) + 1) ** 2
    assert found.sh.shape == (count, bands, 3)
    exact = suffix == ".ply"
    np.testing.assert_allclose(found.means, saved.means, atol=1e-7 + 3e-7 * unit)
    np.testing.assert_allclose(found.scales, saved.scales, rtol=0.032 if suffix == ".spz" else 1e-5)
    np.testing.assert_allclose(found.opacities, saved.opacities, atol=1e-6 if exact else 0.00197)
    np.testing.assert_allclose(found.sh[:, 0], saved.sh[:, 0], atol=0 if exact else 0.0131)
    np.testing.assert_allclose(found.sh[:, 1:], saved.sh[:, 1:bands], atol=0 if exact else 0.004)
    if count:
        most_turn = {".ply": 1e-6, ".spz": 0.005, ".splat": 0.016}[suffix]
        assert angles(found.quats, saved.quats).max() < most_turn


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.lists(st.sampled_from([-1, -0.5, 0, 1e-30, 0.5, 1, 1e30]), min_size=4, max_size=4))
def test_rotations_at_the_ends_of_their_range_survive(round_trip, random_gaussians, suffix, quat):
    if any(quat):
        found = round_trip(replace(random_gaussians(1), quats=[quat]), suffix)
        assert angles(found.quats, [quat]) < 0.016


@pytest.mark.parametrize("suffix", [".ply", ".spz"])
def test_degree_four_is_cut_to_three_unless_asked_for(round_trip, random_gaussians, suffix):
    assert round_trip(random_gaussians(bands=25), suffix).sh.shape[1] == 16
    assert round_trip(random_gaussians(bands=25), suffix, max_sh_degree=4).sh.shape[1] == 25
    with pytest.raises(WildSplatError, match="max_sh_degree"):
        round_trip(random_gaussians(), suffix, max_sh_degree=5)


@pytest.mark.parametrize("suffix", [".spz", ".splat"])
def test_a_reconstruction_keeps_its_picture_and_its_far_sky(round_trip, scene, shots, suffix):
    # In these units the sky's Gaussians are far wider than a .spz can say.
    vast = scene.transformed(scale=3000 / scene.gaussians.scales.max())
    loaded = Scene(round_trip(vast.gaussians, suffix))
    assert len(loaded) == len(scene)
    front = vast.cameras[0]
    behind = Camera.looking_at(
        front.position + np.array([0, -1, -1]),
        position=front.position,
        focal=90,
        width=99,
        height=99,
    )
    for camera in (front, behind):
        assert psnr(loaded.render(camera).rgb, vast.render(camera).rgb) > 38
        assert loaded.render(camera).alpha.min() > 0.95


def test_one_stray_gaussian_costs_a_spz_no_precision(round_trip, random_gaussians):
    means = random_gaussians().means.copy()
    means[0] = 1e9
    found = round_trip(replace(random_gaussians(), means=means), ".spz")
    assert abs(found.means - means)[1:].max() < 0.005


@pytest.mark.parametrize(
    ("change", "remedy"),
    [({"scale": 1e5}, "scale="), ({"scale": 1e-4}, "scale="), ({"translation": [0, 1e5, 0]}, "tr")],
)
def test_what_a_spz_cannot_hold_is_refused(round_trip, random_gaussians, change, remedy):
    moved = Scene(random_gaussians()).transformed(**change).gaussians
    with pytest.raises(WildSplatError, match=rf"transformed\({remedy}"):
        round_trip(Gaussians(**vars(moved) | {"means": moved.means + moved.origin}), ".spz")


@pytest.mark.parametrize("suffix", [".spz", ".splat"])
def test_without_an_origin_the_means_stay_relative_to_it(round_trip, random_gaussians, suffix):
    found = round_trip(replace(random_gaussians(), origin=[4e5, 0, 5e6]), suffix)
    np.testing.assert_allclose(found.means + found.origin, random_gaussians().means, atol=1e-6)


@pytest.mark.parametrize("shift", [[4e5, 0, 5e6], [1, 0, 2]])
def test_the_cameras_beside_each_file_fit_it(random_gaussians, tmp_path, shift):
    scene = Scene(random_gaussians(bands=1), [CAMERA], [View("a.jpg")])
    paths = [tmp_path / f"map{suffix}" for suffix in SUFFIXES]
    for translation in ([-3e5, 0, 2e6], shift):  # the second replaces the first
        for path in paths:
            save_scene(scene.transformed(translation=translation), path)
    for path in paths:
        loaded = Scene.load(path)
        camera = known_cameras(loaded, path, None)["a.jpg"]
        assert psnr(loaded.render(camera).rgb, scene.render(CAMERA).rgb) > 40


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_nan_is_refused_by_its_index(round_trip, random_gaussians, suffix):
    with pytest.raises(WildSplatError, match="Gaussian 1 has a NaN"):
        round_trip(replace(random_gaussians(2), opacities=[1, np.nan]), suffix)


@pytest.mark.parametrize("name", ["train3.spz", "train3.splat"])
def test_other_tools_files_agree_with_their_ply(shared, name):
    found, truth = (Scene.load(shared / "splats" / n).gaussians for n in (name, "train3.ply"))
    np.testing.assert_allclose(found.means, truth.means, atol=2e-4)
    np.testing.assert_allclose(found.scales, truth.scales, rtol=0.04)
    np.testing.assert_allclose(found.opacities, truth.opacities, atol=0.004)
    np.testing.assert_allclose(found.sh, truth.sh[:, : found.sh.shape[1]], atol=0.07)
    assert angles(found.quats, truth.quats).max() < 0.03


def test_a_version_4_spz_agrees_with_its_compressed_ply(shared):
    spz, ply = (Scene.load(shared / "splats" / n) for n in ("biker.spz", "biker.compressed.ply"))
    assert KDTree(ply.gaussians.means).query(spz.gaussians.means)[0].max() < 3e-4
    camera = Camera.looking_at((0, -1.5, 0), position=(3, -2, 3), focal=200, width=150, height=200)
    assert spz.render(camera).alpha.mean() > 0.05
    assert psnr(spz.render(camera).rgb, ply.render(camera).rgb) > 45


# One Gaussian at (1, 2, -3) in the file's axes, with 8 fractional bits.
COLUMNS = [bytes([0, 1, 0, 0, 2, 0, 0, 253, 255]), b"\x33", b"\x80\x80\x80", bytes([160, 144, 176])]


def spz_header(version, count=1, degree=0, flags=0, frames=0):
    return struct.pack("<4sIIBBBB", b"NGSP", version, count, degree, 8, flags, frames)


def version_4(extensions=b""):
    columns = [*COLUMNS, struct.pack("<I", 3 << 30)]
    frames = [zstandard.compress(column) for column in columns]
    table = [struct.pack("<QQ", len(f), len(c)) for f, c in zip(frames, columns, strict=True)]
    header = spz_header(4, flags=2 * bool(extensions), frames=5)
    return b"".join(
        [header, struct.pack("<I12x", 32 + len(extensions)), extensions, *table, *frames]
    )


@pytest.mark.parametrize(
    ("content", "mean"),
    [
        (gzip.compress(b"".join([spz_header(2), *COLUMNS, b"\x80\x80\x80"])), (1, -2, 3)),
        (version_4(), (1, -2, 3)),
        (version_4(struct.pack("<II3sIII", 7, 3, b"abc", 0xADBE0003, 4, 6)), (1, 2, -3)),
    ],
    ids=["version 2", "version 4", "in our axes"],
)
def test_spz_files_built_from_the_specification(tmp_path, content, mean):
    (tmp_path / "a.spz").write_bytes(content)
    found = Scene.load(tmp_path / "a.spz").gaussians
    np.testing.assert_array_equal(found.means, [mean])
    np.testing.assert_allclose(found.scales, np.exp([[0, -1, 1]]), rtol=1e-6)
    assert found.opacities == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.spz", b"", "cut off"),
        ("a.spz", b"ply\n" * 9, "not a .spz"),
        ("a.spz", gzip.compress(spz_header(1)), "version is 1"),
        ("a.spz", gzip.compress(spz_header(3, degree=5)), "damaged"),
        ("a.spz", gzip.compress(spz_header(3) + bytes(19)), "cut off"),
        ("a.spz", gzip.compress(spz_header(3) + bytes(21)), "more than its header"),
        ("a.spz", gzip.compress(spz_header(3) + bytes(20))[:-8] + bytes(8), "CRC"),
        ("a.spz", version_4()[:-1], "cut off"),
        ("a.spz", version_4(struct.pack("<III", 0xADBE0003, 4, 8)), "neither RUB nor RDF"),
        ("a.splat", bytes(33), "no multiple of 32"),
        ("a.splat", b"not a splat file, but text. " * 32, "not a .splat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(WildSplatError, match=f"{name}: .*{message}"):
        Scene.load(tmp_path / name)


def test_a_large_spz_is_one_stream_that_holds_each_block_in_order(random_gaussians, tmp_path):
    gaussians = random_gaussians(40_000)
    Scene(gaussians).save(path := tmp_path / "large.spz")
    stream = zlib.decompressobj(wbits=31)  # stops at the first member's end, as some readers do
    assert len(stream.decompress(path.read_bytes())) == 16 + 65 * len(gaussians)
    assert stream.eof and not stream.unused_data
    loaded = Scene.load(path).gaussians
    assert abs(loaded.means - gaussians.means).max() < 1e-6
    assert abs(loaded.sh - gaussians.sh).max() < 0.02
    assert abs((loaded.quats * gaussians.quats).sum(1)).min() > 0.9999
