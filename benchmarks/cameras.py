"""Measure the camera solver on the scenes in ../shared.

python benchmarks/cameras.py splits   # each scene's own split, and locating its held-out photos
python benchmarks/cameras.py random   # random 4-photo sets of the wild scenes, beside pycolmap
"""

import argparse
import itertools
import json
import runpy
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from colmap_peer import solve_apart
from PIL import Image

from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.solver import Solution, locate_camera, solve_cameras

SHARED = Path(__file__).resolve().parents[2] / "shared"
WILD = ("reichstag", "sacre_coeur")
SPLITS = (*WILD, "kitchen_rgbd", "fountain")
BAD_DEGREES = 10


class Scene:
    """A scene's photos and true cameras, with the shared scorer's measures of error."""

    def __init__(self, name: str, scorer: dict[str, Any], fast: bool) -> None:
        self.fast = fast
        self.images = SHARED / "scenes" / name / "images"
        self.meta = json.loads(self.images.with_name("cameras.json").read_text())
        self.truth = {view["image"]: scorer["camera_of"](view) for view in self.meta["views"]}
        self.pose_error = scorer["pose_error"]

    def photo(self, name: str) -> np.ndarray:
        return np.array(Image.open(self.images / name).convert("RGB"))

    def solve(self, names: Sequence[str]) -> tuple[Solution | None, float]:
        photos = [self.photo(name) for name in names]
        start = time.process_time()
        try:
            solution = solve_cameras(photos, fast=self.fast, threads=1)
        except WildSplatError:
            solution = None
        return solution, time.process_time() - start

    def errors(self, names: Sequence[str], found: Sequence[Camera | None]) -> list[float]:
        pairs = (itertools.combinations(c, 2) for c in (found, [self.truth[n] for n in names]))
        return list(map(self.pose_error, *pairs))


def splits(scorer: dict[str, Any], fast: bool) -> None:
    for name, count in itertools.product(SPLITS, (4, 8, 12)):
        scene = Scene(name, scorer, fast)
        names = scene.meta["context"][:count]
        if len(names) < count:
            continue
        solution, seconds = scene.solve(names)
        found = solution.cameras if solution else [None] * count
        row = {"auc30": scorer["auc"](scene.errors(names, found), 30), "cpu_seconds": seconds}
        if solution and count == 8:
            errors, start = [], time.process_time()
            used = [camera for camera in found if camera]
            for target in scene.meta["targets"]:
                try:
                    placed = locate_camera(scene.photo(target), solution.landmarks, used, threads=1)
                except WildSplatError:
                    placed = None
                for other, camera in zip(names, found, strict=True):
                    errors += scene.errors([other, target], [camera, placed])
            row["locate_auc30"] = scorer["auc"](errors, 30)
            row["locate_cpu_seconds"] = (time.process_time() - start) / len(scene.meta["targets"])
        show({"scene": name, "views": count}, row)


def colmap(scene: Scene, names: Sequence[str], cache: Path | None) -> dict[str, Any]:
    kept = cache and cache / f"{scene.images.parent.name}-{'-'.join(names)}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    results = solve_apart(scene.images, names)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(results))
    return results


def random_sets(scorer: dict[str, Any], args: argparse.Namespace) -> None:
    scenes = [Scene(name, scorer, args.fast) for name in WILD]
    random = np.random.default_rng(args.seed)
    errors: dict[str, list[float]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    for scene in itertools.islice(itertools.cycle(scenes), args.sets):
        names = random.choice(sorted(scene.truth), 4, replace=False).tolist()
        solution, spent = scene.solve(names)
        errors["ours"] += scene.errors(names, solution.cameras if solution else [None] * 4)
        seconds["ours"].append(spent)
        peers = {} if args.alone else colmap(scene, names, args.cache)
        for setting, result in peers.items():
            found = [
                pose and replace(scene.truth[name], world_to_camera=np.array(pose))
                for name, pose in zip(names, result["poses"], strict=True)
            ]
            errors[f"pycolmap, {setting}"] += scene.errors(names, found)
            seconds[f"pycolmap, {setting}"].append(result["seconds"])
    for solver, degrees in errors.items():
        row = {
            "bad_share": np.mean(np.array(degrees) > BAD_DEGREES),
            "missing_share": np.mean(np.array(degrees) == 180),
            "auc30": scorer["auc"](degrees, 30),
            "cpu_seconds": np.mean(seconds[solver]),
            "cpu_ratio_to_ours": np.mean(seconds[solver]) / np.mean(seconds["ours"]),
        }
        show({"solver": solver, "sets": args.sets}, row)


def show(label: dict[str, Any], figures: dict[str, Any]) -> None:
    print(json.dumps(label | {k: round(float(v), 3) for k, v in figures.items()}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["splits", "random"])
    parser.add_argument("--sets", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keep pycolmap's results here, and reuse them")
    parser.add_argument("--alone", action="store_true", help="without pycolmap")
    parser.add_argument("--fast", action="store_true", help='as for quality="fast"')
    args = parser.parse_args()
    sys.path.append(str(SHARED / "tools"))
    scorer = runpy.run_path(str(SHARED / "tools" / "score.py"))
    if args.what == "splits":
        splits(scorer, args.fast)
    else:
        random_sets(scorer, args)


if __name__ == "__main__":
    main()
