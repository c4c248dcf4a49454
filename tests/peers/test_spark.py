"""Our files in a real browser, drawn by Spark, against our own picture of the scene."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Camera, Scene

SITE = "http://127.0.0.1"  # Playwright answers for it from disk, so nothing connects


@pytest.fixture
def drawn_by_spark(page, node_modules, tmp_path):
    def answer(route):
        name = route.request.url.removeprefix(f"{SITE}/")
        route.fulfill(path=(tmp_path if name.startswith("scene") else Path(__file__).parent) / name)

    page.route(f"{SITE}/**", answer)
    page.goto(f"{SITE}/spark.html")
    page.wait_for_function("window.draw !== undefined")

    def draw(scene, suffix, position, target):
        """Spark's picture and ours. Spark's examples turn a .ply or a .splat to make y up."""
        scene.save(tmp_path / f"scene{suffix}")
        view = {"position": position * [1, -1, -1], "target": target * [1, -1, -1]}
        request = {name: point.tolist() for name, point in view.items()}
        request |= {"url": f"/scene{suffix}", "turn": suffix != ".spz"}
        url = page.evaluate("r => draw(r)", request | {"fov": 60, "width": 240, "height": 180})
        theirs = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
        camera = Camera.looking_at(
            target, position=position, focal=90 * 3**0.5, width=240, height=180
        )
        return np.asarray(theirs) / 255, camera

    return draw


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2))


@pytest.mark.parametrize("suffix", [".ply", ".spz", ".splat"])
def test_a_reconstruction_is_upright_unmirrored_and_in_its_colours(
    drawn_by_spark, small_scene, suffix
):
    position = small_scene.cameras[0].position * [1, 1, 0.7]
    theirs, camera = drawn_by_spark(small_scene, suffix, position, np.array([0, -8, 0]))
    ours = small_scene.render(camera).rgb
    assert psnr(theirs, ours) > 38
    assert psnr(theirs, ours[:, ::-1]) < 24 and psnr(theirs, ours[::-1]) < 24
    assert abs((theirs - ours).mean((0, 1))).max() < 1 / 255


@pytest.mark.parametrize("suffix", [".ply", ".spz"])
def test_colours_change_with_the_direction_as_ours_do(drawn_by_spark, random_gaussians, suffix):
    scene = Scene(random_gaussians(bands=16))
    theirs, camera = drawn_by_spark(scene, suffix, np.array([1.5, -1.2, -2]), np.zeros(3))
    assert psnr(theirs, scene.render(camera).rgb) > 38
