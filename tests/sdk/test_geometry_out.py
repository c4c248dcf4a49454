import json
import subprocess
import sys

import numpy as np
import pytest
from plyfile import PlyData
from scipy.spatial import KDTree

from wildsplat_sdk import Scene, WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.surfaces import unproject
from wildsplat_sdk.synthetic import Label

UTM = np.array([4e5, 90, 5.4e6])
# In a process of its own, since pycolmap corrupts the heap beside Pillow.
READ_WITH_COLMAP = """
import json, sys, pycolmap
model = pycolmap.Reconstruction(sys.argv[1])
model.update_point_3d_errors()
print(json.dumps({
    "valid": model.is_valid(),
    "error": model.compute_mean_reprojection_error(),
    "tracks": [point.track.length() for point in model.points3D.values()],
    "centres": {i.name: i.projection_center().tolist() for i in model.images.values()},
    "lenses": {i.name: i.camera.calibration_matrix().tolist() for i in model.images.values()},
}))
"""


@pytest.fixture(scope="module")
def written(scene, tmp_path_factory):
    """By the command, from a scene in map coordinates."""
    folder = tmp_path_factory.mktemp("geometry")
    scene.transformed(translation=UTM).save(folder / "scene.wildsplat")
    outputs = [f"--{name}={folder / name}" for name in ("depth", "colmap")]
    outputs.append(f"--points={folder / 'cloud.ply'}")
    assert main(["geometry", str(folder / "scene.wildsplat"), *outputs]) == 0
    return folder


def test_depth_is_z_where_measured_and_nan_elsewhere(scene, place, moved):
    truth = place.photograph(place.cameras(1, seed=1, size=320)[0])
    found, guessed = (scene.depth(truth.camera, min_confidence=least) for least in (0.1, 0))
    known, building = np.isfinite(found.depth), truth.labels == Label.BUILDING
    assert found.depth.dtype == found.confidence.dtype == np.float32
    assert known[truth.labels == Label.SKY].mean() < 0.02 and known[building].mean() > 0.7
    assert np.array_equal(known, found.confidence >= 0.1) and found.confidence.max() <= 1
    errors = abs(found.depth / truth.depth - 1)[known]
    assert np.median(errors) < 0.01 and (errors < 0.1).mean() > 0.9
    assert np.isfinite(guessed.depth).sum() > known.sum()

    behind = moved(truth.camera, turn=(0, 180, 0))
    assert np.isfinite(scene.render(behind).depth).all()  # the dome and the apron
    assert np.isnan(scene.depth(behind).depth).all()


def test_the_cloud_lies_on_the_place_and_has_no_sky(scene, shots):
    cloud = scene.point_cloud()
    true = np.concatenate([unproject(shot.camera, shot.depth) for shot in shots])
    distance = np.linalg.norm(cloud.points - shots[0].camera.position, axis=1)
    misses = KDTree(true[::3]).query(cloud.points[::20])[0] / distance[::20]
    assert np.median(misses) < 0.005 and np.quantile(misses, 0.99) < 0.05
    measured = sum((np.isfinite(v.depth) & (v.confidence >= 0.1)).sum() for v in scene.views)
    assert 20_000 < len(cloud) < 0.7 * measured  # what several photos see is there once
    assert scene.point_cloud(min_confidence=0.6).confidence.min() >= 0.6


def test_the_files_keep_map_coordinates(written, scene):
    saved, cloud = PlyData.read(written / "cloud.ply")["vertex"], scene.point_cloud()
    assert np.allclose([saved[axis][0] for axis in "xyz"] - UTM, cloud.points[0], atol=1e-4)
    assert len(saved) == pytest.approx(len(cloud), rel=1e-3)
    colour = [saved[channel].mean() for channel in ("red", "green", "blue")]
    assert colour == pytest.approx(cloud.colors.mean(0), abs=1)

    maps = np.load(written / "depth/002_photo 2.npz")
    assert np.allclose(
        np.linalg.inv(maps["world_to_camera"])[:3, 3] - UTM, scene.cameras[2].position
    )
    assert (
        np.isclose(maps["depth"], scene.depth(scene.cameras[2]).depth, 1e-3, 0, True).mean() > 0.99
    )


def test_the_command_writes_solid_depth_when_asked(scene, tmp_path, capsys):
    scene.save(tmp_path / "scene.wildsplat")
    command = ["geometry", str(tmp_path / "scene.wildsplat"), "--depth-mode=solid"]
    assert main([*command, f"--colmap={tmp_path}"]) != 0
    assert "Add --depth DIR" in capsys.readouterr().err
    assert main([*command, f"--depth={tmp_path}"]) == 0
    depth = np.load(tmp_path / "002_photo 2.npz")["depth"]
    known = np.isfinite(depth)
    assert known.mean() > 0.2
    solid, usual = (scene.render(scene.cameras[2], depth=d).depth for d in ("solid", "median"))
    assert np.isclose(depth, solid)[known].mean() > 0.99
    assert np.isclose(depth, usual)[known].mean() < 0.5


def test_colmap_reads_the_model(written, scene):
    command = [sys.executable, "-c", READ_WITH_COLMAP, written / "colmap"]
    model = json.loads(subprocess.check_output(command))
    assert model["valid"] and model["error"] < 0.01
    assert 5000 < len(model["tracks"]) <= 50_000 and min(model["tracks"]) == 2
    for view, camera in zip(scene.views, scene.cameras, strict=True):
        assert np.allclose(model["centres"][view.name] - UTM, camera.position, atol=1e-3)
        assert np.allclose(model["lenses"][view.name], camera.intrinsics)


def test_what_cannot_be_done_is_refused(scene, tmp_path):
    (tmp_path / "frames.bin").touch()
    for call, cause in [
        (Scene(scene.gaussians).point_cloud, "cannot tell surfaces from sky"),
        (lambda: scene.point_cloud(min_confidence=2), "from 0 to 1"),
        (lambda: scene.depth(np.eye(4)), "needs a Camera"),
        (lambda: scene.depth(scene.cameras[0], mode="sharp"), "mode='sharp'"),
        (lambda: scene.save_colmap(tmp_path), "another model's frames.bin"),
    ]:
        with pytest.raises(WildSplatError, match=cause):
            call()
