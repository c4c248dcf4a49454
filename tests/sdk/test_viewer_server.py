from unittest.mock import Mock

from wildsplat_sdk import Camera, Reconstructor, Scene
from wildsplat_sdk.viewer import serve
from wildsplat_sdk.viewer.looks import Looks


def test_the_viewer_stays_on_this_machine(random_gaussians, monkeypatch):
    tunnel = Mock(side_effect=AssertionError("a tunnel was opened"))
    monkeypatch.setattr("viser._viser.ViserTunnel", tunnel)
    camera = Camera.looking_at((0, 0, 0), position=(2, -1, -3), focal=60, width=64, height=48)
    looks = Looks(Scene(random_gaussians()), Reconstructor)
    server = serve(looks, {"a": camera}, name="scene.ply", port=0, photographed=False)
    try:
        assert server.get_host() == "127.0.0.1"
        assert server.request_share_url() is None
    finally:
        server.stop()
