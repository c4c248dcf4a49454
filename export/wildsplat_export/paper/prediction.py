"""From a batch to cameras, Gaussians and pictures."""

from typing import NamedTuple

import torch
from torch import Tensor

from wildsplat_export.one_pass.gaussian_heads import fuse_voxels
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.one_pass.poses import decode_cameras
from wildsplat_export.paper.data.batches import Batch
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.paper.settings import Settings
from wildsplat_export.rasterise import Splats, rasterise
from wildsplat_sdk import Camera

_HALF_PIXEL = torch.tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
_FIELDS_OF_VIEW = 0.02, 3.0  # radians; a network in training may stray outside any real lens


class Geometry(NamedTuple):
    poses: list[Tensor]  # each iteration's encoding, [B, S, 9]
    world_to_camera: Tensor  # [B, S, 4, 4]
    intrinsics: Tensor  # [B, S, 3, 3]
    dense: dict[str, Tensor]  # [B, context, ...]


def predict_geometry(
    network: OnePass, images: Tensor, context: int, *, gaussians: bool = True
) -> Geometry:
    """Cameras for all of `images` [B, S, 3, H, W], and dense outputs for the first `context`."""
    state = network.trunk(images)
    with torch.autocast(images.device.type, enabled=False):
        poses = network.camera_head(state.camera_feature.float())
        pose = torch.cat([poses[-1][..., :7], poses[-1][..., 7:].clamp(*_FIELDS_OF_VIEW)], dim=-1)
        cameras = decode_cameras(pose, images.shape[3], images.shape[4], network.config.family)
    dense = {}
    if context:
        per_view = (images, *cameras, *network.trunk.taps(state))
        heads = type(network).dense if gaussians else OnePass.dense
        flat = heads(network, *(tensor[:, :context].flatten(0, 1) for tensor in per_view))
        dense = {name: tensor.unflatten(0, (-1, context)) for name, tensor in flat.items()}
    return Geometry(poses, *cameras, dense)


def predict_colours(
    model: WildSplat, content: Tensor, images: Tensor, references: Tensor | None
) -> Tensor:
    """[B, M, context, H, W, K, 3], for `references` [B, M, 3, H', W']. Without them M is 1."""
    scenes, context = content.shape[:2]
    looks, tokens = 1, None
    if references is not None:
        looks = references.shape[1]
        tokens = model.appearance.encoder(references.flatten(0, 1)).repeat_interleave(context, 0)
    content, images = (x.repeat_interleave(looks, 0).flatten(0, 1) for x in (content, images))
    return model.appearance(content, images, tokens).unflatten(0, (scenes, looks, context))


def render_views(geometry: Geometry, sh: Tensor, batch: Batch, settings: Settings) -> Tensor:
    """[B, M, 3, H, W]: one geometry a scene, seen from each supervised view in its own look."""
    views, (height, width) = batch.supervised, sh.shape[3:5]
    backgrounds = (batch.references.mean((3, 4)) * settings.backdrop).tolist()
    if not all(x.isfinite().all() for x in (geometry.poses[-1], geometry.dense["scales"], sh)):
        return sh.new_full((*views.shape, 3, height, width), torch.nan) * sh.sum()  # a step to skip
    # Unbinding, unlike indexing, has a backward pass that fills no zeros for each piece.
    names = (*Splats._fields[:4], "merge_logits")
    shapes = zip(*(geometry.dense[name].flatten(1, 3).unbind() for name in names), strict=True)
    lenses = (geometry.intrinsics.detach().cpu() + _HALF_PIXEL).numpy()
    pictures = []
    with torch.autocast(sh.device.type, enabled=False):
        for scene, ((*shape, logits), looks) in enumerate(zip(shapes, sh.unbind(), strict=True)):
            looks = looks.flatten(1, 3)
            if settings.voxel:
                shape, looks = _merged(shape, looks, logits, settings.voxel)
            colours = looks.expand(views.shape[1], -1, -1, -1).unbind()
            for view, harmonics, behind in zip(
                views[scene].tolist(), colours, backgrounds[scene], strict=True
            ):
                pose = geometry.world_to_camera[scene, view]
                camera = Camera(
                    intrinsics=lenses[scene, view],
                    world_to_camera=pose.detach().cpu().numpy(),
                    width=width,
                    height=height,
                )
                splats = Splats._make([*shape, harmonics])
                frame = rasterise(splats, camera, world_to_camera=pose, background=behind)
                pictures.append(frame.rgb)
    return torch.stack(pictures).permute(0, 3, 1, 2).unflatten(0, views.shape)


def _merged(
    shape: list[Tensor], looks: Tensor, logits: Tensor, voxel: float
) -> tuple[list[Tensor], Tensor]:
    """Every look is merged with the same weights, so they still share one geometry."""
    means, quats, scales, opacities = shape
    parts = [quats, scales, opacities[:, None], looks.movedim(0, 1).flatten(1)]
    means, fused = fuse_voxels(means, torch.cat([*parts, logits[:, None]], dim=1), voxel)
    quats, scales, opacities, colours = fused.split([part.shape[1] for part in parts], dim=1)
    looks = colours.unflatten(1, (len(looks), -1, 3)).movedim(1, 0)
    return [means, quats, scales, opacities[:, 0]], looks
