"""Time a one-pass model from pixels to scene on the torch backend, and its peak GPU memory.

It needs no download. The networks run in full on random weights. The generated place's true
geometry then takes the place of their answers, so that the later stages have a real scene's work.
Exits with 1 if the default run misses a bar; gpu.py runs it.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import nn

from wildsplat_export.backends.torch_engine import open_source
from wildsplat_export.dinov2 import Dinov2, Dinov2Config
from wildsplat_export.encoder import Encoder
from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import geometry_graph, one_pass_values
from wildsplat_export.one_pass.published import PUBLISHED
from wildsplat_export.probe.network import trained_probe
from wildsplat_export.sources import Source
from wildsplat_sdk import Camera, Reconstructor
from wildsplat_sdk.models import Engine, Model
from wildsplat_sdk.synthetic import Shot, generate_place

MAX_SECONDS, MAX_GB = 0.35, 6
Arrays = dict[str, np.ndarray]


class RandomEncoder(Encoder):
    def __init__(self) -> None:
        nn.Module.__init__(self)
        self.backbone, self.probe = Dinov2(Dinov2Config()), trained_probe()


class StandIn(Source):
    @property
    def borrowed(self) -> list[GraphSpec]:
        return [
            replace(spec, module=RandomEncoder) if spec.name == "encoder" else spec
            for spec in super().borrowed
        ]


class Overruled(Engine):
    """Runs and times an engine, and then changes some of its outputs."""

    def __init__(self, engine: Engine, change: Callable[[Arrays], Arrays]) -> None:
        super().__init__()
        self.engine, self.change, self.seconds = engine, change, 0.0

    def run(self, inputs: Arrays) -> Arrays:
        start = time.perf_counter()
        outputs = self.engine.run(inputs)
        self.seconds = time.perf_counter() - start
        return outputs | self.change(outputs)


def square_shots(count: int, size: int) -> list[Shot]:
    place, shots = generate_place(3), []
    for camera in place.cameras(count, size=size):
        intrinsics = camera.intrinsics.copy()
        intrinsics[:2, 2] = size / 2
        pose = camera.world_to_camera
        shots.append(
            place.photograph(
                Camera(intrinsics=intrinsics, world_to_camera=pose, width=size, height=size)
            )
        )
    return shots


def true_geometry(shots: list[Shot]) -> Arrays:
    depth = np.stack([shot.depth for shot in shots])
    solid = np.isfinite(depth)
    poses = np.stack([shot.camera.world_to_camera for shot in shots])
    intrinsics = np.stack([shot.camera.intrinsics for shot in shots])
    intrinsics[:, :2, 2] -= 0.5
    geometry = {
        "depth": np.where(solid, depth, 3 * np.median(depth[solid])),
        "confidence": np.where(solid, 6, 1.01),
        "world_to_camera": poses @ np.linalg.inv(poses[0]),
        "intrinsics": intrinsics,
    }
    return {name: array.astype(np.float32) for name, array in geometry.items()}


def all_structure(outputs: Arrays) -> Arrays:
    classes = np.zeros_like(outputs["classes"])
    classes[-1] = 1
    return {"classes": classes}


def measure(args: argparse.Namespace) -> dict[str, Any]:
    torch.manual_seed(0)
    config = small_config("vggt") if args.model == "small" else PUBLISHED[args.model].config
    config = replace(config, area=args.size**2, gaussians=False)
    source = StandIn(args.model, "none", [geometry_graph(config)], one_pass_values(config))
    real = open_source(source, 0 if args.device == "cuda" else None, args.precision)
    shots = square_shots(args.views, args.size)
    truth = true_geometry(shots)
    geometry = Overruled(real.engines["geometry"], lambda _: truth)
    overruled = {"geometry": geometry, "encoder": Overruled(real.engines["encoder"], all_structure)}
    engines = real.engines | overruled
    reconstructor = Reconstructor(
        Model(
            name=args.model, licence="none", engines=engines, one_pass=real.one_pass, gpu=real.gpu
        )
    )
    runs = []
    for _ in range(2 + args.runs):  # the first warms up, and the second captures the CUDA graph
        start = time.perf_counter()
        scene = reconstructor.reconstruct([shot.rgb for shot in shots], quality=args.quality)
        runs.append((time.perf_counter() - start, geometry.seconds))
    on_gpu = args.device == "cuda"
    return {
        "hardware": torch.cuda.get_device_name() if on_gpu else "cpu",
        "first_call_seconds": round(runs[0][0], 3),
        "seconds": round(median(run[0] for run in runs[2:]), 3),
        "network_seconds": round(median(run[1] for run in runs[2:]), 3),
        "peak_gpu_gb": round(torch.cuda.max_memory_reserved() / 1e9, 2) if on_gpu else None,
        "views_used": sum(view.used for view in scene.views),
        "gaussians": len(scene),
        "stages": {stage: round(seconds, 3) for stage, seconds in scene.timings.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["small", *PUBLISHED], default="vggt-1b")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--precision", default="bf16")
    parser.add_argument("--quality", default="fast")
    parser.add_argument("--views", type=int, default=16)
    parser.add_argument("--size", type=int, default=448, help="a multiple of 14")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    found = measure(args)
    print(json.dumps(vars(args) | found))
    if args == parser.parse_args([]) and (
        found["seconds"] > MAX_SECONDS
        or found["peak_gpu_gb"] > MAX_GB
        or found["views_used"] < args.views
    ):
        sys.exit(f"The bar is every view used, in {MAX_SECONDS} s and {MAX_GB} GB.")


if __name__ == "__main__":
    main()
