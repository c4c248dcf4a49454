from dataclasses import replace

import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from scipy.special import expit

from wildsplat_sdk import Gaussians, WildSplatError
from wildsplat_sdk.ply import load_ply, save_ply


def make_gaussians(count=50, bands=4):
    rng = np.random.default_rng(0)
    quats = rng.normal(size=(count, 4))
    return Gaussians(
        means=rng.normal(size=(count, 3)),
        quats=quats / np.linalg.norm(quats, axis=1, keepdims=True),
        scales=rng.uniform(0.01, 2, (count, 3)),
        opacities=rng.uniform(0.01, 0.99, count),
        sh=rng.normal(size=(count, bands, 3)),
    )


def assert_same(found, expected):
    for name, array in vars(expected).items():
        tolerance = 0 if name in ("means", "sh", "origin") else 2e-6
        np.testing.assert_allclose(getattr(found, name), array, rtol=tolerance, strict=True)


def read_with_plyfile(path):
    table = PlyData.read(path)["vertex"].data

    def columns(prefix):
        names = [name for name in table.dtype.names if name.startswith(prefix)]
        return np.array([table[name] for name in names]).T.reshape(len(table), -1)

    rest = columns("f_rest_").reshape(len(table), 3, -1).transpose(0, 2, 1)
    return Gaussians(
        means=np.column_stack([table[axis] for axis in "xyz"]),
        quats=columns("rot_") / np.linalg.norm(columns("rot_"), axis=1, keepdims=True),
        scales=np.exp(columns("scale_")),
        opacities=expit(table["opacity"]),
        sh=np.concatenate([columns("f_dc_")[:, None], rest], 1),
    )


@pytest.fixture
def path(tmp_path):
    save_ply(make_gaussians(), tmp_path / "scène.ply")
    return tmp_path / "scène.ply"


@pytest.mark.parametrize(("count", "bands"), [(9000, 1), (1, 4), (50, 9), (50, 16), (50, 25)])
def test_we_and_plyfile_read_back_what_was_saved(path, count, bands):
    gaussians = make_gaussians(count, bands)
    save_ply(gaussians, path, max_sh_degree=4)
    assert_same(load_ply(path), gaussians)
    assert_same(read_with_plyfile(path), gaussians)
    assert PlyData.read(path).comments == []


def test_degree_four_is_cut_to_three(path):
    gaussians = make_gaussians(bands=25)
    save_ply(gaussians, path)
    assert_same(load_ply(path), replace(gaussians, sh=gaussians.sh[:, :16]))


@pytest.mark.parametrize("count", [0, 5])
def test_the_origin_keeps_every_bit(tmp_path, count):
    gaussians = replace(make_gaussians(count), origin=[691_234.123456789, 5.3e6 + 1 / 3, -0.1])
    save_ply(gaussians, tmp_path / "new/folder/far.ply")
    assert_same(load_ply(tmp_path / "new/folder/far.ply"), gaussians)


def test_extreme_opacities_and_flat_scales_stay_finite(path):
    save_ply(replace(make_gaussians(2), opacities=[0, 1], scales=np.zeros((2, 3))), path)
    assert np.isfinite(PlyData.read(path)["vertex"].data.tolist()).all()
    assert load_ply(path).opacities == pytest.approx([0, 1], abs=1e-6)


def test_properties_may_have_any_order_and_type(path):
    table = PlyData.read(path, mmap=False)["vertex"].data
    types = [(name, "f8" if len(name) < 6 else "f4") for name in reversed(table.dtype.names)]
    shuffled = np.zeros(len(table), [("label", "u1"), *types, ("age", "i2")])
    for name in table.dtype.names:
        shuffled[name] = table[name]
    extra = np.zeros(3, [("value", "u2")])
    elements = {"before": extra, "vertex": shuffled, "after": extra}
    described = [PlyElement.describe(data, name) for name, data in elements.items()]
    PlyData(described, comments=["from elsewhere"], obj_info=["test"]).write(path)
    assert_same(load_ply(path), make_gaussians())


@pytest.mark.parametrize("name", ["donut.ply", "train3.ply"])
def test_files_from_other_tools(shared, name):
    assert_same(load_ply(shared / "splats" / name), read_with_plyfile(shared / "splats" / name))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"vertex 50", b"vertex 9000000000000000000", "holds only 50"),
        (b"vertex 50", b"vertex 40", "more bytes than its header declares"),
        (b"vertex 50", b"vertex -1", "header is damaged"),
        (b"vertex 50", b"point 50", "no table of vertices"),
        (b"float x", b"half x", "header is damaged"),
        (b"f_rest_8", b"other", "8 f_rest properties"),
        (b"binary_little_endian", b"ascii", "format is 'ascii'"),
        (b"end_header", b"\xff\xfe", "header is damaged"),
        (b"ply\n", b"\xff\xd8", "not a .ply file"),
    ],
)
def test_a_wrong_header_is_refused(path, old, new, message):
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(WildSplatError, match=f"scène.ply: .*{message}"):
        load_ply(path)


@pytest.mark.parametrize(("kept", "message"), [(0, "not a .ply"), (99, "cut off"), (-1, "cut off")])
def test_a_cut_off_file_is_refused(path, kept, message):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(WildSplatError, match=message):
        load_ply(path)


def test_a_point_cloud_is_refused(path):
    PlyData([PlyElement.describe(np.zeros(4, [(axis, "f4") for axis in "xyz"]), "vertex")]).write(
        path
    )
    with pytest.raises(WildSplatError, match="plain point cloud"):
        load_ply(path)


def test_unusable_paths_are_refused(path):
    for bad in (path.parent, path / "inside_a_file.ply"):
        with pytest.raises(WildSplatError, match="Cannot load"):
            load_ply(bad)
        with pytest.raises(WildSplatError, match="Cannot write"):
            save_ply(make_gaussians(), bad)


def test_a_failed_save_leaves_the_old_file_alone(path):
    before, gaussians = path.read_bytes(), make_gaussians(9000)
    means = gaussians.means.copy()
    means[8500, 1] = np.nan
    with pytest.raises(WildSplatError, match="Gaussian 8500 has a NaN"):
        save_ply(replace(gaussians, means=means), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
