"""The `harmonise` engine."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wildsplat_export.compact.filters import diffuse
from wildsplat_export.compact.moments import LAYERS, moments_of, transform_between


class Harmonise(nn.Module):
    """Gives a photo the light that others show on the same surfaces, keeping its own detail."""

    def forward(self, own: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """A map of colour transforms for each layer, [3, 6, h/4, w/4].

        `own` and `target` [3, h, w] hold the colours of the same points in this photo and in the
        others, and `weight` [3, h, w] how far each pair holds in each layer.
        """
        pairs = torch.cat([moments_of(own[None]), moments_of(target[None])], 1)
        # Where nothing is shared the target is the photo itself, which stands for no change.
        solid = weight[1:].sum(0) + 1e-6 * (weight[0] == 0)
        overall = (pairs * solid).sum((2, 3), keepdim=True) / solid.sum().clamp(min=1e-9)
        changes = []
        for layer in range(LAYERS):
            trust = weight[layer][None, None]
            mass = functional.avg_pool2d(trust, 4) + 1e-7
            # A layer that no other photo shows here follows the change of the solid ones.
            cells = (functional.avg_pool2d(pairs * trust, 4) + 1e-7 * overall) / mass
            local = diffuse(cells, mass, 4, reach=3.0)
            changes.append(transform_between(*local.split(6, 1)))
        return torch.cat(changes)
