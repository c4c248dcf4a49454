"""Fitting a scene's far sky into formats whose numbers have a narrow range."""

from dataclasses import replace

import numpy as np

from wildsplat_sdk.gaussians import Gaussians, bulk_of, widths

_FAR = 4  # scene sizes from its centre; nothing nearer is moved


def drawn_in(gaussians: Gaussians, *, max_scale: float, max_distance: float) -> Gaussians:
    """Moves the farthest Gaussians nearer and shrinks them, as far as these limits need.

    From the scene's centre they look as they did, and lie in the same order. A Gaussian near the
    centre stays as it is, whatever its size.
    """
    centre, size = bulk_of(gaussians)
    offsets = gaussians.means - centre
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    scales = widths(gaussians)
    oversize = (scales > max_scale) & (distances > _FAR * size)
    reach = (max_scale / scales[oversize] * distances[oversize]).min(initial=max_distance)
    start, farthest = max(reach / 2, _FAR * size), distances.max(initial=0)
    if not start < reach < farthest:
        return gaussians
    far = distances > start
    # Evenly in the logarithm, so that one stray Gaussian does not flatten the sky's layers.
    power = np.log(reach / start) / np.log(farthest / start)
    factors = (distances[far, None] / start) ** (power - 1)
    means, shrunk = gaussians.means.copy(), gaussians.scales.copy()
    means[far] = centre + offsets[far] * factors
    shrunk[far] *= factors
    return replace(gaussians, means=means, scales=shrunk)
