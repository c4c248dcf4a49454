"""What `appearance` learns from: a picture in one light, and a photo of it in another.

Each patch of the picture comes with a few of the pixels that its transform would colour.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.anchors import cosines
from wildsplat_export.compact.appearance import Match
from wildsplat_export.compact.finish import SH_C0, Finish
from wildsplat_export.compact.patches import LAYER
from wildsplat_export.compact.training.reconstructions import (
    FINISH_INPUTS,
    Reconstruction,
    camera_of,
)
from wildsplat_export.compact.training.recording import Example, Recorder, tensors
from wildsplat_export.dinov2 import PATCH
from wildsplat_sdk import Gaussians
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.rendering import render, render_backward

SAMPLES = 12  # pixels for each patch
_DRAWN = 60_000


@dataclass(frozen=True)
class Pair:
    tokens: Tensor
    colours: Tensor
    weights: Tensor  # each patch's share of the picture
    places: Tensor  # [N, SAMPLES, 2]: u and v
    picture: Tensor  # uint8 [H, W, 3]
    photo: Tensor  # the same, at any size
    look_tokens: Tensor  # of one half of the photo
    look_colours: Tensor
    reference_is_right: Tensor
    matched: Tensor | None = None


def rendered_pairs(made: Reconstruction, finish: Finish) -> list[Example]:
    """For each target, the fields of a Pair that the reconstruction does not have already."""
    scene = made.scene
    with torch.no_grad():
        given = [scene[name] if name == "cues" else scene[name].float() for name in FINISH_INPUTS]
        parts = [finish(*part) for part in zip(*(x.split(4096) for x in given), strict=True)]
    scales, opacities, sh = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
    gaussians = Gaussians(
        means=scene["means"].numpy(),
        quats=scene["quats"].float().numpy(),
        scales=scales,
        opacities=opacities,
        sh=sh[:, None],
    )
    random = np.random.default_rng(len(gaussians))
    return [_rendered_pair(scene, gaussians, target, random) for target in made.targets]


def _rendered_pair(
    scene: Example, gaussians: Gaussians, target: Example, random: np.random.Generator
) -> Example:
    camera = camera_of(target)
    frame = render(gaussians, camera, threads=1)
    # The gradient of (1, u, v) gives each Gaussian's share of the picture, and where that lies.
    v, u = np.meshgrid(
        *((np.arange(side) + 0.5) / side for side in frame.alpha.shape), indexing="ij"
    )
    slope = np.dstack([np.ones_like(u), u, v]).astype(np.float32)
    sums = render_backward(gaussians, camera, frame, d_rgb=slope, threads=1).sh[:, 0] / SH_C0
    shares = sums[:, 0].clip(0).astype(np.float64)
    drawn = random.choice(len(shares), _DRAWN, p=shares / shares.sum())
    places = sums[drawn, 1:] / sums[drawn, :1]
    radius = np.sqrt(shares[drawn, None]) / 2 / (camera.width, camera.height)
    places += radius * random.uniform(-1, 1, places.shape)

    owners = _owners(scene, drawn, random)
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners, minlength=len(scene["cells"]))
    picks = (counts.cumsum() - counts)[:, None] + random.random((len(counts), SAMPLES)) * counts[
        :, None
    ]
    look = target["look_tokens"].float(), target["look_colours"]
    return tensors(
        {
            "weights": (counts / _DRAWN).astype(np.float32),
            "places": places[order[picks.astype(int).clip(max=_DRAWN - 1)]].astype(np.float16),
            "picture": (255 * frame.rgb).round().astype(np.uint8),
        }
    ) | {"matched": Match()(scene["tokens"].float(), scene["colours"], *look)}


def _owners(scene: Example, drawn: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each drawn Gaussian, the patch nearest to one of its sources, chosen by their weights."""
    sources = scene["sources"].numpy()[drawn].astype(np.int64)
    limits = sources[..., 3].cumsum(1)
    chosen = (random.random((len(drawn), 1)) * limits[:, -1:] > limits).sum(1)
    sheets, u, v, _ = sources[np.arange(len(drawn)), chosen].T
    cells, owners = scene["cells"].numpy(), np.zeros(len(drawn), np.int64)
    for sheet, (rows, columns) in enumerate(scene["sheets"].tolist()):
        patches, here = np.flatnonzero(cells[:, 0] == sheet), sheets == sheet
        if len(patches):
            y, x = np.divmod(np.arange(rows * columns), columns)
            at = cells[patches, 1]
            nearest = ((x[:, None] - x[at]) ** 2 + (y[:, None] - y[at]) ** 2).argmin(1)
            owners[here] = patches[
                nearest[(v[here] * rows >> 16) * columns + (u[here] * columns >> 16)]
            ]
    return owners


def described_photo(path: Path, side: int, model: str) -> Example:
    """A photo as a flat scene, and one of its halves as a look."""
    pixels = load_photo(path).pixels
    recorder = Recorder(model, ["encoder", "describe"])
    whole = recorder.reconstructor.look(pixels).parts[0]
    half = pixels.shape[1] // 2
    look = recorder.reconstructor.look(
        np.ascontiguousarray(pixels[:, half:] if side else pixels[:, :half])
    ).parts[0]
    grid, described = recorder.calls["encoder"][0]["tokens"], recorder.calls["describe"][0]
    tokens, colours = torch.tensor(whole.tokens[1:]), whole.colours[1:]
    cells = cosines(tokens, torch.from_numpy(grid).flatten(0, 1)).argmax(1).numpy()
    rows, columns = grid.shape[:2]
    masks = described["layers"].reshape(3, rows, PATCH, columns, PATCH).swapaxes(2, 3)
    inside = masks.reshape(3, rows * columns, -1)[colours[:, LAYER].argmax(1), cells]
    picks = (inside * np.random.default_rng(side).random(inside.shape)).argsort(1)[:, -SAMPLES:]
    (row, column), (y, x) = np.divmod(cells[:, None], columns), np.divmod(picks, PATCH)
    places = np.dstack([(column + (x + 0.5) / PATCH) / columns, (row + (y + 0.5) / PATCH) / rows])
    image = (255 * described["image"].transpose(1, 2, 0).clip(0, 1)).round().astype(np.uint8)
    arrays = {
        "tokens": whole.tokens[1:].astype(np.float16),
        "colours": colours,
        "places": places.astype(np.float16),
        "photo": image,
        "picture": cv2.GaussianBlur(image, (0, 0), 0.6),  # about as soft as a rendering
        "layers": described["layers"].argmax(0).astype(np.uint8),
        "look_tokens": look.tokens.astype(np.float16),
        "look_colours": look.colours,
        "reference_is_right": side,
    }
    return tensors({name: np.array(array, order="C") for name, array in arrays.items()})


def pixels_at(image: Tensor, places: Tensor, dx: Tensor | int = 0, dy: Tensor | int = 0) -> Tensor:
    height, width = image.shape[:2]
    x = ((places[..., 0] * width).long() + dx).clamp(0, width - 1)
    y = ((places[..., 1] * height).long() + dy).clamp(0, height - 1)
    return image.flatten(0, 1).index_select(0, (y * width + x).flatten()).unflatten(0, x.shape)


def flat_pair(scene: Example, target: Example, *, aligned: bool) -> Pair:
    """Two photos. If they are not `aligned`, they are of different places.

    They then show what to do for sky and ground, and for structure whose depth is a wrong guess.
    """
    colours, places = scene["colours"].clone(), scene["places"].float()
    layers = colours[:, LAYER].argmax(1)
    agree = (pixels_at(target["layers"], places) == layers[:, None]).float().mean(1)
    solid = (layers > 0).float()
    colours[:, 11:13] = solid[:, None] * (
        torch.tensor([0.9, 0.75]) if aligned else torch.tensor([0, 0.2])
    )
    colours[:, 13] = ((layers == 0) | ((layers == 1) & (not aligned))).float()
    weights = colours[:, 0] * (agree > 0.8) * (1 if aligned else 1 - 0.85 * (layers == 2))
    look = (target[name] for name in ("look_tokens", "look_colours", "reference_is_right"))
    return Pair(
        scene["tokens"],
        colours,
        weights / len(weights),
        places,
        scene["picture"],
        target["photo"],
        *look,
    )
