import json
import shutil
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.camera_files import load_cameras, match_cameras, save_cameras
from wildsplat_sdk.photos import Photo, Skipped, load_photos

COLMAP = Path(__file__).parent / "data/colmap"
POINT = (1.5, -1, 4, 1)
LINES = (COLMAP / "text/images.txt").read_text().splitlines()[4:]
SEEN_BY_COLMAP = {
    image.split()[-1]: np.array(points.split()[:2], float)
    for image, points in zip(LINES[::2], LINES[1::2], strict=True)
}
OPENGL_POSE = [[1, 0, 0, 1], [0, 0, -1, -4], [0, 1, 0, 2], [0, 0, 0, 1]]  # looks along +y, z up


def pixel(camera, point=POINT):
    seen = camera.intrinsics @ camera.world_to_camera[:3] @ point
    return seen[:2] / seen[2]


def dot_at(position):
    y, x = np.mgrid[:120, :160] + 0.5
    return np.exp(-((x - position[0]) ** 2 + (y - position[1]) ** 2) / 8)


def centroid(photo):
    weights = photo.pixels[..., 0].astype(float)
    y, x = np.indices(weights.shape) + 0.5
    centre = np.array([(x * weights).sum(), (y * weights).sum()]) / weights.sum()
    return centre * photo.width / weights.shape[1]


def blank(name, width=160, height=120):
    pixels = np.zeros((3, 4, 3), np.uint8)
    return Photo(name=name, pixels=pixels, width=width, height=height, path=Path(name))


def at(x):
    return Camera.looking_at((x, 0, 1), position=(x, 0, 0), focal=100, width=160, height=120)


def transforms(folder, frame=None, **top):
    frames = [{"file_path": "./train/r_0", "transform_matrix": OPENGL_POSE} | (frame or {})]
    (folder / "transforms.json").write_text(json.dumps(top | {"frames": frames}))
    return folder


def assert_same(first, second):
    assert list(first) == list(second)
    for a, b in zip(first.values(), second.values(), strict=True):
        for key, value in vars(a).items():
            assert np.allclose(value, getattr(b, key), rtol=0, atol=1e-12)


@pytest.mark.parametrize("form", ["text", "binary"])
def test_every_lens_is_undistorted_to_its_pinhole(form, tmp_path):
    for name, position in SEEN_BY_COLMAP.items():
        Image.fromarray(np.uint8(255 * dot_at(position))).save(tmp_path / name)
    photos, cameras = match_cameras(COLMAP / form, load_photos(tmp_path, long_side=120))
    assert len(photos) == 11
    for photo, camera in zip(photos, cameras, strict=True):
        assert not camera.distorted and (camera.width, camera.height) == (160, 120)
        assert abs(centroid(photo) - pixel(camera)).max() < 0.1, photo.name
        moved = np.linalg.norm(pixel(camera) - SEEN_BY_COLMAP[photo.name])
        assert moved < 1e-9 if "pinhole" in photo.name else moved > 0.5


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_colmap_cameras_follow_a_photo_that_exif_turns(orientation, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(np.uint8(255 * dot_at(SEEN_BY_COLMAP["opencv.png"])))
    stored.save(tmp_path / "opencv.png", exif=exif)
    (photo,), (camera,) = match_cameras(COLMAP / "text", load_photos(tmp_path))
    assert abs(centroid(photo) - pixel(camera)).max() < 0.1
    save_cameras(tmp_path / "own.json", {photo.name: camera})
    _, (again,) = match_cameras(tmp_path / "own.json", load_photos(tmp_path))
    assert np.allclose(pixel(again), pixel(camera))


def test_a_model_is_found_from_its_parents_and_its_files(tmp_path):
    shutil.copytree(COLMAP / "binary", tmp_path / "sparse/0")
    for path in ("", "sparse", "sparse/0", "sparse/0/images.bin"):
        assert_same(load_cameras(tmp_path / path), load_cameras(COLMAP / "text"))


def test_text_models_as_people_edit_them(tmp_path):
    shutil.copy(COLMAP / "text/cameras.txt", tmp_path)
    for between in ("\r\n", "\n\n", "\n\n\n"):
        text = between.join(LINES[::2]).replace(" radial.png", " my day 1.png")
        (tmp_path / "images.txt").write_text(text, "utf-8-sig")
        cameras = load_cameras(tmp_path)
        assert len(cameras) == 11 and cameras["my day 1.png"].distortion[1] == 0.05


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("cameras.txt", "3 SIMPLE_RADIAL", "3 FOV", "line 6: the camera model FOV"),
        ("cameras.txt", "59 -0.12\n", "59\n", "line 6: SIMPLE_RADIAL's parameter list"),
        ("cameras.txt", "-0.12", "-0,12", "line 6: .* '-0,12'"),
        ("cameras.txt", "2 PINHOLE", "1 PINHOLE", "camera 1 is listed twice"),
        pytest.param("cameras.txt", "2 PIN", "2" * 5000 + " PIN", "expected CAMERA_ID", id="id"),
        pytest.param("images.txt", "\n2 0.9", f"\n{'2' * 5000} 0.9", "expected IMAGE_ID", id="id"),
        pytest.param("images.txt", " 2 pin", f" {'2' * 5000} pin", "expected IMAGE_ID", id="id"),
        ("images.txt", " 2 pinhole", " 20 pinhole", "line 7: pinhole.png uses camera 20"),
        ("images.txt", " pinhole.png", " radial.png", "radial.png is listed twice"),
        ("images.txt", " pinhole.png", "", "line 7: expected IMAGE_ID"),
        ("images.txt", "\n2 0.99", "\n2 0.5", "line 7: The quaternion has length"),
    ],
)
def test_faults_in_a_text_model_are_located(tmp_path, file, old, new, cause):
    shutil.copytree(COLMAP / "text", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(WildSplatError, match=cause):
        load_cameras(tmp_path)


@pytest.mark.parametrize("file", ["cameras.bin", "images.bin"])
def test_a_cut_or_lying_binary_model_is_refused(tmp_path, file):
    shutil.copytree(COLMAP / "binary", tmp_path, dirs_exist_ok=True)
    whole = (tmp_path / file).read_bytes()
    for data in [whole[:end] for end in range(0, len(whole), 37)] + [
        struct.pack("<Q", 1 << 62) + whole[8:]
    ]:
        (tmp_path / file).write_bytes(data)
        with pytest.raises(WildSplatError, match=f"{file}: the file is cut short"):
            load_cameras(tmp_path)


def test_saved_cameras_load_again(tmp_path):
    cameras = load_cameras(COLMAP / "text")
    save_cameras(tmp_path / "transforms.json", cameras | {"left out.jpg": None})
    assert_same(load_cameras(tmp_path), cameras)


def test_nerfstudio_axes_and_per_frame_values(tmp_path):
    shared = {"fl_x": 100, "fl_y": 110, "cx": 70, "cy": 50, "w": 160.0, "h": 120.0, "k1": 0.1}
    (camera,) = load_cameras(transforms(tmp_path, **shared)).values()
    assert np.allclose(pixel(camera, (2, 1, 3, 1)), (90, 28))
    assert camera.distortion[0] == 0.1
    (camera,) = load_cameras(transforms(tmp_path, {"fl_x": 200}, **shared)).values()
    assert np.allclose(pixel(camera, (2, 1, 3, 1)), (110, 10))


def test_blender_files_take_their_size_from_the_images(tmp_path):
    transforms(tmp_path, camera_angle_x=np.pi / 2)
    with pytest.raises(WildSplatError, match='"w" and "h"'):
        load_cameras(tmp_path)
    _, (camera,) = match_cameras(tmp_path, [blank("r_0.png")])
    assert np.allclose(camera.intrinsics, [[80, 0, 80], [0, 80, 60], [0, 0, 1]])
    (tmp_path / "train").mkdir()
    Image.new("RGB", (40, 30)).save(tmp_path / "train/r_0.png")
    assert load_cameras(tmp_path)["./train/r_0"].intrinsics[0, 0] == pytest.approx(20)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({}, "no focal length"),
        ({"camera_angle_x": 40}, "in radians"),
        ({"fl_x": "wide"}, '"fl_x" must be numbers'),
        ({"fl_x": None, "fl_y": 9}, '"fl_x" is not finite'),
        ({"fl_x": 9, "camera_model": "EQUIRECTANGULAR"}, "EQUIRECTANGULAR is not supported"),
        ({"fl_x": 9, "transform_matrix": np.transpose(OPENGL_POSE).tolist()}, "is transposed"),
    ],
)
def test_faults_in_transforms_name_their_frame(tmp_path, frame, cause):
    with pytest.raises(WildSplatError, match=f"frame ./train/r_0: .*{cause}"):
        load_cameras(transforms(tmp_path, frame, w=160, h=120))


def test_names_match_across_folders_case_accents_and_formats():
    names = [
        "images\\A.JPG",
        "left/1.png",
        "right/1.png",
        "e\u0301.jpg",
        "./b.v2",
        "c.png",
        "c.jpg",
    ]
    given = ["a.jpg", "right/1.png", "left/1.png", "\u00e9.png", "b.v2.png", "c.jpg", "other.jpg"]
    photos, cameras = match_cameras(
        {name: at(x) for x, name in enumerate(names)}, [blank(name) for name in given]
    )
    assert [camera.position[0] for camera in cameras[:-1]] == [0, 2, 1, 3, 4, 6]
    assert cameras[-1] is None and isinstance(photos[-1], Photo)


def test_a_list_stays_aligned_and_is_rescaled():
    given = [Skipped("a", "cut off"), blank("b", 1333, 1000), blank("c")]
    photos, cameras = match_cameras([at(0), at(1), None], given)
    assert [type(photo) for photo in photos] == [Skipped, Photo, Photo]
    assert cameras[0] is None and cameras[1].position[0] == 1
    assert np.allclose(cameras[1].intrinsics[:2, 2], (666.5, 500))


def test_cameras_that_do_not_fit_are_refused(tmp_path):
    for cameras, cause in [
        ([replace(at(0), height=90)], "a.jpg: the photo is 160x120 .* another aspect ratio"),
        ([at(0), at(1)], "2 cameras were given for 1 photos"),
        ([np.eye(4)], "a.jpg: its camera is a ndarray"),
        (at(0), "must be a path, a Lens, a mapping or a list"),
        ({"b.jpg": at(0)}, "No camera is named after a photo"),
        ({"x/a.jpg": at(0), "y/a.jpg": at(1)}, "could be y/a.jpg or x/a.jpg"),
        (tmp_path, "neither transforms.json nor a COLMAP model"),
        (tmp_path / "gone.json", "No such file"),
    ]:
        with pytest.raises(WildSplatError, match=cause):
            match_cameras(cameras, [blank("a.jpg")])
