import itertools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.solver import pairs, rough, solve, solve_cameras
from wildsplat_sdk.solver.features import detect_features, levelled_grey
from wildsplat_sdk.solver.geometry import epipolar_errors, project


def focals(cameras):
    return np.array([camera.intrinsics[0, 0] for camera in cameras])


def turned(camera, degrees, zoom=1.0):
    turn = Rotation.from_euler("yx", [degrees, degrees / 3], degrees=True).as_matrix()
    intrinsics = camera.intrinsics @ np.diag([zoom, zoom, 1])
    return replace(camera, world_to_camera=turn @ camera.world_to_camera[:3], intrinsics=intrinsics)


def test_tourist_photos_get_their_true_poses_and_lenses(solution, tourists, pose_errors):
    truth = [shot.camera for shot in tourists]
    assert solution.reasons == [None] * 5
    assert pose_errors(solution.cameras, truth).max() < 1
    np.testing.assert_allclose(focals(solution.cameras), focals(truth), rtol=0.01)


def test_fast_cameras_are_nearly_as_good_and_need_no_fine_features(
    tourists, pose_errors, monkeypatch
):
    monkeypatch.setattr(rough, "detect_features", None)
    found = solve_cameras([shot.rgb for shot in tourists], fast=True)
    assert np.median(pose_errors(found.cameras, [shot.camera for shot in tourists])) < 0.5


@pytest.mark.parametrize("starved", [[0], [0, 1, 2, 3]], ids=["one", "all"])
def test_photos_that_coarse_features_cannot_place_get_fine_ones(
    tourists, pose_errors, monkeypatch, starved
):
    shots = tourists[:4]
    greys = [levelled_grey(shots[k].rgb) for k in starved]

    def coarse(grey, effort):
        found = detect_features(grey, effort)
        if any(np.array_equal(grey, other) for other in greys):
            noise = np.random.default_rng(int(grey.sum())).permutation(found.descriptors)
            return replace(found, descriptors=noise)
        return found

    monkeypatch.setattr(solve, "detect_features", coarse)
    found = solve_cameras([shot.rgb for shot in shots], fast=True)
    assert found.reasons == [None] * 4
    assert pose_errors(found.cameras, [shot.camera for shot in shots]).max() < 2


def test_true_matches_lie_on_the_epipolar_lines(solution, tourists, surface):
    for a, b in itertools.combinations(range(5), 2):
        pixels, points = surface(tourists[a])
        seen = project(tourists[b].camera, points)
        errors = epipolar_errors(solution.cameras[a], solution.cameras[b], pixels, seen)
        assert np.quantile(errors, 0.9) < 0.1


def test_the_world_is_upright_centred_and_a_few_units_deep(solution, tourists):
    for camera, shot in zip(solution.cameras, tourists, strict=True):
        down = camera.world_to_camera[:3, 1] @ shot.camera.world_to_camera[:3, 1]
        assert down > np.cos(np.radians(1.5))
        centre = project(camera, np.zeros(3))
        assert 0 < centre.real < camera.width and 0 < centre.imag < camera.height
    assert 2 < np.median([np.linalg.norm(camera.position) for camera in solution.cameras]) < 4


def test_order_threads_and_copies_change_no_byte(solution, tourists):
    order, steps = [3, 1, 4, 0, 1, 2], []
    cv_threads = cv2.getNumThreads()
    again = solve_cameras(
        [tourists[k].rgb for k in order], threads=2, progress=lambda *step: steps.append(step)
    )
    for k, camera in zip(order, again.cameras, strict=True):
        np.testing.assert_array_equal(camera.world_to_camera, solution.cameras[k].world_to_camera)
        np.testing.assert_array_equal(camera.intrinsics, solution.cameras[k].intrinsics)
    assert len(again.landmarks.sizes) == len(order)
    assert dict(steps) == {"finding features": 1, "matching photos": 1, "placing cameras": 1}
    assert cv2.getNumThreads() == cv_threads


def test_photos_from_one_camera_get_one_focal_length(square):
    lens = {"intrinsics": [[480, 0, 256], [0, 480, 192], [0, 0, 1]], "width": 512, "height": 384}
    photos = [square.photograph(replace(camera, **lens)).rgb for camera in square.cameras(4)]
    found = focals(solve_cameras(photos).cameras)
    assert len(set(found)) == 1
    assert found[0] == pytest.approx(480, rel=0.01)


def test_gravity_is_found_when_every_photo_tilts_up_alike(square):
    _, height, distance = square.cameras(1)[0].position
    lens = {"focal": 420, "width": 512, "height": 384}
    truth = [
        Camera.looking_at((x, square.bounds[0][1], 0), position=(x, height, 0.8 * distance), **lens)
        for x in (-8, -2, 3, 9)
    ]
    assert truth[0].world_to_camera[2, 1] < -np.sin(np.radians(25))
    photos = [square.photograph(camera).rgb for camera in truth]
    found = solve_cameras(photos, focal_priors=[420] * 4).cameras[0]
    assert found.world_to_camera[:3, 1] @ truth[0].world_to_camera[:3, 1] > np.cos(np.radians(1.5))


def test_photos_that_do_not_belong_are_left_out_with_reasons(tourists, lookalike, pose_errors):
    own = tourists[:4]
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    black, tiny = np.zeros((200, 300, 3), np.uint8), np.zeros((1, 1, 3), np.uint8)
    found = solve_cameras([*(shot.rgb for shot in own), lookalike[0], noise, black, tiny])
    assert found.cameras[4:] == [None] * 4
    expected = ["photos", "nothing that", "no detail", "too small: 1 by 1"]
    for words, reason in zip(expected, found.reasons[4:], strict=True):
        assert words in reason
    assert pose_errors(found.cameras[:4], [shot.camera for shot in own]).max() < 2
    assert len(found.landmarks.sizes) == 4


def test_two_shots_from_one_spot_share_a_position(square, tourists):
    second = square.photograph(turned(tourists[0].camera, 8, 1.2), "sunset")
    a, b, c, _ = solve_cameras([second.rgb, *(shot.rgb for shot in tourists[:3])]).cameras
    assert np.linalg.norm(a.position - b.position) < 0.02 * np.linalg.norm(b.position - c.position)
    assert a.intrinsics[0, 0] / b.intrinsics[0, 0] == pytest.approx(1.2, rel=0.01)


def test_a_wrong_focal_prior_is_overruled(tourists):
    true = focals([shot.camera for shot in tourists[:4]])
    priors = [true[0] / 2, true[1], None, true[3]]
    found = solve_cameras([shot.rgb for shot in tourists[:4]], focal_priors=priors)
    np.testing.assert_allclose(focals(found.cameras), true, rtol=0.02)


def test_many_photos_are_not_matched_all_with_all(square, monkeypatch, pose_errors):
    shots, matched = square.tourist_photos(18, size=320), []
    match_pair = pairs.Matcher.pair
    monkeypatch.setattr(pairs.Matcher, "pair", lambda *a: matched.append(a[1:3]) or match_pair(*a))
    cameras = solve_cameras([shot.rgb for shot in shots]).cameras
    assert 0 < len(set(matched)) < 18 * 17 / 2 * 0.6
    assert np.median(pose_errors(cameras, [shot.camera for shot in shots])) < 1


def test_photos_without_parallax_are_refused(square, tourists):
    photo, camera = tourists[0].rgb, tourists[0].camera
    panned = square.photograph(turned(camera, 12), "overcast").rgb
    for other in (photo.copy(), panned, photo[60:, 150:]):
        with pytest.raises(WildSplatError, match="no parallax"):
            solve_cameras([photo, other])


def test_photos_that_do_not_connect_are_refused(tourists, lookalike):
    blanks = [np.full((64, 64, 3), level, np.uint8) for level in range(20)]
    for photos in ([tourists[0].rgb, lookalike[1]], blanks):
        with pytest.raises(WildSplatError, match="No two photos connect"):
            solve_cameras(photos)


@pytest.mark.parametrize(
    ("count", "priors", "words"),
    [
        (1, None, "from 2 to 128 photos"),
        (129, None, "from 2 to 128 photos"),
        (2, [500.0], "one focal prior for each"),
        (2, [500.0, float("nan")], "positive number"),
    ],
)
def test_bad_arguments_are_refused(count, priors, words):
    photos = [np.full((8, 8, 3), level, np.uint8) for level in range(count)]
    with pytest.raises(WildSplatError, match=words):
        solve_cameras(photos, focal_priors=priors)


def test_real_tourist_photos_agree_with_colmap_on_the_whole_set(shared, pose_errors):
    folder = shared / "scenes" / "notre_dame"
    views = json.loads((folder / "cameras.json").read_text())["views"][:4]
    truth = [
        Camera(
            intrinsics=view["K"],
            world_to_camera=view["world_to_camera"],
            width=view["width"],
            height=view["height"],
        )
        for view in views
    ]
    photos = [np.array(Image.open(folder / "images" / view["image"])) for view in views]
    assert pose_errors(solve_cameras(photos).cameras, truth).max() < 3
