from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.synthetic import (
    LIGHTINGS,
    Label,
    generate_place,
    generate_room,
    generate_town,
    random_lighting,
)


@pytest.fixture(scope="module")
def pair(place):
    cameras = sorted(place.cameras(8, size=480), key=lambda camera: camera.position[0])
    return [place.photograph(camera, "noon") for camera in cameras[3:5]]


def world_points(shot, label):
    y, x = np.nonzero(shot.labels == label)
    rays = np.linalg.inv(shot.camera.intrinsics) @ np.stack([x + 0.5, y + 0.5, np.ones(len(x))])
    pose = shot.camera.world_to_camera
    return (rays * shot.depth[y, x]).T @ pose[:3, :3] + shot.camera.position


def project(camera, points):
    seen = (points @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
    return (camera.intrinsics @ seen)[:2].T / seen[2, :, None], seen[2]


def test_depth_puts_the_ground_at_zero_and_the_sky_at_infinity(pair):
    for shot in pair:
        assert np.array_equal(np.isinf(shot.depth), shot.labels == Label.SKY)
        heights = world_points(shot, Label.GROUND)[:, 1]
        assert np.median(abs(heights)) < 1e-4
        assert abs(heights).max() < 0.025


def test_image_features_match_where_depth_and_cameras_say(pair):
    sift = cv2.SIFT_create(enable_precise_upscale=True)
    (first, a), (second, b) = (sift.detectAndCompute(shot.rgb, None) for shot in pair)
    matches = [m for m, n in cv2.BFMatcher().knnMatch(a, b, 2) if m.distance < 0.7 * n.distance]
    source = np.array([first[m.queryIdx].pt for m in matches]) + 0.5
    target = np.array([second[m.trainIdx].pt for m in matches]) + 0.5
    depth = pair[0].depth[tuple(source.astype(int).T[::-1])]
    solid, camera = np.isfinite(depth), pair[0].camera
    rays = np.column_stack([source, np.ones(len(source))]) @ np.linalg.inv(camera.intrinsics).T
    points = (rays[solid] * depth[solid, None]) @ camera.world_to_camera[:3, :3] + camera.position
    errors = np.linalg.norm(project(pair[1].camera, points)[0] - target[solid], axis=1)
    assert (errors < 1).sum() > 100
    assert np.median(errors) < 0.4


def test_a_small_shot_is_the_mean_of_a_large_one(place, pair):
    camera = pair[0].camera
    small = place.photograph(camera.resized(camera.width // 4, camera.height // 4), "noon")
    reduced = cv2.resize(pair[0].rgb, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    assert cv2.PSNR(small.rgb, reduced) > 32


def test_occluders_change_only_their_own_pixels(place, pair):
    clear = pair[0]
    crowded, other = (place.photograph(clear.camera, occluders=3, seed=seed) for seed in (0, 1))
    covered = crowded.labels == Label.OCCLUDER
    assert 0.01 < covered.mean() < 0.12
    assert not np.array_equal(covered, other.labels == Label.OCCLUDER)
    assert np.array_equal(crowded.depth, clear.depth)
    away = cv2.dilate(covered.astype(np.uint8), np.ones((7, 7))) == 0
    assert (abs(crowded.rgb.astype(int) - clear.rgb)[away] > 1).mean() < 1e-3


def test_light_changes_colour_and_casts_shadows_but_keeps_geometry(place):
    camera = place.cameras(1, size=160)[0]
    shots = {name: place.photograph(camera, name) for name in LIGHTINGS}
    assert all(np.array_equal(shot.depth, shots["noon"].depth) for shot in shots.values())
    assert shots["night"].rgb.mean() < shots["dusk"].rgb.mean() < shots["noon"].rgb.mean()
    red, _, blue = shots["sunset"].rgb.mean((0, 1))
    assert red > 1.2 * blue
    front, back = (
        place.photograph(camera, replace(LIGHTINGS["morning"], sun_azimuth=azimuth))
        for azimuth in (0, 180)
    )
    ground = front.labels == Label.GROUND
    assert (back.rgb[ground] < 0.85 * front.rgb[ground]).mean() > 0.2
    assert (back.rgb[ground] <= front.rgb[ground] + 1).mean() > 0.99


def test_seeds_decide_everything(place):
    first, again, other = (
        each.tourist_photos(2, size=96)
        for each in (place, generate_place(place.seed), generate_place(place.seed + 1))
    )
    assert all(np.array_equal(a.rgb, b.rgb) for a, b in zip(first, again, strict=True))
    assert not np.array_equal(first[0].rgb, other[0].rgb)
    assert first[0].lighting != first[1].lighting


def test_cameras_are_like_tourists(place):
    cameras = place.cameras(30)
    assert {(camera.width, camera.height) for camera in cameras} == {(640, 480), (480, 640)}
    assert all(1.5 <= -camera.position[1] <= 1.9 for camera in cameras)
    focals = [camera.intrinsics[0, 0] for camera in cameras]
    assert max(focals) > 1.4 * min(focals)


def test_textures_and_skies_can_come_from_folders(tmp_path, place):
    Image.new("RGB", (32, 16), (20, 200, 20)).save(tmp_path / "green.jpg")
    camera = place.cameras(1, size=64)[0]
    shot = generate_place(place.seed, textures=tmp_path).photograph(
        camera, random_lighting(0, skies=tmp_path)
    )
    assert np.array_equal(shot.depth, place.photograph(camera).depth)
    for label in (Label.SKY, Label.GROUND):
        red, green, _ = shot.rgb[shot.labels == label].mean(0)
        assert green > 2 * red


def test_bad_requests_are_named(place, tmp_path):
    camera = place.cameras(1)[0]
    with pytest.raises(WildSplatError, match="'teatime'"):
        place.photograph(camera, "teatime")
    with pytest.raises(WildSplatError, match="at most 2048"):
        place.photograph(camera.resized(4000, 3000))
    with pytest.raises(WildSplatError, match="no photos"):
        generate_place(textures=tmp_path)


@pytest.mark.parametrize("generate", [generate_town, generate_room])
def test_two_views_of_a_town_or_a_room_agree_on_its_surfaces(generate):
    place = generate(2)
    first, second = (place.photograph(camera) for camera in place.cameras(6, size=160)[:2])
    y, x = np.nonzero(np.isfinite(first.depth))
    rays = np.linalg.inv(first.camera.intrinsics) @ [x + 0.5, y + 0.5, np.ones(len(x))]
    relative = second.camera.world_to_camera @ first.camera.camera_to_world
    u, v, z = second.camera.intrinsics @ (
        relative[:3, :3] @ (rays * first.depth[y, x]) + relative[:3, 3:]
    )
    u, v = u / z, v / z
    inside = (z > 0) & (u > 0) & (u < second.camera.width) & (v > 0) & (v < second.camera.height)
    ratios = second.depth[v[inside].astype(int), u[inside].astype(int)] / z[inside]
    assert inside.mean() > 0.1
    assert np.mean(np.abs(ratios - 1) < 0.05) > 0.6
