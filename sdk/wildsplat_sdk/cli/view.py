import io
import threading
from argparse import Namespace
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from wildsplat_sdk.cli.console import note
from wildsplat_sdk.cli.outputs import known_cameras, orbit_cameras
from wildsplat_sdk.cli.styling import open_model
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.scene import Scene
from wildsplat_sdk.viewer import HOST, serve
from wildsplat_sdk.viewer.looks import Looks


def run(options: Namespace, progress: Progress) -> None:
    scene = Scene.load(options.scene)
    known = known_cameras(scene, options.scene, options.cameras)
    cameras = known or orbit_cameras(scene)
    looks = Looks(scene, partial(open_model, options, progress))
    for reference in options.reference:
        looks.add(Path(reference).name, reference)
    with redirect_stdout(io.StringIO()):  # viser's banner
        server = serve(
            looks, cameras, name=options.scene.name, port=options.port, photographed=bool(known)
        )
    print(f"http://{HOST}:{server.get_port()}", flush=True)
    note("Open that address in a browser. Ctrl-C stops the viewer.")
    try:
        threading.Event().wait()
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()
