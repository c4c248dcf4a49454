"""`wildsplat view`, driven in Chromium."""

import base64
import io
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Camera, Scene
from wildsplat_sdk.camera_files import save_cameras

WINDOW = {"width": 640, "height": 440}  # drawn at a quarter of that
MARKUP = "<img src=x onerror=alert(1)> **bold** {1+1}"
# With no GPU, a page that draws without pause takes every core.
FEW_FRAMES = """
    const nextFrame = requestAnimationFrame;
    window.requestAnimationFrame = (draw) => setTimeout(() => nextFrame(draw), 250);
    window.cancelAnimationFrame = clearTimeout;
"""


@contextmanager
def viewing(page, *arguments):
    command = [sys.executable, "-m", "wildsplat_sdk.cli", "view", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().decode().strip()
            requests, dialogs = [], []
            page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
            page.on("dialog", lambda dialog: dialogs.append(dialog.dismiss()))
            page.add_init_script(FEW_FRAMES)
            page.set_viewport_size(WINDOW)
            page.goto(url + "?fixedDpr=0.25")
            page.get_by_role("button", name="Download").wait_for()
            yield url
            assert all(request.startswith(url) for request in requests) and not dialogs
        finally:
            server.send_signal(signal.SIGINT)
            try:
                output, errors = server.communicate(timeout=60)
            finally:
                server.kill()
    assert (server.returncode, output) == (130, b"") and b"Traceback" not in errors


def canvas(page):
    url = page.evaluate("document.querySelector('canvas[data-engine]').toDataURL()")
    picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    return np.asarray(picture.convert("RGB")) / 255


def wait_for_picture(page, matches):
    """The scene fades in, and sorting lags a frame or two."""
    for _ in range(60):
        if matches(picture := canvas(page)):
            return picture
        page.wait_for_timeout(300)
    pytest.fail("The page never showed the expected picture.")


def shows(scene, camera):
    """Whether a picture is the scene from that camera, at the window's width."""

    def matches(picture):
        height, width, _ = picture.shape
        focal = camera.intrinsics[1, 1] * height / camera.height
        intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        level = replace(camera, intrinsics=intrinsics, width=width, height=height)
        error = abs(picture - scene.render(level).rgb).mean()
        return error < 0.02

    return matches


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def upload(page, name, content):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "image/png", "buffer": content}
    )


def download(page, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_visitor_looks_round_restyles_blends_and_downloads(
    page, reconstructor, small_scene, place, tmp_path
):
    views = list(small_scene.views)
    views[2] = replace(views[2], name=MARKUP + os.fsdecode(b"\xff"))
    replace(small_scene, views=views).save(tmp_path / "the scène.wildsplat")
    photo = place.photograph(small_scene.cameras[0], "night").rgb
    Image.fromarray(photo).save(tmp_path / "night.png")
    night = reconstructor.restyle(small_scene, photo)
    sh = 0.75 * small_scene.gaussians.sh + 0.25 * night.gaussians.sh

    with viewing(page, tmp_path / "the scène.wildsplat") as url:
        port = int(url.rpartition(":")[2])
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        listening = [row.split()[1] for row in tables.splitlines() if row.split()[3] == "0A"]
        assert [at for at in listening if at.endswith(f":{port:04X}")] == [f"0100007F:{port:04X}"]
        wait_for_picture(page, shows(small_scene, small_scene.cameras[0]))

        upload(page, "notes.png", b"not a picture")
        page.get_by_text("not an image in a known format").wait_for()
        upload(page, f"{MARKUP}.png", (tmp_path / "night.png").read_bytes())
        choose(page, "Viewpoint", f"3. {MARKUP}?")
        wait_for_picture(page, shows(night, small_scene.cameras[2]))
        assert page.get_by_role("combobox", name="To").input_value() == f"{MARKUP}.png"

        page.get_by_role("textbox").last.fill("0.25")
        wait_for_picture(
            page, shows(Scene(replace(night.gaussians, sh=sh)), small_scene.cameras[2])
        )
        choose(page, "Format", ".wildsplat")
        saved = download(page, tmp_path / "downloads")
    assert saved.name == "the scène.wildsplat"
    np.testing.assert_allclose(Scene.load(saved).gaussians.sh, sh, atol=1e-5)
    np.testing.assert_array_equal(Scene.load(saved).gaussians.means, small_scene.gaussians.means)


def test_a_ply_in_map_coordinates_shows_its_cameras(page, random_gaussians, tmp_path):
    # A blue cloud. The second camera stands before the first, which sees its thumbnail.
    blue = replace(random_gaussians(bands=1), sh=np.tile([-1.7, -1.7, 1.7], (300, 1, 1)))
    cameras = [
        Camera.looking_at((0, 0, 0), position=at, focal=300, width=400, height=300)
        for at in ((0, 0, -8), (-1.2, -0.6, -4.5))
    ]
    scene = Scene(blue, cameras).transformed(translation=(4e8, 0, 5e9), scale=1000)
    scene.save(tmp_path / "cloud.ply")
    save_cameras(tmp_path / "cloud.cameras.json", dict(zip("ab", scene.cameras, strict=True)))

    def frustum(picture):
        return (picture[..., 0] > picture[..., 2] + 0.2).any()

    with viewing(page, tmp_path / "cloud.ply"):
        assert page.get_by_role("button", name="Looks need a .wildsplat").is_disabled()
        middle = lambda picture: picture[45:65, 70:90].mean((0, 1))  # noqa: E731
        shown = wait_for_picture(page, lambda p: frustum(p) and middle(p)[2] > 0.7)
        assert middle(shown)[0] < 0.2
        page.get_by_role("checkbox", name="Cameras").uncheck()
        wait_for_picture(page, lambda picture: not frustum(picture))
        page.mouse.move(60, 330)
        page.mouse.down()
        page.mouse.move(160, 330)
        page.mouse.up()
        turned = wait_for_picture(page, lambda p: abs(p - shown)[30:80, 55:105].mean() > 0.04)
        assert middle(turned)[2] > 0.7  # it orbits the cloud, which stays in the middle
