"""A decoder's weights file, whose header says which grid it was trained on."""

import json
from pathlib import Path

from wildsplat_export.training.state import read_tensors
from wildsplat_export.voxel_decoder.network import VoxelDecoder
from wildsplat_sdk.errors import WildSplatError

_HEADER_KEY = "voxel_decoder"


def grid_metadata(voxel_size: float, splits: int) -> dict[str, str]:
    return {_HEADER_KEY: json.dumps({"voxel_size": voxel_size, "splits": splits})}


def load_decoder(path: Path) -> VoxelDecoder:
    tensors, metadata = read_tensors(path)
    try:
        decoder = VoxelDecoder(**json.loads(metadata[_HEADER_KEY]))
        decoder.load_state_dict(tensors)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WildSplatError(
            f"{path} holds no voxel decoder of this version. Give the weights.safetensors of a "
            "compact-voxels run."
        ) from error
    return decoder.eval()
