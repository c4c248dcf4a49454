import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera, Scene, WildSplatError

CAMERA = Camera.looking_at((0, 0, 0), position=(2, -1, -3), focal=60, width=64, height=48)
TURN = Rotation.from_euler("xyz", [70, -20, 130], degrees=True).as_matrix()


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


@given(
    degree=st.integers(0, 4),
    degrees=st.tuples(*[st.sampled_from([0, 90, 180, -90]) | st.floats(-180, 180)] * 3),
    scale=st.floats(0.05, 1000),
    translation=st.tuples(*[st.floats(-5, 5) | st.floats(-6e6, 6e6)] * 3),
)
def test_the_moved_camera_sees_the_same_picture(
    random_gaussians, degree, degrees, scale, translation
):
    scene = Scene(random_gaussians(60, (degree + 1) ** 2), [CAMERA, None])
    rotation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    moved = scene.transformed(rotation=rotation, translation=translation, scale=scale)
    points = scale * scene.gaussians.means.astype(float) @ rotation.T + translation
    np.testing.assert_allclose(moved.gaussians.means + moved.origin, points, 0, 1e-4 * scale)
    position = scale * rotation @ CAMERA.position + translation
    np.testing.assert_allclose(moved.cameras[0].position, position, 0, 1e-6)
    assert moved.cameras[1] is None
    assert psnr(moved.render(moved.cameras[0]).rgb, scene.render(CAMERA).rgb) > 50


def test_a_matrix_and_its_inverse_give_the_scene_back(random_gaussians):
    scene, matrix = Scene(random_gaussians(bands=25)), np.eye(4)
    matrix[:3] = np.column_stack([2.5 * TURN, [4e5, 90, 5.4e6]])
    far = scene.transformed(matrix)
    assert np.linalg.norm(far.origin - matrix[:3, 3]) < 1
    assert abs(far.gaussians.sh - scene.gaussians.sh).max() > 0.3
    for name, array in vars(far.transformed(np.linalg.inv(matrix)[:3]).gaussians).items():
        np.testing.assert_allclose(array, getattr(scene.gaussians, name), atol=2e-6)


def test_depth_restyling_and_locate_follow(reconstructor, scene, shots, tmp_path):
    move = {"rotation": TURN, "translation": [30, -7, 100], "scale": 0.25}
    pickle.loads(pickle.dumps(scene.transformed(**move))).save(tmp_path / "moved.wildsplat")
    moved = Scene.load(tmp_path / "moved.wildsplat")
    np.testing.assert_array_equal(moved.views[1].depth, scene.views[1].depth / 4, strict=True)
    look = reconstructor.look(shots[4].rgb)
    pictures = [reconstructor.restyle(s, look).render(s.cameras[1]).rgb for s in (scene, moved)]
    assert psnr(*pictures) > 45
    found, truth = reconstructor.locate(moved, shots[3].rgb), moved.cameras[3]
    assert np.linalg.norm(found.position - truth.position) < 0.25
    np.testing.assert_allclose(
        found.world_to_camera[:, :3], truth.world_to_camera[:, :3], atol=0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": np.diag([1, -1, 1])}, "rotation is mirrored"),
        ({"rotation": [0, 90, 0]}, r"shape \[3, 3\]"),
        ({"matrix": np.diag([1, 2, 1, 1])}, "matrix is not rigid"),
        ({"matrix": np.zeros((4, 4))}, "scale must be"),
        ({"matrix": np.eye(4), "scale": 2}, "either"),
        ({"scale": -1}, "scale must be"),
        ({"translation": [0, np.nan, 0]}, "not finite"),
    ],
)
def test_what_is_no_similarity_is_refused(random_gaussians, options, message):
    with pytest.raises(WildSplatError, match=message):
        Scene(random_gaussians(3)).transformed(**options)
