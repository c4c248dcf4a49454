"""Seeded properties of camera conversions and camera files."""

import struct
from dataclasses import replace
from types import SimpleNamespace as Message

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera
from wildsplat_sdk.camera_files import load_cameras, save_cameras
from wildsplat_sdk.matrices import quaternion_of

ANGLE = st.sampled_from([0, 90, 180, -90]) | st.floats(-180, 180)
ROTATIONS = st.tuples(ANGLE, ANGLE, ANGLE).map(
    lambda a: Rotation.from_euler("xyz", a, degrees=True)
)
COORDINATE = st.floats(-10, 10) | st.floats(-7e6, 7e6)
Y_UP, BODY = np.diag([1, -1, -1]), np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


@st.composite
def cameras(draw):
    width, height = draw(st.integers(1, 9000)), draw(st.integers(1, 9000))
    fx, fy = draw(st.floats(10, 1e5)), draw(st.floats(10, 1e5))
    cx, cy = draw(st.floats(-0.2, 1.2)) * width, draw(st.floats(-0.2, 1.2)) * height
    rotation, position = draw(ROTATIONS).as_matrix(), draw(st.tuples(*[COORDINATE] * 3))
    return Camera(
        intrinsics=[[fx, 0, cx], [0, fy, cy], [0, 0, 1]],
        world_to_camera=np.column_stack([rotation, -rotation @ position]),
        width=width,
        height=height,
    )


def assert_same(found, camera):
    np.testing.assert_allclose(found.intrinsics, camera.intrinsics, atol=1e-8)
    np.testing.assert_allclose(
        found.camera_to_world[:, :3], camera.camera_to_world[:, :3], atol=1e-9
    )
    np.testing.assert_allclose(found.position, camera.position, rtol=0, atol=1e-6)
    np.testing.assert_allclose(found.distortion, camera.distortion)
    assert (found.width, found.height, found.fisheye) == (
        camera.width,
        camera.height,
        camera.fisheye,
    )


@given(cameras())
def test_every_convention_gives_the_camera_back(camera):
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    w, h, axes = camera.width, camera.height, camera.camera_to_world[:3, :3]
    size, from_centre = {"width": w, "height": h}, [[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]]
    opengl = np.column_stack([axes @ Y_UP, camera.position])
    projection = [
        [2 * fx / w, 0, 1 - 2 * cx / w, 0],
        [0, 2 * fy / h, 2 * cy / h - 1, 0],
        [0, 0, -1, -0.2],
        [0, 0, -1, 0],
    ]
    roi = Message(x_offset=0, y_offset=0, width=0, height=0)
    info = Message(
        k=from_centre, d=[], p=[], distortion_model="", binning_x=0, binning_y=0, roi=roi, **size
    )
    for found in (
        Camera.from_opengl(camera_to_world=opengl, projection=projection, **size),
        Camera.from_arkit(transform=opengl, intrinsics=from_centre, **size),
        Camera.from_arcore(
            translation=camera.position,
            quaternion_xyzw=Rotation.from_matrix(axes @ Y_UP).as_quat(),
            focal_length=(fx, fy),
            principal_point=(cx, cy),
            **size,
        ),
        Camera.from_ros(info, camera.camera_to_world),
        Camera.from_ros(info, np.column_stack([axes @ BODY, camera.position]), frame="body"),
        camera.resized(77, 13).resized(w, h),
    ):
        assert_same(found, camera)


@given(cameras(), st.text(), st.lists(st.floats(-1, 1), max_size=8), st.booleans())
def test_a_transforms_file_gives_the_camera_back(tmp_path, camera, name, terms, fisheye):
    camera = replace(camera, distortion=terms[:4] if fisheye else terms, fisheye=fisheye)
    save_cameras(tmp_path / "transforms.json", {name: camera})
    assert_same(load_cameras(tmp_path)[name], camera)


@given(cameras(), st.from_regex(r"\w([\w /.]*\w)?", fullmatch=True))
def test_both_forms_of_a_colmap_model_give_the_camera_back(tmp_path, camera, name):
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    lens = (camera.width, camera.height, fx, fy, cx, cy)
    turn = Rotation.from_matrix(camera.world_to_camera[:3, :3])
    pose = (*turn.as_quat(scalar_first=True), *camera.world_to_camera[:3, 3])
    files = {
        "cameras.txt": " ".join(map(str, (7, "PINHOLE", *lens))).encode(),
        "images.txt": " ".join(map(str, (1, *pose, 7, name))).encode(),
        "cameras.bin": struct.pack("<QIiQQ4d", 1, 7, 1, *lens),
        "images.bin": struct.pack("<QI7dI", 1, 1, *pose, 7) + name.encode() + bytes(9),
    }
    for file, content in files.items():
        (tmp_path / file).write_bytes(content)
    for file in ("images.txt", "images.bin"):
        assert_same(load_cameras(tmp_path / file)[name], camera)


@given(ROTATIONS)
def test_a_rotations_quaternion_is_scipys(rotation):
    found = quaternion_of(rotation.as_matrix())
    assert abs(found @ rotation.as_quat(scalar_first=True)) > 1 - 1e-12 and found[0] >= 0
