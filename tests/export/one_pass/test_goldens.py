"""The network against upstream's outputs on stand-in weights. `-m large` runs the large models."""

import json
from dataclasses import replace

import pytest
import torch

from wildsplat_export.one_pass.gaussian_heads import fuse_voxels
from wildsplat_export.one_pass.loading import build_network
from wildsplat_export.one_pass.poses import invert, normalise_poses, rotation_matrix
from wildsplat_export.one_pass.published import PUBLISHED

SMALL = ("da3-small", "da3-base")


def fields(network, golden, stride):
    """What the network makes of a case, under the goldens' names."""
    images = golden["images"][None]
    cameras, found = None, {}
    if "in_extrinsics" in golden:
        cameras = golden["in_extrinsics"][None], golden["in_intrinsics"][None]
        found["in_extrinsics_normalized"] = normalise_poses(cameras[0])[0]
        found["cam_tokens"] = network.camera_encoder(*cameras, *images.shape[3:])[0]
    states = []
    advance = network.trunk.advance
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network.trunk, "advance", lambda s: states.append(advance(s)) or states[0])
        outputs = {name: x[0] for name, x in network(images, cameras).items()}
    poses = torch.cat(network.camera_head(states[0].camera_feature))
    found |= {
        "embed": network.trunk.encoder.embed(images[0])[..., ::stride],
        "feat": torch.cat(network.trunk.taps(states[0])).flatten(2, 3)[..., ::stride],
        "cam_feat": states[0].camera_feature[0],
        "pose_enc": poses[-1],
        "pose_enc_iters": poses,
        "depth": outputs["depth"],
        "conf": outputs["confidence"],
        "extrinsics": outputs["world_to_camera"][:, :3],
        "c2w": invert(outputs["world_to_camera"]),
        "intrinsics": outputs["intrinsics"],
    }
    if images.shape[-1] == 518:
        found |= {name: found[name][:, ::7, ::7] for name in ("depth", "conf")}
    return found | (gaussian_fields(network, outputs, golden) if "gs_index" in golden else {})


def gaussian_fields(network, outputs, golden):
    means, quats, scales, opacities, sh = (
        outputs[name].flatten(0, 2)[golden["gs_index"].long()]
        for name in ("means", "quats", "scales", "opacities", "sh")
    )
    if "in_extrinsics" in golden:  # upstream scales its Gaussians, alone, to the given cameras
        scale = similarity_scale(
            outputs["world_to_camera"], golden["in_extrinsics_normalized"]
        ).clamp(1 / 3, 3)
        means, scales = means * scale, scales * scale
    axes = rotation_matrix(quats.roll(-1, -1)) * scales[:, None]
    return {
        "gs_means": means,
        "gs_scales": scales,
        "gs_rotations": quats if network.config.is_da3 else quats.roll(-1, -1),
        "gs_covariances": axes @ axes.mT,
        "gs_harmonics": sh.mT,
        "gs_opacities": opacities,
    }


def similarity_scale(source, target):
    a, b = (invert(poses)[:, :3, 3] for poses in (source, target))
    a, b = a - a.mean(0), b - b.mean(0)
    singular = torch.linalg.svdvals(b.T @ a)
    singular[-1] *= torch.det(b.T @ a).sign()
    return singular.sum() / a.square().sum()


@pytest.mark.parametrize(
    "name", [n if n in SMALL else pytest.param(n, marks=pytest.mark.large) for n in PUBLISHED]
)
@torch.no_grad()
def test_network_matches_upstream(stand_in, goldens, error, name):
    config = PUBLISHED[name].config
    network = build_network(config, *stand_in(name), name)
    cases, stride = goldens(name)
    errors = {}
    for case, golden in cases.items():
        if case == "voxel":
            continue
        network.trunk.config = replace(config, reference="first") if case == "a" else config
        found = fields(network, golden, stride)
        assert {"depth", "conf", "pose_enc"} <= found.keys() & golden.keys()
        errors |= {(case, key): error(found[key], golden[key]) for key in found if key in golden}
    print(f"{name}: the worst of {len(errors)} arrays is off by {max(errors.values()):.1e}")
    assert {key: value for key, value in errors.items() if not value <= 1e-4} == {}


def test_voxel_fusion_matches_upstream(goldens, error):
    golden = goldens("anysplat")[0]["voxel"]
    points, raw = fuse_voxels(golden["in_points"], golden["in_raw"], float(golden["size"]))
    assert error(points, golden["points"]) <= 1e-4
    assert error(raw, golden["raw"]) <= 1e-4


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_file_has_exactly_the_networks_tensors(shared, name):
    model, keys = (
        PUBLISHED[name],
        json.loads((shared / f"checkpoints/{name}.keys.json").read_text()),
    )
    shapes = {key: entry["shape"] for key, entry in keys["tensors"].items()}
    build_network(model.config, shapes, lambda key: torch.empty(shapes[key], device="meta"), name)
    file = keys["files"]["model.safetensors"]
    assert (model.repository, model.size) == (keys["hub_repo"], file["bytes"])
    assert model.sha256 == file["sha256"].get(model.repository)
    assert (model.licence == "Apache-2.0") == (keys["licence"] == "Apache-2.0")
