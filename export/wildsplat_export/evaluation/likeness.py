"""How alike two pictures are. Each takes RGB in 0..1, [B, 3, H, W], and gives [B]."""

import torch
import torch.nn.functional as F
from torch import Tensor

SSIM_WINDOW = 11
_SSIM_SIGMA = 1.5
_SSIM_FLOORS = 0.01**2, 0.03**2


def psnr(image: Tensor, truth: Tensor) -> Tensor:
    return -10 * (image - truth).square().mean((1, 2, 3)).clamp(min=1e-10).log10()


def ssim(image: Tensor, truth: Tensor) -> Tensor:
    """Wang et al. (2004), over the Gaussian windows that lie wholly inside. Differentiable."""
    moments = torch.stack([image, truth, image * image + truth * truth, image * truth])
    with torch.autocast(image.device.type, enabled=False):  # variances cancel badly in BF16
        down, across = (_windows(size).to(moments) for size in image.shape[2:])
        first, second, squares, product = down @ moments @ across.T
    means, powers = first * second, first * first + second * second
    brightness = (2 * means + _SSIM_FLOORS[0]) / (powers + _SSIM_FLOORS[0])
    structure = (2 * (product - means) + _SSIM_FLOORS[1]) / (squares - powers + _SSIM_FLOORS[1])
    return (brightness * structure).mean((1, 2, 3))


def _windows(size: int) -> Tensor:
    """A blur along one axis, as a matrix: on a CPU that is faster than a grouped convolution."""
    radius = SSIM_WINDOW // 2
    offsets = torch.arange(size) - torch.arange(radius, size - radius)[:, None]
    weights = torch.exp(-0.5 * (offsets / _SSIM_SIGMA) ** 2) * (offsets.abs() <= radius)
    return F.normalize(weights, p=1, dim=1)
