"""`backend="torch"`: a model's PyTorch source behind the engine interface."""

import json
import math
import threading
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wildsplat_export.backends.cuda_graphs import Replayer, Tensors
from wildsplat_export.backends.torch_precision import FollowWeights, narrow_weights
from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.model_folder import signature
from wildsplat_export.precision.layers import reducible
from wildsplat_export.sources import Source
from wildsplat_sdk import _core
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.described import DescribedModel, EngineFacts, relative_error

# For the self-test. A GPU's FP32 convolutions may be TF32, which PyTorch sets for the process.
TOLERANCES = {"fp32": 0.01, "fp16": 0.03, "bf16": 0.15}


def open_source(source: Source, gpu: int | None, precision: str) -> _core.Model:
    device = torch_device(gpu)
    facts: dict[str, EngineFacts] = {}
    load = partial(load_engine, facts=facts)
    engines = {
        spec.name: load(spec, device, precision if spec.photo_input else "fp32")
        for spec in (*source.borrowed, *source.decoder)
    } | {spec.name: load(spec, device, precision, replay=True) for spec in source.own}
    one_pass = None
    if source.one_pass:
        takes_cameras = any("given_intrinsics" in spec.defaults for spec in source.own)
        one_pass = _core.OnePass(**source.one_pass, takes_cameras=takes_cameras)
    return TorchModel(
        facts, name=source.name, licence=source.licence, engines=engines, one_pass=one_pass, gpu=gpu
    )


class TorchModel(DescribedModel):
    def __init__(self, facts: dict[str, EngineFacts], **parts: Any) -> None:
        super().__init__(**parts)
        self._facts = facts

    def describe(self) -> dict[str, EngineFacts]:
        return dict(self._facts)


def torch_device(gpu: int | None) -> torch.device:
    if gpu is not None and gpu >= torch.cuda.device_count():
        raise WildSplatError(
            f"PyTorch {torch.__version__} sees no GPU {gpu}. Install a CUDA build of it."
        )
    return torch.device("cpu") if gpu is None else torch.device("cuda", gpu)


def load_engine(
    spec: GraphSpec,
    device: torch.device,
    precision: str,
    *,
    replay: bool = False,
    facts: dict[str, EngineFacts] | None = None,
) -> _core.Engine:
    """Refuses an engine that does not answer its example as the FP32 module does on the CPU.

    `facts` gains what that test found.
    """
    module, inputs = spec.module().eval(), spec.inputs(0)
    expected = spec.run(module, inputs)
    narrow_weights(spec, module, precision)
    backend = TorchEngine(spec, module.to(device), device, replay=replay)
    engine = _core.checked_engine(spec.name, json.dumps(signature(spec)), backend)
    for _ in range(2 if replay else 1):  # the second call is captured
        actual = engine.run({name: tensor.numpy() for name, tensor in inputs.items()})
        error, name = max((relative_error(actual[k], x.numpy()), k) for k, x in expected.items())
        if error > TOLERANCES[precision]:
            raise WildSplatError(
                f"The self-test of the {spec.name} engine failed in {precision} on {device}: "
                f"'{name}' is off by {error:.2g}. Try another precision or backend."
            )
    if facts is not None:
        used = precision if reducible(spec, module) else "fp32"
        facts[spec.name] = EngineFacts("torch", str(device), used, error)
    return engine


class TorchEngine(_core.Engine):
    def __init__(
        self, spec: GraphSpec, module: nn.Module, device: torch.device, *, replay: bool = False
    ) -> None:
        super().__init__()
        self._spec, self._module, self._device = spec, module, device
        self._defaults = {name: tensor.to(device) for name, tensor in spec.defaults.items()}
        self._mixed = any(weight.dtype != torch.float32 for weight in module.parameters())
        replay &= device.type == "cuda"
        self._call = Replayer(self.forward) if replay else self.forward
        self._turn = threading.Lock() if replay else nullcontext()

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.run_keeping(inputs, ())

    def run_keeping(self, inputs: Mapping[str, Any], keep: Collection[str]) -> dict[str, Any]:
        on_gpu = self._device.type == "cuda"
        try:
            with self._turn, torch.cuda.device(self._device) if on_gpu else nullcontext():
                given = {name: self._tensor(value) for name, value in inputs.items()}
                outputs = self._call(self._defaults | given)
                return {
                    name: _core.DeviceArray(x.shape, x) if name in keep else x.cpu().numpy()
                    for name, x in outputs.items()
                }
        except torch.OutOfMemoryError as error:
            raise WildSplatError(
                f"The {self._spec.name} engine ran out of memory on {self._device}. "
                "Use fewer photos, a smaller model or a lower precision."
            ) from error

    def forward(self, inputs: Tensors) -> Tensors:
        # Within `with device`, tensors that a module makes for itself are on that device.
        with self._device, FollowWeights() if self._mixed else nullcontext():
            outputs = self._spec.run(self._module, inputs)
        return {
            name: (x.float() if x.is_floating_point() else x).contiguous()
            for name, x in outputs.items()
        }

    def _tensor(self, value: np.ndarray | _core.DeviceArray) -> Tensor:
        if isinstance(value, np.ndarray):
            return torch.from_numpy(value).to(self._device)
        part = value.owner.flatten()[value.offset :][: math.prod(value.shape)]
        return part.view(value.shape).to(self._device)
