"""What to export as one engine."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

import onnx_ir as ir
import torch
from torch import Tensor, nn

from wildsplat_export.checkpoint import Checkpoint

# False while tracing for TensorRT-RTX, which has no Scan. `rewrite` is then left out too.
LOOPS_ALLOWED = ContextVar("LOOPS_ALLOWED", default=True)


@dataclass(frozen=True)
class Axis:
    """The sizes that an input's axis may take. Axes with one name have one size in a call."""

    name: str
    max: int
    min: int = 1
    step: int = 1


@dataclass(frozen=True)
class GraphSpec:
    name: str
    module: Callable[[], nn.Module]
    # The arguments of `forward` by name, for variants 0, 1 and 2; it may use torch's random
    # numbers. Variant 0 is traced and shipped as the self-test, so keep it small, with no dynamic
    # axis of size 1. The tests run the other two, which must change every dynamic axis.
    example: Callable[[int], dict[str, Tensor]]
    dynamic: Mapping[str, Mapping[int, Axis]]  # by input, then by axis
    outputs: tuple[str, ...]
    tolerance: float = 1e-3  # the norm of an output's error, over the norm of the output
    external: Mapping[str, Checkpoint] = field(default_factory=dict)  # by submodule
    int8: tuple[str, ...] = ()  # parts of `external` submodules, whose linear layers to quantise
    exact: tuple[str, ...] = ()  # submodules that stay in FP32 at every precision, at any depth
    defaults: Mapping[str, Tensor] = field(default_factory=dict)  # inputs that may be left out
    rewrite: Callable[[ir.Model], None] | None = None  # of the optimised FP32 graph

    @property
    def photo_input(self) -> str | None:
        """The name of the input, if the engine needs nothing but photos, [S, 3, H, W]."""
        name, *others = (needed := self.inputs(0)).keys() - self.defaults.keys()
        return (
            name if not others and name in ("image", "images") and needed[name].ndim == 4 else None
        )

    def inputs(self, variant: int) -> dict[str, Tensor]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(variant)
            return self.example(variant)

    def run(self, module: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """The outputs that the exported engine should give."""
        with torch.no_grad():
            results = module.eval()(**inputs)
        results = (results,) if isinstance(results, Tensor) else results
        return dict(zip(self.outputs, results, strict=True))
