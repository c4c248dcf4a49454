"""The protocol, on a stand-in model whose right scores are known, and on `compact`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from wildsplat_export.evaluation.protocol import evaluate
from wildsplat_sdk import Camera, Gaussians, Scene, WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.memory import View

CAMERAS = [
    Camera.looking_at((0, 0, 0), position=(x, x * x, -4), focal=90, width=64, height=48)
    for x in (-0.5, 0.1, 0.5, 0.3)
]


def wall(scale=1.0):
    x, y = np.mgrid[-3:3:0.1, -3:3:0.1].reshape(2, -1)
    ones = np.ones_like(x)
    return Gaussians(
        means=scale * np.column_stack([x, y, 0 * x]),
        quats=np.outer(ones, [1, 0, 0, 0]),
        scales=scale * np.outer(ones, [0.07, 0.07, 0.001]),
        opacities=0.9 * ones,
        sh=np.sin(np.column_stack([5 * x, 4 * y, 3 * (x + y)]))[:, None],
    )


def doubled(camera):
    return replace(camera, world_to_camera=camera.world_to_camera[:3] * [1, 1, 1, 2])


class Oracle:
    """Knows the wall, at twice its size, and keeps what it is shown."""

    def __init__(self, left_out=()):
        self.left_out, self.references = left_out, []

    def reconstruct(self, photos, cameras, quality):
        self.photos = [photo.name for photo in photos]
        views = [View(n, "it is blurred" if n in self.left_out else None) for n in self.photos]
        found = [doubled(c) if v.used else None for c, v in zip(CAMERAS, views, strict=False)]
        return Scene(wall(), cameras, views) if cameras else Scene(wall(2), found, views)

    def restyle(self, scene, reference):
        self.references.append(reference)
        return scene

    def locate(self, scene, photo):
        return doubled(CAMERAS[3])


@pytest.fixture
def folder(tmp_path):
    """The held-out photo's left half is spoilt, which must cost nothing."""
    (tmp_path / "images").mkdir()
    views = []
    for index, camera in enumerate(CAMERAS):
        frame = Scene(wall()).render(camera)
        frame.rgb[:, :4] *= index < 3
        Image.fromarray((frame.rgb * 255).round().astype("u1")).save(
            tmp_path / f"images/{index}.png"
        )
        views.append(
            {"image": f"{index}.png", "width": 64, "height": 48, "K": camera.intrinsics.tolist()}
            | {"world_to_camera": camera.world_to_camera.tolist(), "depth": "depth.png"}
        )
    millimetres = (frame.depth * 1000 / 1.02).round().astype("u2")
    millimetres[:9] = 0
    Image.fromarray(millimetres).save(tmp_path / "depth.png")
    listing = {"views": views, "context": ["0.png", "1.png", "2.png"], "targets": ["3.png"]}
    (tmp_path / "cameras.json").write_text(json.dumps(listing))
    return tmp_path


def scored(model, folder, **options):
    return evaluate(model, folder, **{"views": [3], "size": 64, "lpips": False} | options)


@pytest.mark.parametrize("cameras", ["locate", "align", "given"])
def test_a_perfect_model_scores_perfectly(folder, cameras):
    oracle = Oracle()
    (score,) = scored(oracle, folder, cameras=cameras).scores
    assert score.figures["psnr"] > (35 if cameras == "align" else 55)
    assert score.figures["input_psnr"] > 55
    assert score.figures["depth_error"] == pytest.approx(
        0.02, abs=0.01 * (cameras == "align") + 1e-3
    )
    assert score.figures.get("auc5") == (None if cameras == "given" else pytest.approx(1))
    assert oracle.photos == ["0.png", "1.png", "2.png"]
    target = np.asarray(Image.open(folder / "images/3.png"))
    assert np.array_equal(oracle.references[0], target[:, :32])


def test_a_photo_left_out_counts_against_the_model(folder):
    (score,) = scored(Oracle(left_out=["1.png"]), folder).scores
    assert score.failures == ["1.png: it is blurred"]
    assert score.figures["auc30"] == pytest.approx(1 / 3)
    assert score.figures["input_psnr"] < 45


def test_a_refused_scene_scores_as_grey(folder, reconstructor):
    for index in range(3):
        Image.new("RGB", (64, 48)).save(folder / f"images/{index}.png")
    (score,) = scored(reconstructor, folder).scores
    assert len(score.failures) == 1
    assert score.figures["input_psnr"] == pytest.approx(6.02, abs=0.01)
    assert (score.figures["auc30"], score.figures["depth_error"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": [1]}, "2 or more"),
        ({"views": [4]}, "under 4 inputs"),
        ({"size": 8}, "size must be"),
        ({"cameras": "true"}, "locate or align or given"),
        ({"quality": "good"}, "fast or balanced"),
    ],
)
def test_refuses_wrong_options(folder, options, message):
    with pytest.raises(WildSplatError, match=message):
        scored(Oracle(), folder, **options)


def test_names_what_is_wrong_with_a_scene(folder):
    with pytest.raises(WildSplatError, match="Give a seed"):
        scored(Oracle(), "generated:x")
    (folder / "images/3.png").unlink()
    with pytest.raises(WildSplatError, match=r"Cannot read .*3\.png"):
        scored(Oracle(), folder)
    (folder / "cameras.json").write_text('{"views": []}')
    with pytest.raises(WildSplatError, match="lacks 'context'"):
        scored(Oracle(), folder)


def test_the_command_scores_compact_on_a_generated_scene(tmp_path, capsys):
    options = "--views 3 --size 128 --cameras given --quality fast -q"
    assert main(["evaluate", "generated:3", "-o", str(tmp_path), *options.split()]) == 0
    figures = json.loads((tmp_path / "scores.json").read_text())["means"][0]["figures"]
    assert min(figures["input_psnr"], figures["psnr"]) > 16
    assert 0 < figures["lpips"] < 0.5
    assert f"| generated-3 | 3     | {figures['psnr']:.2f} |" in capsys.readouterr().out
    assert Image.open(tmp_path / "generated-3-3-held-out-target0.png").width in (4 * 128, 4 * 96)
