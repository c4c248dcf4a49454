"""Solve photos with pycolmap, and print its cameras and its time as JSON.

It runs as a process of its own because pycolmap and Pillow corrupt the heap when loaded together.
The time is that of features, matches and mapping, without starting Python or importing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "lenient": {
        "mapper": {
            "init_min_num_inliers": 30,
            "init_min_tri_angle": 4,
            "abs_pose_min_num_inliers": 15,
        },
        "triangulation": {"ignore_two_view_tracks": False},
    },
}


def solve_apart(
    images: Path, names: Sequence[str], settings: Sequence[str] = (*SETTINGS,), threads: int = 1
) -> dict[str, Any]:
    """For each setting: `poses`, with None for a photo left out, CPU `seconds` and `wall`."""
    options = ["--threads", str(threads), "--settings", *settings]
    command = [sys.executable, __file__, *options, "--", str(images), *names]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"pycolmap failed (is it installed?):\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def solve(images: Path, names: list[str], settings: list[str], threads: int) -> dict[str, Any]:
    import pycolmap

    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch) / "database.db"
        cpu, wall = time.process_time(), time.perf_counter()
        pycolmap.extract_features(
            database,
            images,
            image_names=names,
            camera_mode=pycolmap.CameraMode.PER_IMAGE,
            extraction_options={"num_threads": threads},
        )
        pycolmap.match_exhaustive(database, matching_options={"num_threads": threads})
        matching_cpu, matching_wall = time.process_time() - cpu, time.perf_counter() - wall
        for name in settings:
            options = {"min_model_size": 2, "num_threads": threads, "random_seed": 0}
            cpu, wall = time.process_time(), time.perf_counter()
            models = pycolmap.incremental_mapping(
                database, images, Path(scratch) / name, SETTINGS[name] | options
            )
            times = {
                "seconds": matching_cpu + time.process_time() - cpu,
                "wall": matching_wall + time.perf_counter() - wall,
            }
            best = max(models.values(), key=lambda model: model.num_reg_images(), default=None)
            placed = [best.images[k] for k in best.reg_image_ids()] if best else []
            poses = {image.name: image.cam_from_world().matrix().tolist() for image in placed}
            results[name] = {"poses": [poses.get(photo) for photo in names]} | times
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=[*SETTINGS])
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(json.dumps(solve(args.images, args.names, args.settings, args.threads)))


if __name__ == "__main__":
    main()
