"""Time what users call, on a folder of photos whose last two are the reference and the query."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from wildsplat_sdk import Reconstructor, Scene
from wildsplat_sdk.folders import images_in

T = TypeVar("T")


def timed(name: str, call: Callable[[], T]) -> T:
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:<24}{wall:8.2f}{cpu:8.2f}{peak:10.0f}", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--views", type=int, default=8)
    args = parser.parse_args()
    *photos, reference, query = images_in(args.folder)
    photos = photos[: args.views]

    print(f"{'':<24}{'wall s':>8}{'CPU s':>8}{'peak MB':>10}")
    rec = timed("open the model", Reconstructor)
    timed("first call, fast", lambda: rec.reconstruct(photos, quality="fast"))
    timed("fast", lambda: rec.reconstruct(photos, quality="fast"))
    scene = timed("balanced", lambda: rec.reconstruct(photos))
    timed("balanced, posed", lambda: rec.reconstruct(photos, cameras=scene.cameras))
    look = timed("look", lambda: rec.look(reference))
    timed("restyle", lambda: rec.restyle(scene, look))
    camera = timed("locate", lambda: rec.locate(scene, query))
    timed("render", lambda: scene.render(camera))
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".ply", ".wildsplat"):
            path = Path(folder, "scene").with_suffix(suffix)
            timed(f"save {suffix}", partial(scene.save, path))
            timed(f"load {suffix}", partial(Scene.load, path))
    timed("best", lambda: rec.reconstruct(photos, quality="best"))
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in scene.timings.items())
    print(f"balanced: {len(scene):,} Gaussians; wall seconds: {stages}")


if __name__ == "__main__":
    main()
