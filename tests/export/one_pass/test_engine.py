"""The exported `geometry` engine, run from C++ at other sizes than it was traced at."""

from collections import Counter
from dataclasses import replace

import onnx_ir as ir
import pytest
import torch

from wildsplat_export.model_folder import write_model
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import geometry_graph, network_graph
from wildsplat_export.one_pass.loading import build_network
from wildsplat_export.one_pass.published import PUBLISHED
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.models import open_model


def exported(folder, spec):
    write_model(folder, [spec], licence="none")
    engine = open_model(folder).engine("geometry")
    return lambda inputs: {
        name: torch.from_numpy(x)
        for name, x in engine.run({name: x.numpy() for name, x in inputs.items()}).items()
    }


@pytest.mark.parametrize("family", ["da3", "anysplat"])  # VGGT is AnySplat without one head
def test_small_engine_matches_pytorch(tmp_path, error, family):
    config = small_config(family, gaussians=True)
    spec = geometry_graph(config)
    module = spec.module()
    with torch.no_grad():  # so that positions matter
        module.network.trunk.encoder.pos_embed.normal_()
    run = exported(tmp_path, replace(spec, module=lambda: module))
    for inputs in (
        spec.inputs(1),
        spec.inputs(2),
        {"images": torch.rand(7, 3, 28, 42)},
        {"images": torch.rand(2, 3, 14, 14)},
        {"images": torch.rand(1, 3, 518, 518)},
    ):
        actual = run(inputs)
        for name, expected in spec.run(module, inputs).items():
            assert error(actual[name], expected) <= 1e-3, (name, inputs["images"].shape)
    with pytest.raises(WildSplatError, match="in steps of 14"):
        run({"images": torch.rand(1, 3, 28, 30)})

    # Memory: no attention holds its scores, and only the patch embedding convolves all the views.
    graph = ir.load(tmp_path / "geometry.onnx").graph
    operators = Counter(node.op_type for node in graph)
    assert operators["MultiHeadAttention"] > 0 == operators["Attention"] + operators["Softmax"]
    assert (operators["Scan"], operators["Conv"], operators["Resize"]) == (1, 1, 0)


@pytest.mark.large
@pytest.mark.parametrize("name", ["da3-small", "anysplat"])
def test_public_engine_matches_upstream(tmp_path, stand_in, goldens, error, name):
    config = PUBLISHED[name].config
    run = exported(
        tmp_path, network_graph(config, lambda: build_network(config, *stand_in(name), name))
    )
    cases = ("b", "one", "cam", "ref", "native") if config.is_da3 else ("a", "b")
    errors = {}
    for case in cases:
        golden = goldens(name)[0][case]
        inputs = {"images": golden["images"]}
        if case == "cam":
            inputs["given_world_to_camera"] = golden["in_extrinsics"]
            inputs["given_intrinsics"] = golden["in_intrinsics"]
        outputs, step = run(inputs), 7 if case == "native" else 1
        found = {
            "depth": outputs["depth"][:, ::step, ::step],
            "conf": outputs["confidence"][:, ::step, ::step],
            "extrinsics": outputs["world_to_camera"][:, :3],
            "intrinsics": outputs["intrinsics"],
        }
        if config.gaussians:
            sampled = golden["gs_index"].long()
            for part in ("means", "scales", "opacities"):
                found[f"gs_{part}"] = outputs[part].flatten(0, 2)[sampled]
            found["gs_harmonics"] = outputs["sh"].flatten(0, 2)[sampled].mT
        errors |= {(case, key): error(found[key], golden[key]) for key in found if key in golden}
    print(f"{name} engine: the worst of {len(errors)} arrays is off by {max(errors.values()):.1e}")
    assert {key: value for key, value in errors.items() if not value <= 1e-3} == {}
