from dataclasses import replace

import pytest
import torch
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from wildsplat_export.one_pass import poses
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.gaussian_heads import fuse_voxels
from wildsplat_export.one_pass.harmonics import ShRotation
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.network import output_names
from wildsplat_export.one_pass.reference_view import select_reference
from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_sdk import Camera, WildSplatError

CONFIGS = [small_config("da3", gaussians=True), small_config("vggt"), small_config("anysplat")]
LOOSE = {"atol": 1e-4, "rtol": 1e-4}
each_family = pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.family)


def random_cameras(scenes, views, family="da3"):
    pose = torch.cat([torch.randn(scenes, views, 7), 0.5 + torch.rand(scenes, views, 2)], dim=-1)
    return poses.decode_cameras(pose, 28, 42, family)


@each_family
@torch.no_grad()
def test_scenes_of_a_batch_are_independent(config):
    network, images = load_network(config), torch.rand(2, 3, 3, 28, 42)
    together = network(images)
    assert together.keys() == set(output_names(config))
    assert_close({name: x[1:] for name, x in together.items()}, network(images[1:]), **LOOSE)


@each_family
def test_gradients_reach_every_parameter(config):
    network = load_network(config)
    cameras = None
    if config.is_da3:  # the second scene has none, and so uses the learned camera tokens
        cameras = tuple(x * torch.tensor([1, 0]).view(2, 1, 1, 1) for x in random_cameras(2, 3))
    outputs = network(torch.rand(2, 3, 3, 28, 42), cameras)
    estimates = network.camera_head(torch.rand(1, 3, 2 * config.width))  # each has its own loss
    sum((x * torch.rand_like(x)).sum() for x in (*outputs.values(), *estimates[:-1])).backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name


@each_family
@torch.no_grad()
def test_outputs_stay_float32_and_close_under_autocast(config):
    network, images = load_network(config), torch.rand(1, 2, 3, 28, 42)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = network(images)
    for name, exact in network(images).items():
        assert rounded[name].dtype == torch.float32
        assert (rounded[name] - exact).norm() < 0.1 * exact.norm(), name


@torch.no_grad()
def test_trunk_continues_from_any_block():
    trunk = load_network(replace(small_config("vggt"), depth=4, taps=(0, 1, 2, 3))).trunk
    images = torch.rand(1, 2, 3, 28, 28)
    lower = trunk.advance(trunk.start(images), stop=2)
    for _ in range(2):
        assert_close(trunk.taps(trunk.advance(lower)), trunk.taps(trunk(images)), atol=0, rtol=0)


@torch.no_grad()
def test_given_cameras_count_only_relative_to_each_other():
    network, images = load_network(small_config()), torch.rand(1, 4, 3, 28, 42)
    world_to_camera, intrinsics = random_cameras(1, 4)
    moved = world_to_camera @ random_cameras(1, 1)[0]
    moved[..., :3, 3] *= 7
    expected = network(images, (world_to_camera, intrinsics))
    assert_close(network(images, (moved, intrinsics)), expected, **LOOSE)
    assert not expected["world_to_camera"].allclose(network(images)["world_to_camera"], atol=1e-3)
    assert_close(network(images, (world_to_camera, 0 * intrinsics)), network(images))


def test_only_da3_takes_cameras():
    with pytest.raises(WildSplatError, match="Only DA3"):
        load_network(small_config("vggt"))(torch.rand(1, 2, 3, 28, 42), random_cameras(1, 2))


def test_reference_strategies():
    tokens = torch.tensor([[[1, 0, 0], [4, 3.9, 0.1], [2.5, 1, 0.5], [0.1, 3, 0.2], [1, 1, 1]]])
    unit = torch.nn.functional.normalize(tokens[0], dim=1)
    similar = unit @ unit.T - torch.eye(5)
    measures = torch.stack([similar.sum(1) / 4, tokens[0].norm(dim=1), unit.var(1)])
    low, high = measures.aminmax(dim=1, keepdim=True)
    balanced = ((measures - low) / (high - low) - 0.5).abs().sum(0).argmin()
    for strategy, view in {"first": 0, "middle": 2, "saddle_balanced": balanced}.items():
        assert select_reference(tokens, strategy)[0].nonzero().item() == view
        assert select_reference(tokens[:, :2], strategy).tolist() == [[True, False]]
        assert select_reference(tokens[:, :1], strategy).tolist() == [[True]]
    opposed = torch.tensor([[[0, 1.0], [1, 0.1], [1, 0], [-1, -1]]])
    assert select_reference(opposed, "saddle_sim_range")[0].nonzero().item() == 1


@pytest.mark.parametrize("family", ["da3", "vggt", "anysplat"])
def test_camera_encoding_round_trip(family):
    cameras = random_cameras(2, 5, family)
    pose = poses.encode_cameras(*cameras, 28, 42, family)
    assert_close(poses.decode_cameras(pose, 28, 42, family), cameras, **LOOSE)


def test_quaternions_match_scipy_even_at_half_turns():
    turns = Rotation.concatenate([Rotation.random(20, 0), Rotation.from_quat(torch.eye(4).numpy())])
    matrices = torch.tensor(turns.as_matrix())
    assert_close(poses.quaternion(matrices), torch.tensor(turns.as_quat(canonical=True)))
    assert_close(poses.rotation_matrix(3 * torch.tensor(turns.as_quat())), matrices)


@pytest.mark.parametrize("views", [1, 2, 3, 6])
def test_poses_are_scaled_by_the_lower_median_distance(views):
    given = random_cameras(1, views)[0][0]
    expected = given @ given[0].inverse()
    expected[:, :3, 3] /= expected[:, :3, 3].norm(dim=1).median().clamp(min=0.1)
    assert_close(poses.normalise_poses(given[None])[0], expected, **LOOSE)


def test_turned_harmonics_render_the_same_from_the_turned_camera():
    sh, mean = 0.15 * torch.randn(3, 9), torch.tensor([0.5, -0.3, 1.0])
    camera = Camera(
        intrinsics=[[16, 0, 16], [0, 16, 16], [0, 0, 1]],
        world_to_camera=torch.eye(4).numpy(),
        width=32,
        height=32,
    )

    def picture(rotation, coefficients):
        shape = torch.eye(4)[:1], torch.full((1, 3), 0.2), torch.ones(1)
        splats = Splats((rotation @ mean)[None], *shape, coefficients.T[None].contiguous())
        return rasterise(
            splats, camera, world_to_camera=poses.rigid(rotation.T, torch.zeros(3))
        ).rgb

    rotation = poses.rotation_matrix(torch.randn(4))
    turned = ShRotation()(sh[None, None, None], rotation[None])[0, 0, 0]
    expected = picture(torch.eye(3), sh)
    assert expected.max() > 0.3
    assert_close(picture(rotation, turned), expected, atol=1e-3, rtol=0)


def test_voxel_fusion_weights_by_softmax_and_rounds_halves_to_even():
    points = torch.tensor([[2.5, 0, 0], [0.5, 0, 0], [1.5, 0, 0]])
    raw = torch.tensor([[8.0, 100], [5, -100], [4, 100 + torch.tensor(3.0).log()]])
    means, channels = fuse_voxels(points, raw, 1.0)
    assert_close(means[:, 0], torch.tensor([0.5, 1.75]), **LOOSE)
    assert_close(channels[:, 0], torch.tensor([5.0, 5.0]), **LOOSE)
