"""Time the CPU rasteriser beside the independent renderer in ../shared/tools.

    python benchmarks/rasteriser.py                          # the garden and dense workloads
    python benchmarks/rasteriser.py scene.ply camera.json    # any scene

camera.json holds K, world_to_camera, width and height, or a list of such under "views". Exits with
1 if the fastest kernel misses a bar. The two-thread figure needs two idle cores.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wildsplat_sdk import Camera, Gaussians
from wildsplat_sdk.ply import load_ply
from wildsplat_sdk.rendering import instruction_sets, render, render_backward

SPEEDUP_BARS = {"garden": 12, "dense": 20}
MIN_TWO_THREADS, MAX_WITH_BACKWARD, MIN_DB = 1.7, 4, 60


def fastest(
    call: Callable[[], object], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    """The least of several runs, after one that warms caches and compiles."""
    call()
    seconds = []
    for _ in range(repeats):
        start = clock()
        call()
        seconds.append(clock() - start)
    return min(seconds)


def measure(gaussians: Gaussians, camera: Camera, kernel: str, repeats: int) -> dict[str, float]:
    draw = partial(render, gaussians, camera, instruction_set=kernel)
    d_rgb = draw().rgb - 0.5

    def draw_and_differentiate(depth: str = "median", d_depth: np.ndarray | None = None) -> None:
        frame = draw(threads=1, depth=depth)
        render_backward(
            gaussians,
            camera,
            frame,
            d_rgb=d_rgb,
            d_depth=d_depth,
            threads=1,
            instruction_set=kernel,
            depth=depth,
        )

    train_solid = partial(draw_and_differentiate, "solid", d_rgb[..., 0].copy())
    forward = fastest(partial(draw, threads=1), repeats)
    one, two = (fastest(partial(draw, threads=n), repeats, time.perf_counter) for n in (1, 2))
    return {
        "cpu_seconds": forward,
        "two_threads": one / two,
        "with_backward": fastest(draw_and_differentiate, repeats // 2 + 1) / forward,
        "solid": fastest(partial(draw, threads=1, depth="solid"), repeats // 2 + 1) / forward,
        "solid_with_backward": fastest(train_solid, repeats // 4 + 1) / forward,
    }


def compare(ply: Path, view: dict[str, Any], bar: float, args: argparse.Namespace) -> bool:
    """Print a row for each kernel, and return whether the fastest meets the bars."""
    camera = Camera(
        intrinsics=view["K"],
        world_to_camera=view["world_to_camera"],
        width=view["width"],
        height=view["height"],
    )
    gaussians = load_ply(ply)
    gaussians = replace(gaussians, sh=gaussians.sh[:, :16])  # the reference stops at degree 3
    reference = runpy.run_path(args.shared / "tools/reference_render.py")
    splats = reference["read_ply"](ply)
    splats.means += gaussians.origin
    draw_reference = partial(
        reference["render"],
        splats,
        camera.intrinsics,
        camera.world_to_camera,
        camera.width,
        camera.height,
    )
    expected, reference_seconds = draw_reference(), fastest(draw_reference, 2)

    rows = []
    for kernel in instruction_sets():
        row = measure(gaussians, camera, kernel, args.repeats)
        error = np.mean((render(gaussians, camera, instruction_set=kernel).rgb - expected) ** 2)
        row["reference_cpu_seconds"] = reference_seconds
        row["speedup"] = reference_seconds / row["cpu_seconds"]
        row["agreement_db"] = -10 * np.log10(max(error, 1e-20))
        rows.append(row)
        labels = {"scene": ply.stem, "gaussians": len(gaussians), "kernel": kernel}
        print(json.dumps(labels | {key: round(value, 4) for key, value in row.items()}), flush=True)
    best = rows[0]
    return (
        best["speedup"] >= bar
        and best["two_threads"] >= MIN_TWO_THREADS
        and best["with_backward"] <= MAX_WITH_BACKWARD
        and best["agreement_db"] >= MIN_DB
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ply", nargs="?", type=Path)
    parser.add_argument("camera", nargs="?", type=Path)
    parser.add_argument("--view", type=int, default=0, help='which of the "views"')
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument(
        "--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared"
    )
    args = parser.parse_args()
    if args.ply and not args.camera:
        parser.error("a scene needs a camera")

    if args.ply:
        view = json.loads(args.camera.read_text())
        view = view["views"][args.view] if "views" in view else view
        passed = [compare(args.ply, view, min(SPEEDUP_BARS.values()), args)]
    else:
        with tempfile.TemporaryDirectory() as name:
            folder, tools = Path(name), args.shared / "tools"
            garden = args.shared / "splats/garden.npz"
            subprocess.run([sys.executable, tools / "workloads.py", garden, folder], check=True)
            views = json.loads((folder / "cameras.json").read_text())
            passed = [
                compare(folder / f"{k}.ply", views[k], bar, args) for k, bar in SPEEDUP_BARS.items()
            ]
    sys.exit(None if all(passed) else "A bar was missed.")


if __name__ == "__main__":
    main()
