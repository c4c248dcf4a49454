"""The fit itself, on small networks with random weights."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from wildsplat_export.adaptation import fitting
from wildsplat_export.adaptation.adapters import for_cameras, with_adapters
from wildsplat_export.adaptation.cameras import Cameras, camera_loss, rotation_error
from wildsplat_export.adaptation.fitting import Fit, Tuning
from wildsplat_export.adaptation.refitting import Refitter
from wildsplat_export.evaluation.poses import pair_errors
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.network import output_names
from wildsplat_export.one_pass.poses import decode_cameras, rigid
from wildsplat_sdk import Adaptation

ALL = torch.arange(3)
IMAGES = torch.rand(3, 3, 28, 42, generator=torch.Generator().manual_seed(0))


def network_of(family="vggt", **options):
    return load_network(small_config(family, **options)).requires_grad_(False)


def cameras(seed):
    """A few degrees apart."""
    noise = torch.randn(3, 9, generator=torch.Generator().manual_seed(seed))
    pose = torch.tensor([0.0] * 6 + [1] * 3) + noise * torch.tensor([0.3] * 3 + [0.01] * 6)
    return Cameras(*decode_cameras(pose, 28, 42, "vggt"))


def turned(given, view, degrees):
    turn = torch.tensor(Rotation.from_euler("y", degrees, degrees=True).as_matrix()).float()
    poses = given.world_to_camera.clone()
    poses[view, :3] = turn @ poses[view, :3]
    return given._replace(world_to_camera=poses)


def inputs_of(given):
    named = {f"given_{name}": x.numpy() for name, x in given._asdict().items()}
    return named | {"images": IMAGES.numpy()}


def test_the_loss_is_the_trace_formula_in_any_frame_and_scale():
    given = cameras(0)
    poses = given.world_to_camera @ turned(cameras(1), 0, 70).world_to_camera[0]
    moved = given._replace(world_to_camera=rigid(poses[:, :3, :3], 40 * poses[:, :3, 3]))
    assert camera_loss(moved, given, 1, 1) < 1e-9

    found = turned(moved, 2, 10)
    trace = 1 + 2 * np.cos(np.radians(10))
    assert camera_loss(found, given, 0, 1) == pytest.approx((3 - trace) / 2 / 3, rel=1e-3)
    expected = pair_errors(*(x.world_to_camera.double().numpy() for x in (found, given)))[0]
    assert rotation_error(found, given) == pytest.approx(expected.mean(), rel=1e-3)
    longer = given._replace(intrinsics=given.intrinsics * torch.tensor([1.2, 1.2, 1]))
    assert camera_loss(longer, given, 1, 1) == pytest.approx(0.2**2 / 2, rel=1e-3)


def test_an_adapter_adds_a_separate_product_to_each_of_q_k_and_v():
    network, down, tokens = network_of(), torch.eye(32)[:4], IMAGES[0, 0, :5, :32]
    twin, (up,) = with_adapters(network, [down])
    up.data[1] = 1
    adapted, plain = (x.trunk.blocks[-1].attn.qkv(tokens) for x in (twin, network))
    q, k, v = (adapted - plain).chunk(3, dim=-1)
    torch.testing.assert_close(k, tokens[:, :4].sum(1, keepdim=True).expand(-1, 32))
    assert not q.any() and not v.any()
    assert twin.trunk.blocks[0] is network.trunk.blocks[0]


@pytest.mark.parametrize(("family", "gaussians"), [("vggt", 0), ("da3", 1), ("anysplat", 1)])
def test_each_family_is_fitted(family, gaussians):
    network = network_of(family, gaussians=gaussians)
    with torch.inference_mode():
        result = Refitter(network)(inputs_of(cameras(0)), [0, 1, 2], Adaptation("always"))
    assert result.error_after < result.error_before / 3 and 0 < result.steps <= 20
    assert result.outputs.keys() == set(output_names(network.config))
    found = Cameras(*(torch.tensor(result.outputs[name]) for name in Cameras._fields))
    assert camera_loss(found, cameras(0), 1, 1) < 1e-8


@pytest.mark.parametrize("photometric", [False, True])
@pytest.mark.parametrize("family", ["da3", "anysplat"])
def test_a_fit_on_cuda_ends_where_the_cpus_does(torch_cuda, family, photometric):
    options = Adaptation("always", photometric=photometric, steps=4)
    found, expected = (
        Refitter(network_of(family).to(device))(inputs_of(cameras(0)), [0, 1, 2], options)
        for device in (torch_cuda, "cpu")
    )
    assert found.error_after == pytest.approx(expected.error_after, rel=0.03)
    assert found.error_after < found.error_before
    np.testing.assert_allclose(found.outputs["depth"], expected.outputs["depth"], rtol=0.01)


@pytest.mark.parametrize("family", ["vggt", "da3"])
def test_finishing_only_the_camera_tokens_gives_the_same_cameras(family):
    network = network_of(family)
    full = network.trunk(IMAGES[None])
    short = for_cameras(network, full.tokens.shape[2]).trunk(IMAGES[None])
    torch.testing.assert_close(network.cameras(short), network.cameras(full))
    assert torch.equal(short.tokens[:, :, 1:], full.tapped[-1][0][:, :, 1:])


def test_a_stereo_pair_is_fitted():
    pair = {name: array[:2] for name, array in inputs_of(cameras(0)).items()}
    result = Refitter(network_of())(pair, [0, 1], Adaptation("always"))
    assert result.error_after < result.error_before / 3
    assert all(np.isfinite(array).all() for array in result.outputs.values())


def test_lower_layers_run_once_and_dense_heads_not_at_all():
    network, calls = network_of(), []
    for name in ("trunk.encoder.blocks.0", "trunk.blocks.0", "depth_head"):
        network.get_submodule(name).register_forward_hook(lambda *_, n=name: calls.append(n))
    assert Fit(network, IMAGES, cameras(0), ALL, Tuning()).run(Adaptation(steps=3)).steps == 3
    assert calls == ["trunk.encoder.blocks.0", "trunk.blocks.0"]


def test_a_fit_ends_early_and_says_why():
    def ending(close_enough=0, **options):
        fit = Fit(network_of(), IMAGES, cameras(0), ALL, Tuning(close_enough=close_enough))
        return fit.run(Adaptation(**options))[3:]

    assert ending(steps=2) == (2, "used all its steps")
    assert ending(seconds=0) == (0, "ran out of time")
    assert ending(close_enough=90) == (0, "converged")
    deaf = network_of()
    deaf.trunk.blocks[-1].ls1.gamma.zero_()
    stuck = Fit(deaf, IMAGES, cameras(0), ALL, Tuning()).run(Adaptation())
    assert stuck.ending == "stopped improving" and stuck.cameras.world_to_camera.isfinite().all()


def test_a_view_that_is_not_trusted_has_no_say():
    def fitted(given):
        fit = Fit(network_of(), IMAGES, given, ALL[1:], Tuning())
        return fit.run(Adaptation(steps=3)).cameras.world_to_camera

    assert torch.equal(fitted(cameras(0)), fitted(turned(cameras(0), 0, 30)))


def test_the_photometric_term_moves_depth_with_or_without_recomputing(monkeypatch):
    def depth(agreement):
        fit = Fit(network_of(), IMAGES, cameras(0), ALL, Tuning(photometric=100))
        return fit.depth(fit.run(Adaptation(steps=2), agreement).state).detach()

    further = depth(torch.mean)
    assert further.mean() > depth(lambda depth: -depth.mean()).mean()
    monkeypatch.setattr(fitting, "_MOST_KEPT_BYTES", 0)
    torch.testing.assert_close(depth(torch.mean), further)


def test_adapters_reach_no_other_call_or_thread():
    refitter = Refitter(network_of())
    before = deepcopy(refitter.network.state_dict())
    plain = refitter.network(IMAGES[None])["world_to_camera"]

    def meanwhile(step, done):
        assert torch.equal(refitter.network(IMAGES[None])["world_to_camera"], plain)

    def depth(seed):
        result = refitter(
            inputs_of(cameras(seed)), [0, 1, 2], Adaptation("always", steps=3), meanwhile
        )
        return result.outputs["depth"].tobytes()

    alone = [depth(0), depth(1)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(depth, [1, 0])) == alone[::-1] != alone
    torch.testing.assert_close(refitter.network.state_dict(), before, rtol=0, atol=0)
