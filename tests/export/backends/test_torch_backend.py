"""`backend="torch"`. The tests with `cuda` in their names need a GPU, and no download."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from wildsplat_export.backends.cuda_graphs import Replayer
from wildsplat_export.backends.torch_engine import TorchEngine, load_engine
from wildsplat_export.backends.torch_precision import narrow_weights
from wildsplat_export.compact.graphs import GRAPHS
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import geometry_graph
from wildsplat_export.precision.errors import output_errors
from wildsplat_sdk import Reconstructor, WildSplatError
from wildsplat_sdk.models import Model, open_model

CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
each_family = pytest.mark.parametrize("family", ["da3", "anysplat"])
each_small_graph = pytest.mark.parametrize(
    "spec", [spec for spec in GRAPHS if not spec.external], ids=lambda spec: spec.name
)


def arrays(inputs):
    return {name: tensor.numpy() for name, tensor in inputs.items()}


def test_a_whole_reconstruction_agrees_with_onnx_runtime(shots):
    """ONNX Runtime's encoder is in INT8, so both sides share PyTorch's."""
    torch_model = open_model("compact", backend="torch")
    engines = open_model("compact").engines | {"encoder": torch_model.engines["encoder"]}
    peer = Model(name="compact", licence="", engines=engines)
    photos, cameras = [shot.rgb for shot in shots[:3]], [shot.camera for shot in shots[:3]]
    ours, theirs = (
        Reconstructor(model).reconstruct(
            photos, cameras=cameras, reference=shots[4].rgb, quality="fast"
        )
        for model in (torch_model, peer)
    )
    assert len(ours) == pytest.approx(len(theirs), rel=0.01)
    difference = ours.render(shots[3].camera).rgb - theirs.render(shots[3].camera).rgb
    assert -10 * np.log10(np.mean(difference**2) + 1e-12) > 35


@each_device
@each_family
@pytest.mark.parametrize(("precision", "low", "high"), [("fp32", 0, 2e-3), ("bf16", 1e-5, 2e-2)])
def test_one_pass_engine_follows_its_inputs_across_replays(device, family, precision, low, high):
    spec = geometry_graph(small_config(family, gaussians=True))
    engine, module = load_engine(spec, torch.device(device), precision, replay=True), spec.module()
    calls = [{"images": torch.rand(5, 3, 28, width)} for width in (42, 42, 42, 14, 42)]
    results = [engine.run(arrays(inputs)) for inputs in calls]
    for actual, inputs in zip(results, calls, strict=True):
        found = output_errors(actual, spec.run(module, inputs))
        assert low <= found["depth"] and max(found.values()) <= high
    with pytest.raises(WildSplatError, match="in steps of 14"):
        engine.run({"images": np.zeros((1, 3, 28, 30), np.float32)})


@needs_gpu
@each_small_graph
def test_compacts_engines_on_cuda(spec):
    engine, inputs = load_engine(spec, torch.device("cuda"), "fp32"), spec.inputs(1)
    found = output_errors(engine.run(arrays(inputs)), spec.run(spec.module(), inputs))
    assert max(found.values()) < 0.01


def on_meta(spec, precision):
    """The meta device refuses a CPU operand, and any read, as a GPU or a capture would."""
    module, meta = spec.module(), torch.device("meta")
    narrow_weights(spec, module, precision)
    inputs = {name: x.to(meta) for name, x in spec.inputs(1).items()}
    engine = TorchEngine(spec, module.to(meta), meta)
    return lambda: engine.forward(inputs)


@each_small_graph
def test_compacts_modules_leave_nothing_on_the_host(spec):
    assert {x.device.type for x in on_meta(spec, "fp32")().values()} == {"meta"}


@each_family
def test_one_pass_modules_do_nothing_that_a_capture_forbids(family, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it has no meta device

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            operands = [x for x in torch.utils._pytree.tree_leaves(args) if torch.is_tensor(x)]
            assert all(x.is_meta or x.ndim == 0 for x in operands), function
            assert "lift_fresh" not in str(function)  # torch.tensor(), a copy from the host
            return function(*args, **(kwargs or {}))

    forward = on_meta(geometry_graph(small_config(family, gaussians=True)), "bf16")
    with Watch():
        assert forward()["depth"].dtype == torch.float32


@each_device
def test_a_kept_output_feeds_another_engine_whole_or_in_part(device):
    spec = next(spec for spec in GRAPHS if spec.name == "fill")
    engine, inputs = load_engine(spec, torch.device(device), "fp32"), arrays(spec.inputs(1))
    kept, filled = engine.run_keeping(inputs, {"filled"})["filled"], engine.run(inputs)["filled"]
    assert not isinstance(kept, np.ndarray) and len(filled) > 1
    actual = engine.run({"values": kept, "weight": kept[1]})["filled"]
    np.testing.assert_array_equal(
        actual, engine.run({"values": filled, "weight": filled[1]})["filled"]
    )


def test_a_shape_is_captured_on_its_second_call_and_then_replayed(monkeypatch):
    events = []

    class Graph:
        def replay(self):
            events.append("replay")

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: nullcontext(events.append("capture")))
    replayer = Replayer(lambda inputs: events.append("run") or {"y": inputs["x"]})
    calls = [torch.full((size,), index) for index, size in enumerate((2, 2, 2, 3))]
    results = [replayer({"x": x})["y"] for x in calls]
    assert events == ["run", "capture", "run", "replay", "replay", "run"]
    assert all(map(torch.equal, results, calls))


def test_refuses_a_wrong_answer_and_a_precision_that_it_lacks(toy):
    def loud():
        module = toy.own[0].module()
        module.block.mlp.fc1.weight.data *= 1e7
        module.block.ls2.gamma.data /= 1e7
        return module

    with pytest.raises(WildSplatError, match="self-test of the geometry engine failed in fp16"):
        load_engine(replace(toy.own[0], module=loud), CPU, "fp16")
    with pytest.raises(WildSplatError, match="torch backend has no int8"):
        open_model("compact", backend="torch", precision="int8")
