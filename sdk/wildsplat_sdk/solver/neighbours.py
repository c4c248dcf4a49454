"""Carrying what is known at some pixels over to the pixels near them."""

import numpy as np

from wildsplat_sdk.solver.features import as_rows

FLATNESS = 20  # in square pixels: holds a slope near zero where the neighbours lie on a line


def nearest_pixels(queries: np.ndarray, pixels: np.ndarray, count: int) -> np.ndarray:
    """For each query, the indices of the `count` nearest pixels, nearest first."""
    import cv2

    data, wanted = (as_rows(z).astype(np.float32) for z in (pixels, queries))
    # A single tree is exact, and is built with no random choices.
    tree = cv2.flann.Index(data, {"algorithm": 4})
    return tree.knnSearch(wanted, min(count, len(pixels)), params={"checks": -1})[0]


def median(values: np.ndarray) -> np.ndarray:
    """Of each row, as a column. Complex values take the median of each part."""
    if np.iscomplexobj(values):
        return median(values.real) + 1j * median(values.imag)
    return np.sort(values, 1)[:, values.shape[1] // 2, None]


def local_planes(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit each row of `values`, which lie at `offsets` from a pixel, nearest first.

    Gives the value at that pixel and its slopes in x and y, [N, 3], ignoring stray values.
    """
    # One row for each neighbour, since sums down long rows are the fast ones.
    x, y, found = (np.ascontiguousarray(table.T) for table in (offsets.real, offsets.imag, values))
    closeness = 1 / (1 + (x**2 + y**2) / (np.hypot(x[3:4], y[3:4]) + 1) ** 2)
    misfit = abs(found - median(values[:, :5]).T)
    for _ in range(2):
        weights = closeness / (1 + (misfit / (median(misfit.T).T + 1e-9)) ** 2)
        total = weights.sum(0)
        mean_x, mean_y, mean = ((weights * table).sum(0) / total for table in (x, y, found))
        dx, dy = weights * (x - mean_x), weights * (y - mean_y)
        xx, xy, yy = (dx * x).sum(0) + FLATNESS, (dx * y).sum(0), (dy * y).sum(0) + FLATNESS
        along_x, along_y = (dx * found).sum(0), (dy * found).sum(0)
        slope_x = (yy * along_x - xy * along_y) / (xx * yy - xy**2)
        slope_y = (xx * along_y - xy * along_x) / (xx * yy - xy**2)
        centre = mean - slope_x * mean_x - slope_y * mean_y
        misfit = abs(found - centre - slope_x * x - slope_y * y)
    return np.column_stack([centre, slope_x, slope_y])
