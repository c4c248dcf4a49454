"""Image filters on [1, C, H, W] maps, from operators that ONNX Runtime runs quickly.

Guard divisions with `clamp`: the ONNX optimiser drops the addition of anything under 1e-8.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def shifted(values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Each element's predecessor and successor along `axis`, with the ends repeated."""
    before = (slice(None),) * axis
    first, last = values[*before, :1], values[*before, -1:]
    return (
        torch.cat([first, values[*before, :-1]], axis),
        torch.cat([values[*before, 1:], last], axis),
    )


def pixel_centres(image: Tensor) -> tuple[Tensor, Tensor]:
    """u and v, from 0 to 1, in the shape of `image`."""
    ones = torch.ones_like(image)
    u, v = ((ones.cumsum(axis) - 0.5) / ones.sum(axis, keepdim=True) for axis in (3, 2))
    return u, v


def box(values: Tensor, size: int = 3) -> Tensor:
    return functional.avg_pool2d(values, size, 1, size // 2, count_include_pad=False)


def halved(values: Tensor) -> Tensor:
    return functional.avg_pool2d(values, 2, ceil_mode=True, count_include_pad=False)


def resized_like(values: Tensor, other: Tensor) -> Tensor:
    return functional.interpolate(values, other.shape[2:], mode="bilinear")


def diffuse(
    values: Tensor, weight: Tensor, levels: int, *, reach: float = 0.25, fade: bool = False
) -> Tensor:
    """Spread `values` from where `weight` is high to where it is low, through a pyramid.

    A cell with a mean weight of `reach` or more keeps its own mean. Beyond 2**`levels` pixels the
    result tends to the global mean, or to zero with `fade`.
    """
    pyramid = [(values * weight, weight)]
    for _ in range(levels):
        pyramid.append((halved(pyramid[-1][0]), halved(pyramid[-1][1])))
    total, mass = (part.mean((2, 3), keepdim=True) for part in pyramid[-1])
    result = total * 0 if fade else total / mass.clamp(min=1e-9)
    for level, (total, mass) in reversed(list(enumerate(pyramid))):
        if level:
            total, mass = box(total), box(mass)
        if level < levels:
            result = resized_like(result, total)
        result = result + (total - result * mass) / mass.clamp(min=reach)
    return result


class Fill(nn.Module):
    def forward(self, values: Tensor, weight: Tensor) -> Tensor:
        """Keep `values` [C, H, W] where `weight` [H, W] is 1, and fill in where it is 0."""
        return diffuse(values[None], weight[None, None], 6, reach=0.5)[0]
