"""Spherical harmonics in the basis of 3D Gaussian splatting, laid out as [..., 3, coefficients]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def damped_harmonics(raw: Tensor) -> Tensor:
    """A head's channels [..., 3 K] as coefficients, in which higher degrees count for less."""
    sh = raw.unflatten(-1, (3, -1))
    degree = (torch.arange(sh.shape[-1], device=raw.device) + 0.5).sqrt().floor()
    return sh * torch.where(degree > 0, 0.1 * 0.25**degree, 1.0)


class ShRotation(nn.Module):
    """Turns harmonics of degree 2, by sampling the turned function and fitting it again."""

    directions: Tensor
    fit: Tensor

    def __init__(self) -> None:
        super().__init__()
        with torch.device("cpu"):  # no checkpoint fills these
            lattice = torch.cartesian_prod(*[torch.tensor([-1.0, 0.0, 1.0])] * 3)
            directions = F.normalize(lattice[lattice.any(1)], dim=1)
        self.register_buffer("directions", directions, persistent=False)
        self.register_buffer("fit", torch.linalg.pinv(_basis(directions)), persistent=False)

    def forward(self, sh: Tensor, rotation: Tensor) -> Tensor:
        """[V, H, W, 3, 9] from each camera's frame to the world's, given [V, 3, 3]."""
        turn = self.fit @ _basis(self.directions @ rotation)
        return (sh.flatten(1, 3) @ turn.mT).view_as(sh)


def _basis(directions: Tensor) -> Tensor:
    x, y, z = directions.unbind(-1)
    linear, cross = 0.4886025119, 1.0925484306
    return torch.stack(
        [
            torch.full_like(x, 0.2820947918),
            *(-linear * y, linear * z, -linear * x),
            *(cross * x * y, -cross * y * z, 0.3153915653 * (3 * z * z - 1), -cross * x * z),
            cross / 2 * (x * x - y * y),
        ],
        dim=-1,
    )
