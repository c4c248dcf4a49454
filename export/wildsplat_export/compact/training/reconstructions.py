"""Unfinished scenes with held-out photos, which `finish` and `appearance` both learn from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from wildsplat_export.compact.appearance import Arithmetic
from wildsplat_export.compact.finish import SH_C0
from wildsplat_export.compact.training.photo_sets import (
    FIRST_ROOM,
    PhotoSet,
    Picture,
    Sources,
    generated_set,
    quality_of,
    real_set,
)
from wildsplat_export.compact.training.recording import (
    Arrays,
    Example,
    Recorder,
    collected,
    tensors,
)
from wildsplat_sdk import Camera, Reconstructor, Scene
from wildsplat_sdk.refine import polish_camera

_FIRST_TOWN = 10_000  # clear of those that `guess` learnt from
FINISH_INPUTS = ("cues", "feedback", "scales", "opacities", "sh")


@dataclass(frozen=True)
class Collection:
    cache: Path
    real: int  # how many sets of photos to draw from the scenes and albums
    towns: int
    rooms: int
    sources: Sources = field(default_factory=Sources)
    model: str = "compact"
    size: int = 640  # of generated photos

    @property
    def seeds(self) -> list[int]:
        seeds = [*range(self.real), *range(_FIRST_TOWN, _FIRST_TOWN + self.towns)]
        return seeds + [FIRST_ROOM + _FIRST_TOWN + index for index in range(self.rooms)]

    def photos(self, seed: int) -> PhotoSet:
        if seed < _FIRST_TOWN:
            return real_set(seed, self.sources, targets=5)
        return generated_set(seed, self.sources, size=self.size, targets=4)


@dataclass(frozen=True)
class Reconstruction:
    scene: Example
    targets: list[Example]
    real: bool


def reconstructions(collection: Collection) -> list[Reconstruction]:
    groups = collected(collection.cache, collection.seeds, lambda seed: _examples(seed, collection))
    return [
        Reconstruction(scene, targets, bool(scene["real"])) for scene, *targets in groups if targets
    ]


def camera_of(target: Example) -> Camera:
    height, width = target["photo"].shape[:2]
    return Camera(
        intrinsics=target["intrinsics"].numpy(),
        world_to_camera=target["world_to_camera"].numpy(),
        width=width,
        height=height,
    )


def _examples(seed: int, collection: Collection) -> list[Example]:
    """The scene, then each target."""
    real = seed < _FIRST_TOWN
    photos = collection.photos(seed)
    stand_ins = {"finish": _unchanged, "appearance": _arithmetic}
    recorder = Recorder(collection.model, [], stand_ins)
    scene = recorder.reconstructor.reconstruct(
        [p.rgb for p in photos.context],
        cameras=[p.camera for p in photos.context],
        quality=quality_of(seed),
    )
    assert scene._memory
    # The backdrop comes last, and does not go through `finish`. A cue of 128 stands for 0.
    own = {}
    for name, blank in (("cues", 128), ("feedback", 0)):
        rows = np.concatenate([call[name] for call in recorder.calls["finish"]])
        own[name] = np.pad(rows, ((0, len(scene) - len(rows)), (0, 0)), constant_values=blank)
    content = {
        name: scene._memory.content[name]
        for name in ("tokens", "colours", "cells", "sheets", "sources")
    }
    arrays = vars(scene.gaussians) | own | content | {"real": np.array(real)}
    arrays |= {"sh": arrays["sh"][:, 0]}
    example = tensors({name: np.array(array) for name, array in arrays.items()})
    example |= {name: example[name].half() for name in ("tokens", "sh", "quats")}
    return [
        example,
        *(
            target_of(recorder.reconstructor, scene, p, side)
            for side, p in enumerate(photos.targets, seed)
        ),
    ]


def target_of(reconstructor: Reconstructor, scene: Scene, picture: Picture, side: int) -> Example:
    """One half is the reference, and `styled` has the scene's colours in its light."""
    half = picture.rgb.shape[1] // 2
    look = reconstructor.look(
        np.ascontiguousarray(picture.rgb[:, half:] if side % 2 else picture.rgb[:, :half])
    )
    styled = reconstructor.restyle(scene, look).gaussians
    camera = picture.camera
    if picture.depth is None:  # as `locate` would, since real cameras are a pixel or so out
        camera = polish_camera(styled, picture.rgb, camera, focal=True, threads=1)
    arrays = {
        "photo": picture.rgb,
        "intrinsics": camera.intrinsics,
        "world_to_camera": camera.world_to_camera,
        "reference_is_right": side % 2,
        "look_tokens": look.parts[0].tokens.astype(np.float16),
        "look_colours": look.parts[0].colours,
        "styled": (255 * (0.5 + SH_C0 * styled.sh[:, 0]).clip(0, 1)).round().astype(np.uint8),
    }
    return tensors({name: np.array(array) for name, array in arrays.items()})


def _unchanged(inputs: Arrays) -> Arrays:
    return {f"new_{name}": inputs[name].copy() for name in ("scales", "opacities", "sh")}


def _arithmetic(inputs: Arrays) -> Arrays:
    return {
        "transforms": Arithmetic()(
            **{name: torch.tensor(array) for name, array in inputs.items()}
        ).numpy()
    }
