"""Figures on unseen scenes, each beside that of a guess that ignores the input views."""

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.evaluation.poses import areas_under_curve, pair_errors
from wildsplat_export.evaluation.report import averaged
from wildsplat_export.one_pass.poses import rigid
from wildsplat_export.paper.data.batches import Batch
from wildsplat_export.paper.losses import SKY_DEPTH
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.paper.prediction import predict_colours, predict_geometry, render_views
from wildsplat_export.paper.settings import Settings
from wildsplat_export.training.recipe import Validation

_PICTURES = 6


def validate(model: WildSplat, batches: list[Batch], settings: Settings) -> Validation:
    """The picture's rows hold two inputs, a depth map, a held-out photo, and its render."""
    rows, strips = [], []
    right = np.s_[..., settings.size[0] // 2 :]
    mean_photo = torch.stack([batch.photos.mean((0, 1)) for batch in batches]).mean(0)
    for batch in batches:
        rendered, depth, poses = held_out_views(model, batch, settings)
        truth = batch.photos[0, batch.context :]
        flat = batch.references[0].mean((2, 3), keepdim=True).expand_as(truth)
        figures = {
            "psnr": psnr(rendered[right], truth[right]),
            "ssim": ssim(rendered[right], truth[right]),
            "guess_psnr_mean_photo": psnr(mean_photo[right], truth[right]),
            "guess_psnr_reference_colour": psnr(flat[right], truth[right]),
        }
        solid = batch.depth[0] < SKY_DEPTH
        if solid.any():
            ratio = depth[solid] / batch.depth[0][solid]
            figures["depth_error"] = (ratio / ratio.median() - 1).abs()
        means = {name: values.mean().item() for name, values in figures.items()}
        rows.append(means | _pose_figures(poses, batch.world_to_camera[0]))
        nearness = (depth[0].median() / (depth[0].median() + depth[0])).expand(3, -1, -1)
        strips.append(torch.cat([*batch.photos[0, :2], nearness, truth[0], rendered[0]], dim=2))
    return Validation(averaged(rows), {"held_out": torch.cat(strips[:_PICTURES], dim=1)})


def held_out_views(
    model: WildSplat, batch: Batch, settings: Settings
) -> tuple[Tensor, Tensor, Tensor]:
    """One scene's renders of its targets, the context's depth, and every view's pose.

    Attention would carry a target's pixels into the Gaussians, so a second pass finds its camera.
    """
    images = batch.photos[:, : batch.context]
    geometry = predict_geometry(model.geometry, images, batch.context)
    every = predict_geometry(model.geometry, batch.photos, 1, gaussians=False)
    depth = geometry.dense["depth"][0]
    unit = (depth[0] / every.dense["depth"][0, 0]).median()
    poses = rigid(every.world_to_camera[..., :3, :3], every.world_to_camera[..., :3, 3] * unit)
    references = batch.references if settings.injector else None
    sh = predict_colours(model, geometry.dense["content"], images, references)
    seen = geometry._replace(world_to_camera=poses, intrinsics=every.intrinsics)
    return render_views(seen, sh, batch, settings)[0], depth, poses[0]


def _pose_figures(found: Tensor, true: Tensor) -> dict[str, float]:
    """Degrees. The guess is that no camera turns, and a guessed baseline is 90 degrees out."""
    if true.isnan().any():
        return {}
    ours, theirs = (poses.double().cpu().numpy() for poses in (found, true))
    rotation, baseline = pair_errors(ours, theirs)
    unmoved = pair_errors(np.broadcast_to(np.eye(4), theirs.shape), theirs)[0]
    return {
        "rotation_error": rotation.mean(),
        "baseline_error": baseline.mean(),
        "auc30": areas_under_curve(np.maximum(rotation, baseline))["auc30"],
        "guess_rotation_error": unmoved.mean(),
    }
