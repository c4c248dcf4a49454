from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wildsplat_sdk import Look, Scene, WildSplatError
from wildsplat_sdk.synthetic import Label, generate_place

LAYERS = (Label.SKY, Label.GROUND, Label.BUILDING)


def layer_means(rgb, labels):
    return np.array([rgb[labels == label].mean(0) for label in LAYERS])


@pytest.fixture(scope="module")
def references(place):
    camera = place.cameras(1, seed=5, size=448)[0]
    return {name: place.photograph(camera, name) for name in ("noon", "sunset", "night")}


@pytest.fixture(scope="module")
def looks(reconstructor, references):
    return {name: reconstructor.look(shot.rgb) for name, shot in references.items()}


@pytest.mark.parametrize("name", ["noon", "sunset", "night"])
def test_each_layer_takes_the_references_colour(reconstructor, scene, references, looks, name):
    truth = references[name]
    found = reconstructor.restyle(scene, looks[name]).render(truth.camera).rgb
    difference = layer_means(found, truth.labels) - layer_means(truth.rgb / 255, truth.labels)
    assert np.abs(difference).max() < 0.07


def test_a_reference_of_another_place_lends_its_sky_to_the_sky(reconstructor, scene, shots):
    elsewhere = generate_place(11)
    reference = elsewhere.photograph(elsewhere.cameras(1, size=448)[0], "sunset")
    found = reconstructor.restyle(scene, reference.rgb).render(shots[0].camera).rgb
    wanted = layer_means(reference.rgb / 255, reference.labels)
    assert np.abs(layer_means(found, shots[0].labels) - wanted)[0].max() < 0.08


def test_a_black_and_white_reference_drains_the_colour(reconstructor, scene, shots, references):
    grey = references["noon"].rgb.mean(2).astype(np.uint8)
    before, after = (
        s.render(shots[0].camera).rgb.std(2).mean()
        for s in (scene, reconstructor.restyle(scene, grey))
    )
    assert after < 0.25 * before


def test_a_reference_of_sky_alone_leaves_the_building_its_detail(
    reconstructor, scene, shots, references
):
    sky = references["noon"].rgb[:60, :80]
    building = shots[0].labels == Label.BUILDING
    before, after = (
        s.render(shots[0].camera).rgb[building] for s in (scene, reconstructor.restyle(scene, sky))
    )
    assert after.std(0).mean() > 0.6 * before.std(0).mean()


def test_with_no_reference_the_scene_has_one_photos_look(scene, shots):
    renders = [scene.render(shot.camera).rgb for shot in shots]
    seen = np.array([layer_means(r, s.labels) for r, s in zip(renders, shots, strict=True)])
    photos = np.array([layer_means(shot.rgb / 255, shot.labels) for shot in shots])
    assert np.abs(seen - photos).max((1, 2)).min() < 0.04
    assert seen.std(0).max() < 0.3 * photos.std(0).max()


def test_restyling_changes_colours_alone(reconstructor, scene, looks):
    before = scene.gaussians.sh.copy()
    night = reconstructor.restyle(scene, looks["night"])
    for name in ("means", "quats", "scales", "opacities"):
        assert getattr(night.gaussians, name).tobytes() == getattr(scene.gaussians, name).tobytes()
    assert night.cameras == scene.cameras
    assert night.gaussians.sh.mean() < before.mean() - 0.3
    np.testing.assert_array_equal(scene.gaussians.sh, before)


def test_a_look_a_photo_and_a_second_restyle_agree(reconstructor, scene, looks, references):
    direct = reconstructor.restyle(scene, references["sunset"].rgb)
    again = reconstructor.restyle(reconstructor.restyle(scene, looks["night"]), looks["sunset"])
    np.testing.assert_array_equal(again.gaussians.sh, direct.gaussians.sh)


def test_strength_runs_from_the_scene_to_the_look(reconstructor, scene, looks):
    none, some, full = (
        reconstructor.restyle(scene, looks["night"], strength=s).gaussians.sh for s in (0, 0.6, 1)
    )
    np.testing.assert_array_equal(none, scene.gaussians.sh)
    np.testing.assert_allclose(some, 0.4 * none + 0.6 * full, atol=1e-5)


def test_a_blend_lies_between_its_looks(reconstructor, scene, looks):
    pair = [looks["noon"], looks["night"]]
    noon, night, mixed, same = (
        reconstructor.restyle(scene, look).gaussians.sh
        for look in (*pair, Look.blend(pair, [1, 3]), Look.blend(pair, [2, 0]))
    )
    assert np.abs(mixed - (0.25 * noon + 0.75 * night)).mean() < 0.005
    np.testing.assert_array_equal(same, noon)


def test_threads_can_share_a_reconstructor(reconstructor, scene, looks):
    def restyle(look):
        return reconstructor.restyle(scene, look).gaussians.sh.tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(restyle, looks.values())) == list(map(restyle, looks.values()))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (500, 2, 3)])
def test_a_plain_swatch_of_any_shape_is_a_look(reconstructor, scene, shots, shape):
    red = reconstructor.restyle(scene, np.full(shape, (200, 40, 30), np.uint8))
    mean = red.render(shots[0].camera.resized(64, 48)).rgb.mean((0, 1))
    assert mean[0] > 2 * mean[1:].max()


@pytest.mark.parametrize("strength", [-0.1, 1.5, float("nan"), "half"])
def test_a_bad_strength_is_refused(reconstructor, scene, looks, strength):
    with pytest.raises(WildSplatError, match="strength"):
        reconstructor.restyle(scene, looks["noon"], strength=strength)


@pytest.mark.parametrize("weights", [[1], [0, 0], [-1, 2], [np.nan, 1], ["a", "b"]])
def test_bad_weights_are_refused(looks, weights):
    with pytest.raises(WildSplatError, match="weights"):
        Look.blend([looks["noon"], looks["night"]], weights)


def test_gaussians_alone_cannot_be_restyled_and_the_error_says_what_can(
    reconstructor, scene, looks
):
    with pytest.raises(WildSplatError, match=r"\.wildsplat"):
        reconstructor.restyle(Scene(scene.gaussians), looks["noon"])
