"""The exported graphs' choice of 16-bit layers, for a module that PyTorch runs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.precision.layers import reducible

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_WEIGHTED = {F.linear, torch.conv2d, torch.conv_transpose2d}
# Each needs FP32's range or digits, or operands of one type.
_WIDE = {
    *("layer_norm", "group_norm", "normalize", "softmax", "exp", "log", "sigmoid", "softplus"),
    *("matmul", "__matmul__", "einsum", "grid_sample"),
}


def narrow_weights(spec: GraphSpec, module: nn.Module, precision: str) -> None:
    for layer in reducible(spec, module).values():
        layer.to(TYPES[precision])


class FollowWeights(TorchFunctionMode):
    """Runs each layer in its weights' type.

    Autocast would keep FP32 weights as well, and round the products that geometry is made of.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs, dtype = kwargs or {}, None
        if function in _WEIGHTED:
            dtype = args[1].dtype
        elif function is F.scaled_dot_product_attention:
            dtype = args[2].dtype
        elif function.__name__ in _WIDE:
            dtype = torch.float32
        if dtype is not None:
            args = [_cast(value, dtype) for value in args]
            kwargs = {name: _cast(value, dtype) for name, value in kwargs.items()}
        return function(*args, **kwargs)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    return value.to(dtype) if isinstance(value, Tensor) and value.dtype in TYPES.values() else value
