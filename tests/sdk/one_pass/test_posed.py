import numpy as np
import pytest

from wildsplat_sdk import Scene, WildSplatError, _core
from wildsplat_sdk.progress import silent
from wildsplat_sdk.synthetic import Label

UTM = np.array([4e5, 90, 5.4e6])


def posed(network, shots, cameras=None):
    cameras = cameras or [shot.camera for shot in shots]
    return network.reconstruct([shot.rgb for shot in shots], cameras=cameras, quality="fast")


def depth_error(scene, camera, shot):
    error = np.abs(scene.render(camera).depth / shot.depth - 1)
    return np.median(error[shot.labels == Label.BUILDING])


@pytest.mark.parametrize(("count", "shift"), [(2, 0), (5, UTM)])
def test_a_stereo_pair_and_a_line_are_in_the_cameras_frame(stand_in, moved, line, count, shift):
    cameras = [moved(shot.camera, shift) for shot in line[:count]]
    scene = posed(stand_in(line, area=320 * 240), line[:count], cameras)
    assert scene.origin.any() == np.any(shift)
    assert depth_error(scene, moved(line[3].camera, shift), line[3]) < 0.005
    np.testing.assert_array_equal(scene.cameras[1].world_to_camera, cameras[1].world_to_camera)
    assert (scene.pose_report.steps, scene.pose_report.wrong) == (["aligned"], [])
    np.testing.assert_allclose(scene.pose_report.residuals, [(0, 0, 0, 1)] * count, atol=0.01)


def test_a_wrong_pose_is_measured_named_and_left_out(stand_in, moved, shots, tmp_path):
    cameras = [shot.camera for shot in shots[:5]]
    cameras[0] = moved(cameras[0], turn=(0, 10, 0))
    cameras[3] = moved(cameras[3], shift=(0.3, 0, 0))
    scene = posed(stand_in(shots), shots[:5], cameras)
    report = scene.pose_report
    np.testing.assert_allclose([r.turn for r in report.residuals], [10, 0, 0, 0, 0], atol=0.05)
    np.testing.assert_allclose([r.shift for r in report.residuals], [0, 0, 0, 0.3, 0], atol=0.05)
    assert (report.wrong, report.steps) == (["photo 0"], ["aligned", "left out wrong cameras"])
    assert "about 10 degrees" in scene.views[0].reason
    assert depth_error(scene, shots[0].camera, shots[0]) < 0.005
    scene.save(tmp_path / "scene.wildsplat")
    assert Scene.load(tmp_path / "scene.wildsplat").pose_report == report


def test_cameras_that_give_no_frame_are_refused(stand_in, moved, place, shots, line):
    network = stand_in(shots)
    flipped = [moved(shot.camera, turn=(180, 0, 0)) for shot in shots[:3]]
    with pytest.raises(WildSplatError, match="OpenCV axes"):
        posed(network, shots[:3], flipped)
    with pytest.raises(WildSplatError, match="at least 2"):
        posed(network, shots[:1])
    # A tracker's positions jitter, though the camera only turned.
    turning = [line[0], place.photograph(moved(line[0].camera, turn=(0, 8, 0)))]
    with pytest.raises(WildSplatError, match="one point, so they hold no depth"):
        posed(stand_in(turning), turning, [line[0].camera, moved(turning[1].camera, (0.004, 0, 0))])
    # The network errs too, here by about half a percent of the depth.
    turning = [line[0], place.photograph(moved(line[0].camera, (0.25, 0, 0), turn=(0, 8, 0)))]
    with pytest.raises(WildSplatError, match="one point, so they hold no depth"):
        posed(
            stand_in(turning),
            turning,
            [line[0].camera, moved(line[0].camera, (0.004, 0, 0), turn=(0, 8, 0))],
        )


def test_a_camera_encoder_is_given_the_cameras_in_the_networks_terms(stand_in, shots):
    seen = []
    network = stand_in(shots, takes_cameras=True, change=lambda found: seen.append(found) or found)
    pair = sorted(shots, key=lambda shot: shot.camera.width)[::5]  # portrait and landscape
    assert posed(network, pair).pose_report.steps == ["camera encoder", "aligned"]
    (given,) = network.model.engine("geometry").calls
    np.testing.assert_allclose(given["given_intrinsics"], seen[0]["intrinsics"], atol=1e-3)
    first, second = given["given_world_to_camera"]
    relative, truth = second @ np.linalg.inv(first), seen[0]["world_to_camera"][1]
    relative[:3, 3] *= np.linalg.norm(truth[:3, 3]) / np.linalg.norm(relative[:3, 3])
    np.testing.assert_allclose(relative, truth, atol=1e-4)


def test_a_refit_replaces_a_prediction_that_disagrees(stand_in, line):
    def too_long(outputs):
        outputs["intrinsics"][:, [0, 1], [0, 1]] *= 1.2
        outputs["depth"] *= 1.2
        return outputs

    def refit(inputs, residuals):
        assert inputs.keys() == {"images", "given_intrinsics", "given_world_to_camera"}
        assert residuals[0].zoom == pytest.approx(1.2, abs=1e-3)
        return answers.pop()(inputs)

    answers = [stand_in(line).model.engine("geometry").run, lambda inputs: None]
    core = _core.Reconstructor(stand_in(line, change=too_long, area=320 * 240).model, 1)
    options = _core.ReconstructOptions(_core.Quality.fast, None)
    options.set_refit(refit)
    for steps, zoom in [(["aligned"], 1.2), (["aligned", "refitted", "aligned"], 1)]:
        pair = line[::4]
        built = core.reconstruct([s.rgb for s in pair], [s.camera for s in pair], options, silent)
        assert (built.pose_steps, built.views[0].residual.zoom) == (
            steps,
            pytest.approx(zoom, 1e-3),
        )
        assert depth_error(Scene(built.gaussians), line[2].camera, line[2]) < 0.005
