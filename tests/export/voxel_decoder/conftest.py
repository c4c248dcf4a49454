import pytest
import torch

from wildsplat_export.training.state import write_tensors
from wildsplat_export.voxel_decoder.network import VoxelDecoder
from wildsplat_export.voxel_decoder.weights import grid_metadata


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A decoder whose heads do something, on a grid that is not the default."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        decoder = VoxelDecoder(3, 3)
        for head in (decoder.heads.geometry, decoder.heads.appearance):
            torch.nn.init.normal_(head[-1].weight, std=0.03)
    path = tmp_path_factory.mktemp("decoder") / "weights.safetensors"
    write_tensors(path, decoder.state_dict(), grid_metadata(3, 3))
    return path
