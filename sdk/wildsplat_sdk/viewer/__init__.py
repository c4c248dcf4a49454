"""A scene in a web page, served by viser to this machine alone."""

from collections.abc import Mapping

import viser

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.viewer.looks import Looks
from wildsplat_sdk.viewer.panel import Panel
from wildsplat_sdk.viewer.stage import Stage

HOST = "127.0.0.1"


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any visitor can ask for this, button or not. It would open a tunnel to a public relay."""


def serve(
    looks: Looks, cameras: Mapping[str, Camera], *, name: str, port: int, photographed: bool
) -> viser.ViserServer:
    """Starts serving in the background, on the first free port from `port`, or any if it is 0.

    Cameras that `photographed` the scene are drawn; others are only viewpoints.
    """
    server = _PrivateServer(HOST, port, verbose=False)
    server.gui.configure_theme(show_share_button=False, show_logo=False, dark_mode=True)
    stage = Stage(server, looks.scene, list(cameras.values()), show_cameras=photographed)
    Panel(server.gui, stage, looks, name, list(cameras))
    return server
