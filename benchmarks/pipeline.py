"""Time what users call beside pycolmap, and say which latency bars hold.

The folder's last two photos are the reference and the photo to locate. Each figure is the median of
the warm calls, which take turns so that a busy spell of the machine slows all alike.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from colmap_peer import solve_apart
from PIL import Image

from wildsplat_sdk import Camera, Reconstructor, Scene
from wildsplat_sdk.folders import images_in
from wildsplat_sdk.photos import load_photos

FRAMES = Path(__file__).resolve().parents[2] / "shared" / "scenes" / "kitchen_rgbd"
RECONSTRUCT = "import sys, wildsplat_sdk; wildsplat_sdk.Reconstructor().reconstruct(sys.argv[1:])"
# The high-water mark of the new program alone; getrusage would include that of its parent.
PRINT_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


class Cost(NamedTuple):
    wall: float
    cpu: float


Trial = Callable[[], Cost]


def timed(call: Callable[..., object], *args: object, **options: object) -> Trial:
    def trial() -> Cost:
        wall, cpu = time.perf_counter(), time.process_time()
        call(*args, **options)
        return Cost(time.perf_counter() - wall, time.process_time() - cpu)

    return trial


def timed_process(*command: str | Path) -> Trial:
    """From its start to its exit, so with Python's own start."""

    def trial() -> Cost:
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return Cost(time.perf_counter() - wall, sum(os.times()[2:4]) - cpu)

    return trial


def timed_colmap(photos: Sequence[Path], threads: int, placed: list[int]) -> Trial:
    """At its default settings. Notes in `placed` how many photos each run placed."""

    def trial() -> Cost:
        names = [photo.name for photo in photos]
        result = solve_apart(photos[0].parent, names, ["default"], threads)["default"]
        placed.append(sum(pose is not None for pose in result["poses"]))
        return Cost(result["wall"], result["seconds"])

    return trial


def medians(trials: Mapping[str, Trial], repeats: int) -> dict[str, Cost]:
    rounds = [[trial() for trial in trials.values()] for _ in range(repeats)]
    return {
        name: Cost(*map(statistics.median, zip(*costs, strict=True)))
        for name, costs in zip(trials, zip(*rounds, strict=True), strict=True)
    }


def peak_megabytes(photos: Sequence[Path]) -> float:
    command = [sys.executable, "-c", f"{RECONSTRUCT}; {PRINT_PEAK}", *map(str, photos)]
    return int(subprocess.check_output(command)) * 1024 / 1e6


def posed_frames(scene: Path, count: int) -> tuple[list[np.ndarray], list[Camera]]:
    meta = json.loads((scene / "cameras.json").read_text())
    views = {view["image"]: view for view in meta["views"]}
    chosen = [views[name] for name in meta.get("context", [*views])[:count]]
    frames = [np.array(Image.open(scene / "images" / view["image"])) for view in chosen]
    shared = ("world_to_camera", "width", "height")
    return frames, [Camera(intrinsics=v["K"], **{key: v[key] for key in shared}) for v in chosen]


def twelve_megapixels(photo: Path) -> bytes:
    """The photo enlarged, with enough grain to make a JPEG of a phone's size, 3 to 4 MB."""
    image = Image.open(photo).convert("RGB")
    zoom = (12e6 / image.width / image.height) ** 0.5
    large = np.array(image.resize((round(image.width * zoom), round(image.height * zoom))))
    grain = np.random.default_rng(0).integers(-7, 8, (*large.shape[:2], 1), np.int16)
    file = io.BytesIO()
    Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
    return file.getvalue()


def print_bars(costs: Mapping[str, Cost], peak: float) -> None:
    peer = min(cost.cpu for name, cost in costs.items() if name.startswith("pycolmap"))
    default = costs["reconstruct"].cpu
    bars = [
        ("reconstruct / pycolmap's cheaper run, CPU", default / peer, 1),
        ("reconstruct, fast / the same, CPU", costs["reconstruct, fast"].cpu / peer, 0.5),
        ("4 posed frames, fast, wall seconds", costs["4 posed frames, fast"].wall, 1),
        ("restyle / reconstruct, CPU", costs["restyle, kept look"].cpu / default, 0.07),
        ("locate / reconstruct, CPU", costs["locate"].cpu / default, 0.2),
        ("import, CPU seconds", costs["import"].cpu, 0.3),
        ("wildsplat --help, CPU seconds", costs["wildsplat --help"].cpu, 0.3),
        ("peak memory of one reconstruction, GB", peak / 1000, 1),
    ]
    print(f"\n{'':<44}{'figure':>8}{'bar':>8}")
    for name, figure, bar in bars:
        print(f"{name:<44}{figure:8.3f}{bar:8.2f}  {'met' if figure < bar else 'MISSED'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--views", type=int, default=8)
    parser.add_argument("--frames", type=Path, default=FRAMES, help="a scene of posed frames")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--best", action="store_true", help='time quality="best" too')
    args = parser.parse_args()
    *photos, reference, query = images_in(args.folder)
    photos = photos[: args.views]
    frames, poses = posed_frames(args.frames, 4)
    large = [twelve_megapixels(photo) for photo in photos]
    cores = len(os.sched_getaffinity(0))

    # These first calls warm every engine.
    rec = Reconstructor()
    scene, fast = rec.reconstruct(photos), rec.reconstruct(photos, quality="fast")
    look, camera = rec.look(reference), rec.locate(scene, query)
    rec.restyle(scene, look)

    placed: list[int] = []
    trials = {
        "pycolmap, 1 thread": timed_colmap(photos, 1, placed),
        "pycolmap, every core": timed_colmap(photos, cores, placed),
        "reconstruct": timed(rec.reconstruct, photos),
        "reconstruct, fast": timed(rec.reconstruct, photos, quality="fast"),
        "reconstruct, posed": timed(rec.reconstruct, photos, cameras=scene.cameras),
        "4 posed frames, fast": timed(rec.reconstruct, frames, cameras=poses, quality="fast"),
        "look": timed(rec.look, reference),
        "restyle, kept look": timed(rec.restyle, scene, look),
        "locate": timed(rec.locate, scene, query),
        "render": timed(scene.render, camera),
        f"decode {len(large)} 12-megapixel JPEGs": timed(load_photos, large),
        "open the model": timed(Reconstructor),
        "import": timed_process(sys.executable, "-c", "import wildsplat_sdk"),
        "wildsplat --help": timed_process(
            Path(sysconfig.get_path("scripts"), "wildsplat"), "--help"
        ),
    }
    if args.best:
        trials["reconstruct, best"] = timed(rec.reconstruct, photos, quality="best")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".ply", ".wildsplat"):
            path = Path(folder, "scene").with_suffix(suffix)
            trials[f"save {suffix}"] = timed(scene.save, path)
            trials[f"load {suffix}"] = timed(Scene.load, path)
        costs = medians(trials, args.repeats)

    print(f"{'':<44}{'wall s':>8}{'CPU s':>8}{'cores':>8}")
    for name, (wall, cpu) in costs.items():
        print(f"{name:<44}{wall:8.2f}{cpu:8.2f}{cpu / wall:8.1f}")
    print_bars(costs, peak_megabytes(photos))
    print(
        f"\n{cores} cores. pycolmap placed {min(placed)} to {max(placed)} of {len(photos)} photos."
    )
    for name, made in (("Default", scene), ("Fast", fast)):
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in made.timings.items())
        used = sum(view.used for view in made.views)
        print(f"{name}: {used} placed, {len(made):,} Gaussians; first call, wall s: {stages}")


if __name__ == "__main__":
    main()
