from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera, Gaussians, Look, Scene, WildSplatError
from wildsplat_sdk.synthetic import Label

SMALL = 224 * 168


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


def posed(network, shots, **options):
    cameras = [shot.camera for shot in shots]
    return network.reconstruct([s.rgb for s in shots], cameras=cameras, quality="fast", **options)


def from_head(scene):
    return scene.gaussians.sh[:, 1:].any((1, 2))


def building_colour(scene, shot):
    return scene.render(shot.camera).rgb[shot.labels == Label.BUILDING].mean(0)


@pytest.fixture(scope="module")
def network(stand_in, shots):
    return stand_in(shots, head="sh")


@pytest.fixture(scope="module")
def headed(network, shots):
    return posed(network, shots)


def test_a_heads_own_gaussians_make_the_scene_before_the_dome(network, headed, held_out):
    found = held_out(network, headed)
    assert found["psnr"] > 18.5
    assert min(found["building"], found["ground"]) > 0.85
    assert found["people"] < 0.05
    gaussians, own = headed.gaussians, from_head(headed)
    assert (gaussians.opacities[own] == np.float32(0.9)).all()
    np.testing.assert_allclose(gaussians.scales[own, 0] / gaussians.scales[own, 2], 7 / 3, 1e-5)
    assert (-gaussians.means[own, 1] > 60).mean() < 1e-3  # no sky among them


def test_shapes_and_harmonics_turn_with_the_frame(headed, shots):
    gaussians, own = headed.gaussians, from_head(headed)
    first = Rotation.from_quat(gaussians.quats[0], scalar_first=True).as_matrix()
    np.testing.assert_allclose(first.T, shots[0].camera.world_to_camera[:3, :3], atol=1e-4)
    # The stand-in's glint lies along the place's x, which only the last band of degree 1 holds.
    assert (gaussians.sh[own, 3, 0] < 0).all()
    assert np.abs(gaussians.sh[own, 1:3]).max() < 1e-4


def test_harmonics_of_degree_four_look_the_same_from_the_same_place(stand_in, shots):
    bands = np.random.default_rng(0).normal(0, 0.05, (25, 3)).astype(np.float32)
    network = stand_in(
        shots,
        head="sh",
        area=SMALL,
        change=lambda found: found | {"sh": np.tile(bands, (*found["depth"].shape, 1, 1))},
    )
    scene = network.reconstruct([shots[1].rgb])
    # The network's frame is its first camera's, so that camera's pose leads back to it.
    turn = scene.cameras[0].world_to_camera[:3, :3]
    assert np.trace(turn) < 2.999

    def colour(sh, direction):
        lone = Gaussians(
            means=[direction], quats=[[1, 0, 0, 0]], scales=[[1] * 3], opacities=[1], sh=[sh]
        )
        camera = Camera.looking_at(direction, position=(0, 0, 0), focal=50, width=1, height=1)
        return Scene(lone).render(camera).rgb

    turned = np.median(scene.gaussians.sh[from_head(scene)], 0)
    for direction in np.random.default_rng(1).normal(size=(5, 3)):
        np.testing.assert_allclose(
            colour(turned, direction), colour(bands, turn @ direction), atol=2e-3
        )


def test_the_views_light_is_evened_out(headed, shots):
    gaussians = headed.gaussians
    sheets = headed._memory.content["sources"][:, 0, 0]
    ours = [gaussians.sh[sheets == 4 + 2 * view, 0].mean(0) * 0.282 for view in range(6)]
    theirs = [shot.rgb[shot.labels == Label.BUILDING].mean(0) / 255 for shot in shots]
    assert np.std(ours, 0).mean() < 0.35 * np.std(theirs, 0).mean()


def test_a_budget_merges_a_heads_gaussians_and_keeps_the_picture(network, shots):
    whole, merged = (posed(network, shots[:2], max_gaussians=most) for most in (None, 30_000))
    assert 20_000 < len(merged) <= 30_000 < len(whole) / 4
    np.testing.assert_allclose(np.linalg.norm(merged.gaussians.quats, axis=1), 1, atol=1e-5)
    camera, building = shots[0].camera.resized(112, 84), shots[0].labels[::4, ::4] == Label.BUILDING
    assert psnr(*(scene.render(camera).rgb[building] for scene in (whole, merged))) > 23


@pytest.mark.parametrize("head", [None, "sh"])
def test_a_masked_part_becomes_no_gaussians(stand_in, shots, head):
    mask = np.ones(shots[0].depth.shape, bool)
    mask[150:200, 200:260] = False
    scene = stand_in(shots, head=head, area=SMALL).reconstruct([shots[0].rgb], masks=mask)
    depth = scene.render(scene.cameras[0]).depth
    assert depth[160:190, 210:250].min() > 20 * np.median(depth[160:190, 270:300])  # the dome


@pytest.fixture(scope="module")
def paper(stand_in, shots):
    return stand_in(shots, head="content", area=SMALL, name="paper")


@pytest.fixture(scope="module")
def branched(paper, shots):
    return posed(paper, shots[:3], max_gaussians=40_000)


@pytest.fixture(scope="module")
def looks(paper, shots):
    return [paper.look(np.uint8(shots[0].rgb * tint)) for tint in ((1, 0.5, 0.5), (0.4, 0.4, 1))]


def test_the_appearance_branch_colours_the_scene_with_no_second_pass(paper, branched, looks, shots):
    red, blue = (paper.restyle(branched, look) for look in looks)
    ratio = building_colour(red, shots[0]) / building_colour(blue, shots[0])
    np.testing.assert_allclose(ratio, [2.5, 1.25, 0.5], rtol=0.1)  # exactly what `colours` does
    assert np.shares_memory(red.gaussians.means, branched.gaussians.means)
    assert len(paper.model.engine("geometry").calls) == 1
    own = from_head(branched)
    assert np.abs(red.gaussians.sh[own, 1:3]).max() < 1e-4
    assert np.abs(red.gaussians.sh - blue.gaussians.sh)[~own].mean() > 0.05  # the dome follows


def test_strength_and_blends_are_linear_in_the_branchs_colours(paper, branched, looks):
    own = from_head(branched)
    base = branched.gaussians.sh[own]
    red, blue = (paper.restyle(branched, look).gaussians.sh[own] for look in looks)
    mixed = paper.restyle(branched, Look.blend(looks, [3, 1]), strength=0.4).gaussians.sh[own]
    np.testing.assert_allclose(mixed, 0.6 * base + 0.3 * red + 0.1 * blue, atol=1e-5)
    assert (paper.restyle(branched, looks[0], strength=0).gaussians.sh[own] == base).all()


def test_a_branch_turns_with_its_scene(paper, branched, looks):
    turn, own = Rotation.from_rotvec([0.3, 1, -0.5]).as_matrix(), from_head(branched)
    first = paper.restyle(branched.transformed(rotation=turn), looks[0]).gaussians.sh
    second = paper.restyle(branched, looks[0]).transformed(rotation=turn).gaussians.sh
    np.testing.assert_allclose(first[own], second[own], atol=1e-5)


def test_a_branch_survives_files(paper, branched, looks, tmp_path):
    blend = Look.blend(looks)
    blend.save(tmp_path / "look")
    paper.restyle(branched, looks[0]).save(tmp_path / "scene.wildsplat")
    again = paper.restyle(Scene.load(tmp_path / "scene.wildsplat"), Look.load(tmp_path / "look"))
    np.testing.assert_array_equal(again.gaussians.sh, paper.restyle(branched, blend).gaussians.sh)


def test_other_models_looks_and_damaged_branches_are_refused(
    paper, reconstructor, branched, looks, shots
):
    with pytest.raises(WildSplatError, match="appearance branch of 'paper'"):
        paper.restyle(branched, reconstructor.look(shots[0].rgb))
    content = branched._memory.content
    broken = content | {"branch/owners": content["branch/owners"] + len(branched)}
    with pytest.raises(WildSplatError, match="damaged"):
        paper.restyle(
            replace(branched, _memory=replace(branched._memory, content=broken)), looks[0]
        )
    # Any model can restyle any scene through its sources.
    red, _, blue = building_colour(reconstructor.restyle(branched, looks[1]), shots[0])
    assert blue > 1.5 * red


def test_a_voxel_decoder_takes_the_place_of_a_head(network, headed, shots, held_out):
    from wildsplat_export.compact.training.recording import Recorder
    from wildsplat_export.voxel_decoder.problems import closed_form

    recorder = Recorder(network.model, [], closed_form(2, 2))
    scene = posed(recorder.reconstructor, shots)
    assert recorder.calls["voxel_heads"] and len(scene) < len(headed) / 2
    found = held_out(network, scene)
    assert found["psnr"] > 18.5
    assert min(found["building"], found["ground"]) > 0.85
