import numpy as np
import pytest

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.synthetic import Label

UTM = np.array([4e5, 90, 5.4e6])


def posed(reconstructor, shots, cameras):
    return reconstructor.reconstruct([s.rgb for s in shots], cameras=cameras, quality="fast")


def test_right_cameras_have_small_residuals(scene):
    report = scene.pose_report
    assert (report.steps, report.wrong) == (["checked against the photos"], [])
    assert max(residual.turn for residual in report.residuals) < 0.5
    assert max(residual.relative_shift for residual in report.residuals) < 0.01


def test_one_of_eight_poses_turned_by_ten_degrees_is_named_and_does_no_harm(
    reconstructor, place, moved
):
    shots = place.tourist_photos(8, size=320)
    cameras, truth = (
        [s.camera for s in shots],
        place.photograph(place.cameras(1, seed=1, size=320)[0]),
    )
    wrong = moved(cameras[4], turn=(0, 10, 0))
    turned = posed(reconstructor, shots, [*cameras[:4], wrong, *cameras[5:]])
    without = posed(reconstructor, shots[:4] + shots[5:], cameras[:4] + cameras[5:])
    report = turned.pose_report
    assert (report.wrong, report.steps[-1]) == (["photo 4"], "left out wrong cameras")
    assert report.residuals[4].turn == pytest.approx(10, abs=0.5)
    assert "about 10 degrees" in turned.views[4].reason
    assert [camera is None for camera in turned.cameras] == [index == 4 for index in range(8)]
    assert without.pose_report.wrong == []

    frames = (reconstructor.restyle(s, truth.rgb).render(truth.camera) for s in (turned, without))
    ours, best = (-10 * np.log10(np.mean((f.rgb - truth.rgb / 255) ** 2)) for f in frames)
    print(f"PSNR {ours:.2f} with the wrong pose, and {best:.2f} without its photo")
    assert ours > best - 0.5


@pytest.mark.parametrize(("step", "shift"), [(4, 0), (1, UTM)])
def test_a_stereo_pair_and_five_on_a_line_give_depth(reconstructor, line, moved, step, shift):
    shots = line[::step]
    scene = posed(reconstructor, shots, [moved(shot.camera, shift) for shot in shots])
    assert all(view.used for view in scene.views)
    error = np.abs(scene.render(moved(line[3].camera, shift)).depth / line[3].depth - 1)
    assert np.median(error[line[3].labels == Label.BUILDING]) < 0.02
    assert max(residual.turn for residual in scene.pose_report.residuals) < 0.3


@pytest.mark.parametrize("jitter", [0, 0.005])
def test_pure_rotation_is_reported_as_having_no_depth(reconstructor, place, line, moved, jitter):
    shots = [line[0], place.photograph(moved(line[0].camera, turn=(0, 8, 0)))]
    with pytest.raises(WildSplatError, match="hold no depth"):
        posed(reconstructor, shots, [shots[0].camera, moved(shots[1].camera, (jitter, 0, 0))])
