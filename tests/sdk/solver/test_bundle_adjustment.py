from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import wildsplat_sdk._core as _core
from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.solver.features import as_rows
from wildsplat_sdk.solver.geometry import project
from wildsplat_sdk.solver.model import FocalPrior, Model
from wildsplat_sdk.solver.tracks import Tracks

POINTS = np.random.default_rng(0).uniform(-1, 1, (40, 3))
SPOTS = [(-2, 0.3, -4), (0, -1, -5), (1.5, 0.5, -3), (3, -0.5, -4)]
FREE = {view: FocalPrior(600, 10, view) for view in range(4)}


def rig(focals=(500, 900, 450, 700)):
    return {
        view: Camera.looking_at(
            (0.3 * view, 0, 0), position=spot, focal=focal, width=640, height=480
        )
        for view, (spot, focal) in enumerate(zip(SPOTS, focals, strict=True))
    }


def sightings(cameras, points=POINTS, noise=0.0):
    pixels = np.stack([project(camera, points) for camera in cameras.values()], 1).ravel()
    pixels += np.random.default_rng(1).normal(0, noise, (len(pixels), 2)) @ [1, 1j]
    names, views = np.divmod(np.arange(len(pixels)), len(cameras))
    return Tracks(len(points), names, views, names, pixels, np.full(len(pixels), 0.5))


def nudged(camera, step):
    pose = camera.world_to_camera[:3].copy()
    pose[:, :3] = Rotation.from_rotvec(step[:3]).as_matrix() @ pose[:, :3]
    pose[:, 3] += step[3:6]
    zoom = np.diag([np.exp(step[6]), np.exp(step[6]), 1])
    return replace(camera, world_to_camera=pose, intrinsics=camera.intrinsics @ zoom)


def shaken(cameras):
    steps = np.random.default_rng(2).normal(0, [0.01] * 3 + [0.05] * 3 + [0.1], (4, 7))
    return {view: nudged(camera, steps[view]) for view, camera in cameras.items()}


def focals(model):
    return [camera.intrinsics[0, 0] for camera in model.cameras.values()]


def test_it_recovers_exact_cameras_despite_outliers(pose_errors):
    tracks = sightings(rig())
    tracks.pixels[::17] += 40 + 25j
    model = Model.triangulate(shaken(rig()), tracks, 500).adjusted(FREE, tolerance=1e-6)
    model = model.settled(tracks, FREE).adjusted(FREE, tolerance=1e-9)
    assert len(model.inliers) == len(tracks) - len(tracks.pixels[::17])
    assert pose_errors(model.cameras.values(), rig().values()).max() < 1e-3
    np.testing.assert_allclose(focals(model), [500, 900, 450, 700], rtol=1e-4)


def test_scipy_cannot_lower_the_cost_further():
    tracks = sightings(rig(), POINTS[:15], noise=0.5)
    priors = {view: FocalPrior(600, 0.2, view) for view in range(4)}
    model = Model.triangulate(rig(), tracks, 500).adjusted(priors, tolerance=1e-9)

    def residuals(x):
        cameras = [nudged(c, x[7 * view : 7 * view + 7]) for view, c in model.cameras.items()]
        points = model.positions + x[28:].reshape(-1, 3)
        misses = (np.stack([project(c, points) for c in cameras], 1).ravel() - tracks.pixels) / 0.5
        zooms = np.log([c.intrinsics[0, 0] / 600 for c in cameras]) / 0.2
        robust = misses / abs(misses) * np.sqrt(4 * np.log1p(abs(misses) ** 2 / 4))
        return np.append(as_rows(robust), np.sqrt(9 * np.log1p(zooms**2 / 9)))

    start = np.zeros(28 + 45)
    best = least_squares(residuals, start, max_nfev=5)
    assert 2 * best.cost == pytest.approx((residuals(start) ** 2).sum(), abs=1e-3)


def test_cameras_of_one_lens_end_with_one_focal_length():
    truth = rig((550, 550, 550, 800))
    priors = FREE | dict.fromkeys((1, 2), FREE[0])
    model = Model.triangulate(shaken(truth), sightings(truth, noise=0.1), 500).adjusted(priors)
    assert len(set(focals(model)[:3])) == 1
    np.testing.assert_allclose(focals(model), [550, 550, 550, 800], rtol=0.02)


def test_fixed_cameras_stay_and_hold_the_frame():
    truth = rig()
    start = Model.triangulate(truth | {3: shaken(truth)[3]}, sightings(truth), 500)
    model = start.adjusted(FREE, fixed=(0, 1, 2), tolerance=1e-9)
    for view, camera in model.cameras.items():
        atol = 1e-4 if view == 3 else 1e-12
        np.testing.assert_allclose(camera.world_to_camera, truth[view].world_to_camera, atol=atol)


def test_triangulation_drops_a_stray_sighting_and_knows_what_has_no_depth():
    points = np.array([[0.2, 0.1, 0.5], [0, 0, 1e9]])
    tracks = sightings(rig(), points)
    tracks.pixels[0] += 30j
    model = Model.triangulate(rig(), tracks, 4)
    assert model.inliers.views.tolist() == [1, 2, 3, 0, 1, 2, 3]
    np.testing.assert_allclose(model.positions, [points[0], [np.nan] * 3], atol=1e-9)


@pytest.mark.parametrize(
    ("points", "cameras", "sigmas", "words"),
    [
        ([0, 0], [0, 4], [1, 1], "4 cameras"),
        ([1, 0], [0, 1], [1, 1], "Sort"),
        ([0, 0], [0, 1], [1, 0], "positive sigma"),
        ([0, 0], [0], [1, 1], "one camera"),
    ],
)
def test_malformed_observations_are_refused(points, cameras, sigmas, words):
    seen = _core.Observations(points, cameras, np.zeros((2, 2)), sigmas)
    with pytest.raises(WildSplatError, match=words):
        _core.triangulate(list(rig().values()), seen, 2, 4.0)
