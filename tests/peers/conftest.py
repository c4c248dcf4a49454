"""Other people's programs. `npm install --prefix tests/peers` brings those from npm."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from wildsplat_sdk import Camera

# WebGL in software, and no host but this one.
CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def node_modules():
    folder = Path(__file__).with_name("node_modules")
    if not (shutil.which("node") and folder.is_dir()):
        pytest.skip("needs node, and `npm install --prefix tests/peers`")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        opened.set_default_timeout(120_000)
        yield opened


@pytest.fixture(scope="session")
def small_scene(reconstructor, shots):
    """Few enough Gaussians for a browser with no GPU, and level cameras well above the ground.

    Renderers differ in which of the large Gaussians just under a camera they cull.
    """
    photos, cameras = [s.rgb for s in shots[:4]], [s.camera for s in shots[:4]]
    scene = reconstructor.reconstruct(photos, cameras=cameras, quality="fast", max_gaussians=20_000)
    lens = {"focal": 180, "width": 240, "height": 180}
    raised = [
        Camera.looking_at((0, -9, 0), position=c.position * [1, 8, 1], **lens) for c in cameras
    ]
    return replace(scene, cameras=raised)
