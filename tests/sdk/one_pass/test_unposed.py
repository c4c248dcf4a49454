import pickle
import time

import numpy as np
import pytest

from wildsplat_sdk import Scene, WildSplatError
from wildsplat_sdk.synthetic import Label, generate_place


def rgb(shots):
    return [shot.rgb for shot in shots]


@pytest.fixture(scope="module")
def network(stand_in, shots):
    return stand_in(shots)


@pytest.fixture(scope="module")
def unposed(network, shots):
    return network.reconstruct(rgb(shots))


def test_true_geometry_scores_at_least_as_well_as_compact_with_true_cameras(
    network, unposed, reconstructor, scene, held_out
):
    ours, compact = held_out(network, unposed), held_out(reconstructor, scene)
    for name in ("psnr", "building", "ground"):
        assert ours[name] >= compact[name], name
    assert ours["people"] < 0.05


def test_noisy_depth_and_cameras_still_give_one_surface(stand_in, shots, held_out):
    noisy = stand_in(shots, noise=0.02)
    found = held_out(noisy, noisy.reconstruct(rgb(shots)))
    assert found["building"] > 0.9
    assert found["psnr"] > 19


def test_portrait_and_landscape_photos_are_padded_and_keep_their_own_pixels(
    network, unposed, shots
):
    assert len({shot.rgb.shape for shot in shots}) == 2
    assert network.model.engine("geometry").calls[0]["images"].shape == (6, 3, 336, 448)
    for shot, camera, view in zip(shots, unposed.cameras, unposed.views, strict=True):
        assert (camera.height, camera.width) == shot.rgb.shape[:2]
        np.testing.assert_allclose(camera.intrinsics, shot.camera.intrinsics, atol=0.01)
        assert view.depth.shape == (camera.height // 2, camera.width // 2)


def test_sky_and_passers_by_do_not_keep_the_networks_depth(unposed, shots):
    metres = np.ptp([s.camera.position for s in shots], axis=0).max()
    metres /= np.ptp([camera.position for camera in unposed.cameras], axis=0).max()
    for shot, view in zip(shots, unposed.views, strict=True):
        labels, error = (
            shot.labels[::2, ::2],
            np.abs(view.depth * metres / shot.depth[::2, ::2] - 1),
        )
        assert np.isnan(view.depth[labels == Label.SKY]).mean() > 0.97
        assert (view.confidence[labels == Label.OCCLUDER] > 0).mean() < 0.1
        assert np.nanmedian(error[labels == Label.OCCLUDER]) < 0.1
        assert np.median(view.confidence[labels == Label.BUILDING]) > 0.7


def test_the_scene_is_upright_and_centred(unposed, shots):
    for shot, camera in zip(shots, unposed.cameras, strict=True):
        gravity = shot.camera.world_to_camera[:3, 1]
        np.testing.assert_allclose(camera.world_to_camera[:3, 1], gravity, atol=0.003)
        assert camera.position[2] < 0
    means = unposed.gaussians.means
    building = (np.linalg.norm(means, axis=1) < 10) & (means[:, 1] < unposed.cameras[0].position[1])
    assert np.abs(np.median(means[building], 0)).max() < 0.2
    assert unposed.pose_report is None
    assert list(unposed.timings)[2:-1] == ["encode", "geometry", "depth", "harmonise", "build"]


def test_it_saves_loads_and_locates_with_no_second_pass(network, unposed, shots, tmp_path):
    calls = len(network.model.engine("geometry").calls)
    pickle.loads(pickle.dumps(unposed)).save(tmp_path / "scene.wildsplat")
    found = network.locate(Scene.load(tmp_path / "scene.wildsplat"), shots[2].rgb)
    assert np.linalg.norm(found.position - unposed.cameras[2].position) < 0.1
    assert len(network.model.engine("geometry").calls) == calls


def test_a_photo_of_another_place_is_left_out_though_the_network_places_it(stand_in, shots):
    mixed = [*generate_place(42).tourist_photos(1, size=448), *shots[:3]]
    scene = stand_in(mixed).reconstruct([*rgb(mixed), b"not a photo"], quality="fast")
    assert [view.used for view in scene.views] == [False, True, True, True, False]
    assert "no other photo" in scene.views[0].reason
    assert scene.cameras[0] is None


def test_depth_of_low_confidence_is_replaced(stand_in, shots):
    patch = np.s_[0, 150:190, 200:240]

    def spoil(outputs):
        outputs["depth"][patch] /= 3
        outputs["confidence"][patch] = 1.02
        return outputs

    view = stand_in(shots, change=spoil).reconstruct(rgb(shots[:1])).views[0]
    ratios = view.depth / shots[0].depth[::2, ::2]
    assert np.median(ratios[75:95, 100:120]) == pytest.approx(np.nanmedian(ratios), rel=0.1)
    assert view.confidence[77:93, 102:118].max() == 0


def test_one_large_photo_gives_a_scene_in_its_own_pixels(network, shots, tmp_path):
    shot = shots[0]
    scene = network.reconstruct([shot.rgb.repeat(3, 0).repeat(3, 1)], quality="fast")
    truth = shot.camera.resized(3 * shot.camera.width, 3 * shot.camera.height)
    np.testing.assert_allclose(scene.cameras[0].intrinsics, truth.intrinsics, atol=0.03)
    frame = scene.render(scene.cameras[0].resized(shot.camera.width, shot.camera.height))
    assert np.abs(frame.rgb - shot.rgb / 255).mean() < 0.03
    scene.save(tmp_path / "one.wildsplat")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("depth", np.nan, "'depth' is not finite"),
        ("confidence", np.inf, "'confidence' is not finite"),
        ("scales", np.nan, "'scales' is not finite"),
        ("intrinsics", -1, "positive focal lengths"),
        ("world_to_camera", 3, "not a rigid motion"),
        ("opacities", None, r"'opacities' has shape \[1, 27"),
    ],
)
def test_a_broken_output_is_refused_by_name(stand_in, shots, name, value, message):
    def spoil(outputs):
        if value is None:
            return outputs | {name: outputs[name][:, 1:]}
        outputs[name].flat[0] = value
        return outputs

    with pytest.raises(WildSplatError, match=message):
        stand_in(shots, head="sh", change=spoil, area=1000).reconstruct(rgb(shots[:1]))


def test_what_cannot_be_held_is_refused_before_any_work(stand_in, shots):
    greedy = stand_in(shots, bytes_per_pixel=1e9)
    with pytest.raises(WildSplatError, match=r"6 photos need about 903168\.\d GB.*smaller model"):
        greedy.reconstruct(rgb(shots))
    assert not greedy.model.engine("encoder").calls


def test_progress_is_asked_while_the_network_runs(stand_in, shots):
    steps = []

    def wait_for_progress(outputs):
        steps.append("inside")
        for _ in range(1000):
            if steps[-1] == "inside":
                time.sleep(0.01)
        return outputs

    def cancel(step, done):
        if steps:
            steps.append((step, done))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stand_in(shots, change=wait_for_progress).reconstruct(rgb(shots[:1]), progress=cancel)
    assert steps == ["inside", ("running the network", 0.05)]
