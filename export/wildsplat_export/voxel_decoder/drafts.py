"""What the voxel decoder starts from, recorded once for each place, with held-out photos."""

import numpy as np
import torch

from wildsplat_export.compact.training.photo_sets import Picture
from wildsplat_export.compact.training.reconstructions import Collection, target_of
from wildsplat_export.compact.training.recording import Arrays, Example, Recorder, tensors
from wildsplat_sdk import Camera

CONTENT = ("tokens", "colours", "cells", "sheets")


def frame_of(draft: Arrays, cameras: list[Camera]) -> tuple[np.ndarray, float]:
    """The draft's origin and unit, in the world of the `cameras` that it was made with."""
    world = np.array([cameras[index].position for index in draft["inputs"]])
    local = draft["cameras"][:, -1].astype(float)
    unit = float(np.sqrt(world.var(0).sum() / local.var(0).sum()))
    return world.mean(0) - unit * local.mean(0), unit


def record(seed: int, collection: Collection) -> list[Example]:
    """The draft, what restyles it, and then each target, with its camera in the draft's frame."""
    photos = collection.photos(seed)
    recorder = Recorder(collection.model, [], {"draft": lambda _: {}})
    scene = recorder.reconstructor.reconstruct(
        [p.rgb for p in photos.context], cameras=[p.camera for p in photos.context]
    )
    assert scene._memory
    (draft,) = recorder.calls["draft"]
    origin, unit = frame_of(draft, [p.camera for p in photos.context])

    def target(side: int, picture: Picture) -> Example:
        example = target_of(recorder.reconstructor, scene, picture, side)
        del example["styled"]
        pose = example["world_to_camera"]
        pose[:3, 3] = (pose[:3, 3] + pose[:3, :3] @ torch.tensor(origin)) / unit
        if picture.depth is not None:
            example["depth"] = torch.from_numpy(picture.depth / unit).float()
        return example

    content = tensors({name: np.array(scene._memory.content[name]) for name in CONTENT})
    return [tensors(draft), content, *(target(*each) for each in enumerate(photos.targets, seed))]
