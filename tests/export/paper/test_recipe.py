import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from wildsplat_export.evaluation.likeness import psnr
from wildsplat_export.one_pass.file_layout import published_name
from wildsplat_export.one_pass.gaussian_heads import pixel_rays, to_world
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.paper.config import MODELS
from wildsplat_export.paper.losses import SKY_DEPTH, pose_loss, solid_loss
from wildsplat_export.paper.network import WildSplat
from wildsplat_export.paper.prediction import predict_colours, predict_geometry, render_views
from wildsplat_export.paper.settings import Settings
from wildsplat_export.paper.validation import held_out_views
from wildsplat_export.training.config import load_config
from wildsplat_export.training.loop import seeded
from wildsplat_export.training.tables import from_table
from wildsplat_sdk import WildSplatError


def first_batch(recipe):
    return recipe.batch(0, np.random.default_rng(0))


def test_the_papers_size_has_its_shapes():
    with torch.device("meta"):
        model = WildSplat(MODELS["wildsplat"]).to("meta")
        vggt = OnePass(model.config.backbone).state_dict()
        images = torch.empty(2, 3, 448, 448)
        taps = [torch.empty(2, 32, 32, 2048)] * 4
        content = model.geometry.content(torch.stack(taps, dim=1))
        tokens = model.appearance.encoder(torch.empty(2, 3, 448, 224))
        sh = model.appearance(content, images, tokens)
    assert (tokens.shape, sh.shape) == ((2, 1 + 32 * 16, 768), (2, 448, 448, 25, 3))
    assert sum(p.numel() for p in model.appearance.encoder.parameters()) == 86_579_712
    assert len(model.appearance.injector.blocks) == 4
    assert vggt.keys() < model.geometry.state_dict().keys()


def test_every_shipped_config_is_valid(configs):
    paths = [*configs.glob("tiny-*.toml"), *configs.glob("wildsplat-*.toml")]
    stages = {path.stem: from_table(Settings, load_config(path).settings) for path in paths}
    assert [stages[f"wildsplat-{stage}"].injector for stage in (1, 2)] == [False, True]
    tiny = stages["tiny-2-appearance"]
    assert all(source.seeds[1] <= tiny.validation.seeds[0] for source in tiny.data)


@pytest.mark.parametrize("voxel", [0, 0.002])
def test_true_geometry_renders_the_photo(recipe_with, voxel):
    """So the batch, the network and the rasteriser agree on frames and on pixel centres."""
    recipe = recipe_with(f"voxel = {voxel}", "references = 1")
    batch = first_batch(recipe)._replace(supervised=torch.tensor([[1]]))
    images = batch.photos[:, :1]
    geometry = predict_geometry(recipe.module.geometry, images, 1)
    intrinsics = batch.intrinsics - torch.tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    depth = batch.depth[:, 1, ..., None].clamp(max=SKY_DEPTH)
    points = to_world(pixel_rays(intrinsics[:, 1], 56, 70) * depth, batch.world_to_camera[:, 1])
    scales = (0.1 * depth / intrinsics[0, 1, 0, 0]).expand_as(points)
    dense = geometry.dense | {"means": points[None], "scales": scales[None]}
    dense["opacities"] = torch.ones_like(dense["opacities"])
    true = geometry._replace(world_to_camera=batch.world_to_camera, dense=dense)
    sh = predict_colours(recipe.module, dense["content"], batch.photos[:, 1:2], None)

    def score(lens):
        rendered = render_views(true._replace(intrinsics=lens), sh, batch, recipe.settings)
        return psnr(rendered[0], batch.photos[:, 1]).item()

    assert score(intrinsics) > max(28, score(batch.intrinsics) + 1)


def test_targets_get_cameras_but_no_gaussians(recipe_with):
    recipe = recipe_with()
    batch = first_batch(recipe)
    geometry = predict_geometry(recipe.module.geometry, batch.inputs, batch.context)
    assert geometry.world_to_camera.shape[:2] == (1, 4)
    assert {tensor.shape[1] for tensor in geometry.dense.values()} == {2}
    other = batch._replace(photos=torch.cat([batch.photos[:, :2], 1 - batch.photos[:, 2:]], dim=1))
    depths = [held_out_views(recipe.module, b, recipe.settings)[1] for b in (batch, other)]
    assert torch.equal(*depths)


def test_each_reference_colours_its_own_render(recipe_with):
    recipe = recipe_with("scenes = 2")
    model, batch = recipe.module, first_batch(recipe)
    for parameter in model.appearance.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    content = predict_geometry(model.geometry, batch.inputs, 2).dense["content"]
    together = predict_colours(model, content, batch.inputs[:, :2], batch.references)
    alone = predict_colours(model, content[1:], batch.inputs[1:, :2], batch.references[1:, :1])
    torch.testing.assert_close(together[1, 0], alone[0, 0], atol=1e-3, rtol=1e-3)
    assert (together[1, 1] - alone[0, 0]).abs().max() > 0.01


@pytest.mark.parametrize("injector", [False, True])
def test_stages_train_their_own_parts_at_two_rates(recipe_with, injector):
    recipe = recipe_with(f"injector = {str(injector).lower()}")
    rates = {p: g.learning_rate for g in recipe.parameter_groups() for p in g.parameters}

    def rate_of(name):
        (rate,) = {rates.get(p) for p in recipe.module.get_submodule(name).parameters()}
        return rate

    assert rate_of("geometry.trunk.encoder") is None
    assert rate_of("geometry.trunk.blocks") == 2e-5
    assert rate_of("geometry.depth_head") == rate_of("appearance.colour_head") == 2e-4
    assert rate_of("appearance.encoder") == (2e-5 if injector else None)
    assert rate_of("appearance.injector") == (2e-4 if injector else None)


def test_a_vggt_file_starts_the_backbone_and_teaches_its_cameras(recipe_with, tmp_path):
    config, path = MODELS["wildsplat-tiny"].backbone, tmp_path / "vggt.safetensors"
    state = {name: 1.1 * tensor for name, tensor in load_network(config).state_dict().items()}
    save_file({published_name(name, config): tensor for name, tensor in state.items()}, path)
    for start, learnt in ((f"vggt = '{path}'", True), ("zoom = 1.2", False)):
        recipe = recipe_with(start, f"teacher = '{path}'", "loss.lpips = 0.05")
        batch = first_batch(recipe)
        losses = recipe.losses(batch._replace(inputs=batch.photos))
        assert (losses["pose"] < 1e-8) == learnt
        assert losses.keys() == {"pose", "mse", "ssim", "lpips"}


def test_an_unknown_unit_of_length_costs_nothing():
    truth = torch.rand(1, 3, 9)
    larger = truth * torch.tensor([3.0] * 3 + [1] * 6)
    assert pose_loss([larger], truth, torch.tensor([False]), 1) < 1e-10
    assert pose_loss([larger], truth, torch.tensor([True]), 1) > 0.01


def test_only_small_or_faint_gaussians_are_not_solid():
    depth, lens = torch.full((1, 2, 3, 3), 4.0), torch.eye(3).expand(1, 3, 3, 3) * 40

    def loss(scale, opacity):
        shapes = {"scales": torch.full((1, 2, 3, 3, 3), scale), "opacities": torch.tensor(opacity)}
        return solid_loss(shapes | {"depth": depth}, lens).item()

    assert loss(0.06, 0.9) == 0
    assert [loss(0.0225, 0.9), loss(0.06, 0.35)] == pytest.approx([np.log(2)] * 2, abs=1e-4)


def test_videos_need_a_teacher(recipe_with):
    with pytest.raises(WildSplatError, match="teacher must be set"):
        recipe_with("data = [{ kind = 'video', path = 'a.mp4' }]")


@pytest.mark.parametrize("name", ["pose", "depth", "mse", "ssim"])
def test_each_loss_alone_fits_a_batch(recipe_with, name):
    weights = [f"loss.{loss} = {int(loss == name)}" for loss in ("pose", "depth", "mse", "ssim")]
    recipe = recipe_with(*weights)
    batch, losses = first_batch(recipe), []
    groups = [
        {"params": g.parameters, "lr": 5 * g.learning_rate} for g in recipe.parameter_groups()
    ]
    optimiser = torch.optim.Adam(groups, fused=True)
    for _ in range(12):
        optimiser.zero_grad()
        losses.append(recipe.losses(batch)[name])
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.95 * losses[0]


def test_two_processes_share_gradients_and_resume_exactly(config_file, recipe_with, tmp_path):
    def torchrun(output, *options):
        launch = "-m torch.distributed.run --standalone --nproc-per-node 2 -m wildsplat_sdk.cli"
        overrides = ["--set", f"output='{tmp_path / output}'", "--set", "clip_norm=1e9"]
        command = [sys.executable, *launch.split(), "train", config_file, *overrides, *options]
        subprocess.run(command, check=True, timeout=600)
        return (tmp_path / output / "weights.safetensors").read_bytes()

    recipe = recipe_with()
    for rank in (0, 1):
        sum(recipe.losses(recipe.batch(0, seeded(0, 0, rank, 0))).values()).backward()
    after_one_step = torchrun("stopped", "--until", "1")
    moment = load_file(tmp_path / "stopped/checkpoint.safetensors")["optimiser.0.exp_avg"]
    mean_gradient = recipe.parameter_groups()[0].parameters[0].grad / 2
    assert (10 * moment - mean_gradient).norm() < 0.01 * mean_gradient.norm()
    assert after_one_step != torchrun("stopped") == torchrun("whole")


def test_a_run_on_cuda_resumes(torch_cuda, config_file, tmp_path):
    def train(output, *options, launch=""):
        lines = [f"output='{tmp_path / output}'", "device='cuda'", "precision='bf16'", "steps=30"]
        lines += ["settings.head_rate=2e-3", "settings.loss.depth=1", "workers=2"]
        overrides = [part for line in lines for part in ("--set", line)]
        program = [sys.executable, *launch.split(), "-m", "wildsplat_sdk.cli", "train", config_file]
        subprocess.run([*program, *overrides, *options], check=True, timeout=600)
        weights = load_file(tmp_path / output / "weights.safetensors")
        return torch.cat([weights[name].flatten() for name in sorted(weights)])

    halfway, resumed = train("stopped", "--until", "15"), train("stopped")
    whole = train("whole", launch="-m torch.distributed.run --standalone --nproc-per-node 1")
    # A GPU sums gradients in no fixed order, so the two runs drift apart.
    assert (resumed - whole).norm() < 0.7 * (halfway - whole).norm()
