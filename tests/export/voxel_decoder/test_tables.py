"""The C++ tables, and the convolution that gathers through them."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from wildsplat_export.voxel_decoder.graphs import random_voxels
from wildsplat_export.voxel_decoder.unet import SparseConvolution
from wildsplat_sdk import WildSplatError, _core


@pytest.mark.parametrize("share", [0.1, 0.6, 1.0])
def test_the_convolution_is_a_dense_one_at_the_occupied_voxels(share):
    torch.manual_seed(0)
    voxels, convolve = random_voxels(4, share), SparseConvolution(5, 7)
    features, (x, y, z, _) = torch.randn(len(voxels), 5), voxels.T
    neighbours = torch.from_numpy(_core.voxel_tables(voxels.numpy())["neighbours0"])

    dense = torch.zeros(5, 16, 16, 16)
    dense[:, x, y, z] = features.T
    kernel = torch.stack([slab.weight.view(7, 3, 3, 5) for slab in convolve.slabs], 1)
    expected = F.conv3d(dense, kernel.movedim(-1, 1), convolve.slabs[0].bias, padding=1)
    torch.testing.assert_close(convolve(features, neighbours), expected[:, x, y, z].T)


def octree(random, corner=(0, 0, 0), level=4):
    """Voxels of mixed sizes with gaps between them, in Morton order."""
    if level == 0 or (level < 4 and random.random() < 0.5):
        return [(*corner, level)] * (random.random() < 0.7)
    steps = itertools.product((0, 1), repeat=3)
    return [v for step in steps for v in octree(random, 2 * np.array(corner) + step, level - 1)]


def test_among_mixed_sizes_a_neighbour_is_the_first_voxel_in_that_place():
    voxels = np.int32(octree(np.random.default_rng(1)))
    assert set(voxels[:, 3]) == {0, 1, 2, 3}
    sides = 1 << voxels[:, 3:]
    low = voxels[:, :3] * sides
    found = _core.voxel_tables(voxels)["neighbours0"]
    for column, step in enumerate(itertools.product((-1, 0, 1), repeat=3)):
        place = (low + step * sides)[:, None]
        overlaps = ((place < low + sides) & (low < place + sides[:, None])).all(2)
        expected = np.where(overlaps.any(1), overlaps.argmax(1), len(voxels))
        np.testing.assert_array_equal(found[:, column], expected)


def test_coarser_grids_are_those_of_a_dense_one():
    torch.manual_seed(0)
    tables = _core.voxel_tables(random_voxels(3, 1.0).numpy())
    for grid, count in enumerate((512, 64)):
        np.testing.assert_array_equal(tables[f"members{grid}"].ravel(), np.arange(count))
        np.testing.assert_array_equal(tables[f"parents{grid}"], np.arange(count) // 8)
    halved = _core.voxel_tables(random_voxels(2, 1.0).numpy())
    np.testing.assert_array_equal(tables["neighbours1"], halved["neighbours0"])


def test_nothing_wraps_around_the_edge_of_the_grid():
    last = 2**20 - 1
    neighbours = _core.voxel_tables(np.int32([[0, 0, 0, 0], [last, 0, 0, 0]]))["neighbours0"]
    assert [np.flatnonzero(row < 2).tolist() for row in neighbours] == [[13], [13]]


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        ([[0, 0, 0]], "must have the shape"),
        (np.zeros((0, 4)), "at least one row"),
        ([[-1, 0, 0, 0]], "outside the grid"),
        ([[1, 0, 0, 20]], "outside the grid"),
        ([[0, 0, 0, 21]], "outside the grid"),
        ([[1, 0, 0, 0], [0, 0, 1, 0]], "Morton order"),
        ([[0, 0, 0, 1], [1, 1, 1, 0]], "overlaps"),
    ],
)
def test_bad_voxels_are_refused(voxels, message):
    with pytest.raises(WildSplatError, match=message):
        _core.voxel_tables(np.int32(voxels))
