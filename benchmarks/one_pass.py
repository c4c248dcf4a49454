"""The `geometry` engine against upstream's PyTorch forward pass, on one thread with equal weights.

The peer needs few of its dependencies:
    pip install --target PEER --no-deps depth-anything-3==0.1.1
    pip install --target PEER addict einops omegaconf
"""

import argparse
import json
import re
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

from wildsplat_export.model_folder import write_manifest
from wildsplat_export.one_pass.graph import geometry_graph, one_pass_values
from wildsplat_export.one_pass.loading import download_weights
from wildsplat_export.precision.engine import Target, write_at_precision
from wildsplat_sdk.models import open_model
from wildsplat_sdk.models.cache import MANIFEST

SIZE = 448, 336
VIEWS = 4, 12
CALIBRATION_PHOTOS = 4

Depth = Callable[[np.ndarray], np.ndarray]


def stand_in_weights(name: str, specification: Path, folder: Path) -> Path:
    path = folder / f"{name}.safetensors"
    if not path.exists():
        fill = runpy.run_path(str(specification / "fill.py"))["fill"]
        listed = json.loads((specification / f"{name}.keys.json").read_text())["tensors"]
        save_file({key: torch.from_numpy(fill(key, x["shape"])) for key, x in listed.items()}, path)
    return path


def upstream(name: str, weights: Path) -> Depth:
    from depth_anything_3.cfg import create_object, load_config
    from depth_anything_3.registry import MODEL_REGISTRY

    network = create_object(load_config(MODEL_REGISTRY[name])).eval()
    state = {key.removeprefix("model."): x for key, x in load_file(weights).items()}
    network.load_state_dict(state, strict=False)  # the file holds a shared norm only once
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    @torch.inference_mode()
    def depth(images: np.ndarray) -> np.ndarray:
        return network((torch.from_numpy(images)[None] - mean) / spread).depth[0].numpy()

    return depth


def engine(name: str, weights: Path, target: Target, folder: Path) -> Depth:
    if not (folder / MANIFEST).exists():
        folder.mkdir(exist_ok=True)
        spec = geometry_graph(name, weights)
        engines = {spec.name: write_at_precision(folder, spec, spec.module(), target)}
        values = one_pass_values(name)
        write_manifest(folder, name=name, licence="", one_pass=values, engines=engines)
    geometry = open_model(folder, threads=1).engine("geometry")
    return lambda images: geometry.run({"images": images})["depth"]


def measure(run: Depth, images: np.ndarray) -> tuple[float, int, np.ndarray]:
    """CPU seconds, the growth of resident memory at its peak in MB, and the result."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_megabytes(), time.process_time()
    depth = run(images)
    return time.process_time() - start, peak_megabytes() - before, depth


def peak_megabytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def compare(name: str, runners: dict[str, Depth], images: np.ndarray, repeats: int) -> None:
    """The runners take turns, so that a busy machine slows them alike."""
    rounds = [{key: measure(run, images) for key, run in runners.items()} for _ in range(repeats)]
    seconds = {key: min(results[key][0] for results in rounds) for key in runners}
    for key, (_, megabytes, depth) in rounds[0].items():
        error = np.sqrt(np.mean((depth / rounds[0]["upstream"][2] - 1) ** 2))
        print(
            f"{name}, {len(images)} views, {key}: {seconds[key]:.2f} CPU s, "
            f"{seconds['upstream'] / seconds[key]:.2f} times, {megabytes} MB, "
            f"RMS relative depth error {error:.4%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("photos", type=Path, help="a folder of at least 16")
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps the engines between runs")
    parser.add_argument("--stand-ins", type=Path, help="fill.py's folder, in place of the hub")
    parser.add_argument("--models", nargs="+", default=["da3-small", "da3-base"])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    sys.path.append(str(options.peer))
    torch.set_num_threads(1)
    options.work.mkdir(parents=True, exist_ok=True)

    paths = sorted(options.photos.iterdir())[: CALIBRATION_PHOTOS + max(VIEWS)]
    photos = [np.asarray(ImageOps.fit(Image.open(path).convert("RGB"), SIZE)) for path in paths]
    images = np.stack(photos[CALIBRATION_PHOTOS:]).transpose(0, 3, 1, 2).astype("f4", "C") / 255
    for name in options.models:
        if options.stand_ins:
            weights = stand_in_weights(name, options.stand_ins, options.work)
        else:
            weights = download_weights(name)
        runners = {"upstream": upstream(name, weights)}
        for precision in ("fp32", "int8"):
            target = Target(precision, False, photos[:CALIBRATION_PHOTOS].copy, SIZE[0] * SIZE[1])
            runners[precision] = engine(name, weights, target, options.work / f"{name}-{precision}")
        for run in runners.values():
            run(images[:2, :, :56, :56].copy())
        for views in VIEWS:
            compare(name, runners, images[:views], options.repeats)


if __name__ == "__main__":
    main()
