"""A recorded draft on one grid: what the decoder is given there, and the photos to judge it by."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.finish import SH_C0
from wildsplat_export.compact.training.photo_sets import Picture, reduced
from wildsplat_export.compact.training.recording import Arrays, Example, Recorder, tensors
from wildsplat_export.compact.training.windows import Target, Window
from wildsplat_export.rasterise import Rendered, Splats, rasterise
from wildsplat_export.voxel_decoder.network import TOKEN_FEATURES, WIDTH, VoxelDecoder
from wildsplat_sdk import Camera, _core
from wildsplat_sdk.look import LookPart

_TOKEN_DROPOUT = 0.3
_MOST_INPUTS = 4  # of a place, to train on


def closed_form(voxel_size: float, splits: int) -> dict[str, Callable[[Arrays], Arrays]]:
    """Stand-ins for the decoder's engines, which leave each voxel's parts as they are."""

    def tokens(inputs: Arrays) -> Arrays:
        features = np.zeros((len(inputs["tokens"]), TOKEN_FEATURES), np.float32)
        return {"features": features, "grid": np.array([voxel_size, splits], np.float32)}

    return {
        "voxel_tokens": tokens,
        "voxel_unet": lambda given: {"features": np.zeros((len(given["clues"]), WIDTH), "f4")},
        "voxel_heads": lambda given: {f"new_{k}": given[k].copy() for k in Splats._fields},
    }


def on_grid(recorded: list[Example], model: str, voxel_size: float, splits: int) -> list[Example]:
    """Runs the pipeline's own decoding stage, with networks that change nothing.

    Gives the scene, and then held-out and input photos, each with the scene's colours in its light.
    """
    draft, content, *targets = ({k: x.numpy() for k, x in part.items()} for part in recorded)

    recorder = Recorder(model, [], closed_form(voxel_size, splits))
    calls, reconstructor = recorder.calls, recorder.reconstructor
    gaussians, sources, voxels, owners = _core.decode_draft(reconstructor.model, draft, 1)
    scene = {name: getattr(gaussians, name) for name in Splats._fields}
    scene |= {"sh": gaussians.sh[:, 0], "voxels": voxels, "owners": owners}
    scene |= {k: np.concatenate([c[k] for c in calls["voxel_heads"]]) for k in ("clues", "moves")}
    scene |= {f"voxel_{k}": calls["voxel_unet"][0][k] for k in ("clues", "taps", "tap_weights")}
    scene["tokens"] = np.concatenate([c["tokens"] for c in calls["voxel_tokens"]]).astype("f2")

    def styled(target: Arrays) -> Arrays:
        look = LookPart(target["look_tokens"], target["look_colours"], 1)
        own = content | {"sources": sources, "base_sh": gaussians.sh}
        return target | {
            "styled": _bytes(0.5 + SH_C0 * reconstructor._core.restyle(own, [look], 1)[:, 0])
        }

    unstyled = {"styled": _bytes(0.5 + SH_C0 * scene["sh"])}
    inputs = [_input_photo(draft, view) | unstyled for view in range(len(draft["cameras"]))]
    examples = [scene, *map(styled, targets), *inputs[:_MOST_INPUTS]]
    return [tensors({name: np.array(x) for name, x in each.items()}) for each in examples]


def _bytes(colours: np.ndarray) -> np.ndarray:
    return (255 * colours.clip(0, 1)).round().astype(np.uint8)


def _input_photo(draft: Arrays, view: int) -> Arrays:
    """In the scene's light. Every second one is reduced, so that no one pixel grid is learnt."""
    rgb = _bytes(draft[f"image{view}"].transpose(1, 2, 0))
    lens, rotation, centre = np.split(draft["cameras"][view].T.astype(float), [3, 6], axis=1)
    pose = np.hstack([rotation, -rotation @ centre])
    height, width = rgb.shape[:2]
    lens = lens * [[width], [height], [1]]
    picture = Picture(
        rgb, Camera(intrinsics=lens, world_to_camera=pose, width=width, height=height)
    )
    picture = picture if view % 2 else reduced(picture)
    return {
        "photo": picture.rgb,
        "intrinsics": picture.camera.intrinsics,
        "world_to_camera": picture.camera.world_to_camera,
        "is_input": np.array(True),
    }


class VoxelTarget(Target):
    sides = (80, 56, 40)
    most_gaussians = 14_000

    def __init__(self, scene: Example, target: Example) -> None:
        super().__init__(scene, target)
        self.scene = scene
        gaussians = {name: scene[name].index_select(0, self.indices) for name in Splats._fields}
        sh = (target["styled"].index_select(0, self.indices) / 255 - 0.5) / SH_C0
        self.before = rasterise(Splats(**gaussians | {"sh": sh[:, None]}), self.camera).rgb
        self.error = float((self.before - target["photo"] / 255).square().mean())

    def gaussians_of(self, chosen: Tensor) -> Example:
        """With their voxels, as a grid of its own. The backdrop comes last, and has none."""
        scene = self.scene
        decoded = chosen[chosen < len(scene["owners"])]
        own = {name: scene[name].index_select(0, chosen) for name in Splats._fields}
        if len(decoded) == 0:
            return own
        own |= {name: scene[name].index_select(0, decoded) for name in ("clues", "moves")}
        voxels, own["owners"] = (
            scene["owners"].index_select(0, decoded).unique_consecutive(return_inverse=True)
        )
        for name in ("voxel_clues", "voxel_taps", "voxel_tap_weights"):
            own[name] = scene[name].index_select(0, voxels)
        used = torch.zeros(len(scene["tokens"]), dtype=torch.bool)
        used[own["voxel_taps"]] = True
        own["voxel_taps"] = (used.cumsum(0) - 1)[own["voxel_taps"]]
        own["tokens"] = scene["tokens"][used].float()
        tables = _core.voxel_tables(scene["voxels"].index_select(0, voxels).numpy())
        return own | {f"voxel_{name}": table.long() for name, table in tensors(tables).items()}


def draw(decoder: VoxelDecoder, window: Window, *, depth: str = "mean") -> Rendered:
    """The decoded window, in the reference's light."""
    own = window.gaussians
    fields = [own[name] for name in Splats._fields]
    if "owners" in own:
        tokens = torch.dropout(own["tokens"], _TOKEN_DROPOUT, decoder.training)
        grid = {k.removeprefix("voxel_"): x for k, x in own.items() if k.startswith("voxel_")}
        features = decoder.voxels(token_features=decoder.tokens(tokens)[0], **grid)
        count = len(own["owners"])
        decoded = decoder.heads(
            features.index_select(0, own["owners"]),
            own["clues"],
            own["moves"],
            *(field[:count] for field in fields),
        )
        fields = [torch.cat([new, old[count:]]) for new, old in zip(decoded, fields, strict=True)]
    splats = Splats(*fields)
    splats = splats._replace(sh=window.relit(own["sh"], splats.sh))
    return rasterise(splats, window.camera, depth=depth)
