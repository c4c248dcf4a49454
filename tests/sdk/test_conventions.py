"""One rig, written down as each source would, gives one scene."""

import json
from dataclasses import replace
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera
from wildsplat_sdk.synthetic import Label

BARREL = [-0.25, 0.08, 0.004, -0.003]


def opengl_pose(camera):
    right, down, forward, centre = camera.camera_to_world.T
    return np.column_stack([right, -down, -forward, centre])


def from_first_centre(camera):
    return camera.intrinsics - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]


def opengl(camera):
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    w, h = camera.width, camera.height
    projection = [
        [2 * fx / w, 0, 1 - 2 * cx / w, 0],
        [0, 2 * fy / h, 2 * cy / h - 1, 0],
        [0, 0, -1, -0.2],
        [0, 0, -1, 0],
    ]
    pose = opengl_pose(camera)
    return Camera.from_opengl(camera_to_world=pose, projection=projection, width=w, height=h)


def arkit(camera):
    size = {"width": camera.width, "height": camera.height}
    pose, k = opengl_pose(camera), from_first_centre(camera)
    return Camera.from_arkit(transform=np.float32(pose), intrinsics=np.float32(k), **size)


def arcore(camera):
    return Camera.from_arcore(
        translation=camera.position,
        quaternion_xyzw=Rotation.from_matrix(opengl_pose(camera)[:3, :3]).as_quat(),
        focal_length=camera.intrinsics.diagonal()[:2],
        principal_point=camera.intrinsics[:2, 2],
        width=camera.width,
        height=camera.height,
    )


def ros(camera, frame):
    info = Message(k=from_first_centre(camera).ravel(), p=None, d=camera.distortion[:5])
    info.width, info.height, info.distortion_model = camera.width, camera.height, "plumb_bob"
    info.binning_x = info.binning_y = 0
    info.roi = Message(x_offset=0, y_offset=0, width=0, height=0)
    right, down, forward, centre = camera.camera_to_world.T
    axes = (right, down, forward) if frame == "optical" else (forward, -right, -down)
    return Camera.from_ros(info, np.column_stack([*axes, centre]), frame=frame)


def colmap(cameras, folder):
    with (folder / "cameras.txt").open("w") as lenses, (folder / "images.txt").open("w") as images:
        for number, camera in enumerate(cameras):
            (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
            size, pose = (camera.width, camera.height), camera.world_to_camera
            print(number, "OPENCV", *size, fx, fy, cx, cy, *camera.distortion[:4], file=lenses)
            turn = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
            print(number, *turn, *pose[:3, 3], number, f"{number}.png\n", file=images)
    return folder


def transforms(cameras, folder):
    (fx, _, cx), (_, fy, cy), _ = cameras[0].intrinsics
    top = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy}
    top |= zip(("k1", "k2", "p1", "p2"), cameras[0].distortion, strict=False)
    top["frames"] = [
        {"file_path": f"{number}.png", "transform_matrix": opengl_pose(camera).tolist()}
        for number, camera in enumerate(cameras)
    ]
    (folder / "transforms.json").write_text(json.dumps(top))
    return folder


WRITERS = {
    "opengl": lambda cameras, _: map(opengl, cameras),
    "arkit": lambda cameras, _: map(arkit, cameras),
    "arcore": lambda cameras, _: map(arcore, cameras),
    "ros optical": lambda cameras, _: [ros(camera, "optical") for camera in cameras],
    "ros body": lambda cameras, _: [ros(camera, "body") for camera in cameras],
    "colmap": colmap,
    "transforms": transforms,
}
PINHOLE_ONLY = ("opengl", "arkit", "arcore")


def through_a_barrel(place, camera):
    """From a wider picture, since such a lens sees more."""
    k, margin = from_first_centre(camera), 60
    wide = replace(
        camera,
        intrinsics=camera.intrinsics + margin * np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]]),
        width=camera.width + 2 * margin,
        height=camera.height + 2 * margin,
    )
    grid = np.dstack(np.meshgrid(range(camera.width), range(camera.height))).astype(np.float32)
    sources = cv2.undistortPoints(grid.reshape(-1, 1, 2), k, np.array(BARREL), P=k) + margin
    return cv2.remap(place.photograph(wide).rgb, sources.reshape(grid.shape), None, cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def rigs(reconstructor, place, off_centre):
    """Without and with distortion: the photos, their cameras, and the scene that those give."""
    plain = [shot.camera for shot in off_centre[::3]]
    bent = [replace(camera, distortion=BARREL) for camera in plain]
    return [
        (photos, cameras, reconstructor.reconstruct(photos, cameras=cameras, quality="fast"))
        for photos, cameras in (
            ([shot.rgb for shot in off_centre[::3]], plain),
            ([through_a_barrel(place, camera) for camera in plain], bent),
        )
    ]


def test_the_rig_gives_the_true_place_with_and_without_distortion(rigs, off_centre):
    truth = off_centre[1]
    for *_, scene in rigs:
        errors = abs(scene.render(truth.camera).depth / truth.depth - 1)
        assert np.median(errors[truth.labels == Label.BUILDING]) < 0.015


@pytest.mark.parametrize("name", WRITERS)
def test_each_convention_gives_the_same_scene(reconstructor, rigs, off_centre, tmp_path, name):
    photos, cameras, expected = rigs[name not in PINHOLE_ONLY]
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
    written = WRITERS[name](cameras, tmp_path)
    scene = reconstructor.reconstruct(tmp_path, cameras=written, quality="fast")
    for ours, theirs in zip(scene.cameras, expected.cameras, strict=True):
        assert np.allclose(ours.intrinsics, theirs.intrinsics, atol=1e-4)
        assert np.allclose(ours.world_to_camera, theirs.world_to_camera, atol=1e-4)
    ours, theirs = (found.render(off_centre[1].camera) for found in (scene, expected))
    assert np.nanmedian(abs(ours.depth / theirs.depth - 1)) < 1e-3
    assert abs(ours.rgb - theirs.rgb).mean() < 1 / 255
