"""L-BFGS with one evaluation a step, and no learning rate.

The least loss is known to be near zero, which bounds each step (Polyak, 1969) whatever the size of
the network. `torch.optim.LBFGS` needs either a rate or a line search's further passes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


class Descent:
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters = parameters
        self._history: list[tuple[Tensor, Tensor, Tensor]] = []  # move, change of gradient, product
        self._last: tuple[Tensor, Tensor] | None = None  # move, and the gradient before it

    def step(self, loss: Tensor, excess: float) -> None:
        """`excess` is about how far `loss` could fall."""
        gradients = torch.autograd.grad(loss, self._parameters)
        gradient = torch.cat([part.flatten() for part in gradients])
        if self._last:
            move, change = self._last[0], gradient - self._last[1]
            if (curvature := move @ change) > 0:
                self._history.append((move, change, curvature))
        direction = self._direction(gradient, excess)
        # A parabola with this slope has lost all the excess at its lowest point.
        move = -direction * (2 * excess / (gradient @ direction)).clamp(max=1)
        self._last = move, gradient
        with torch.no_grad():
            parts = move.split([parameter.numel() for parameter in self._parameters])
            for parameter, part in zip(self._parameters, parts, strict=True):
                parameter += part.view_as(parameter)

    def _direction(self, gradient: Tensor, excess: float) -> Tensor:
        if not self._history:
            return gradient * excess / (gradient @ gradient)
        direction, shares = gradient, []
        for move, change, curvature in reversed(self._history):
            shares.append(move @ direction / curvature)
            direction = direction - shares[-1] * change
        _, change, curvature = self._history[-1]
        direction = direction * curvature / (change @ change)
        for move, change, curvature in self._history:
            direction = direction + move * (shares.pop() - change @ direction / curvature)
        return direction
