"""The LoRA fallback on generated places that `wildsplat-tiny` has not seen.

python benchmarks/adaptation.py WEIGHTS [--tune | --only scenes speed step] [--model FOLDER]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wildsplat_export.adaptation.adapters import with_adapters
from wildsplat_export.adaptation.cameras import Cameras, camera_loss, rotation_error
from wildsplat_export.adaptation.fitting import Fit, Tuning
from wildsplat_export.adaptation.refitting import Refitter, load_refitter
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.one_pass.poses import decode_cameras
from wildsplat_export.one_pass.published import published
from wildsplat_sdk import Adaptation, Camera, Reconstructor, Scene
from wildsplat_sdk.progress import silent
from wildsplat_sdk.synthetic import Shot, generate_place, random_lighting

VALIDATION, TEST = 2000, 3000  # first seeds; training had 1000 to 1219
INPUTS, HELD_OUT = 4, 2
PHOTO, CANVAS = (210, 168), (70, 56)
PLAIN_RATE = 0.01
TUNING = Tuning()
WAYS = {
    "aligned only": Adaptation("never"),
    "rescaled, with no step": Adaptation(steps=0),
    "fallback": Adaptation(),
    "fallback, photometric": Adaptation(photometric=True),
}

T = TypeVar("T")


class Capture(NamedTuple):
    """One walk round a place, in one light."""

    inputs: list[Shot]
    held_out: list[Shot]

    def tensors(self) -> tuple[Tensor, Cameras]:
        pixels = np.array([Image.fromarray(shot.rgb).resize(CANVAS) for shot in self.inputs])
        lenses = np.array([shot.camera.resized(*CANVAS).intrinsics for shot in self.inputs])
        lenses[:, :2, 2] -= 0.5
        poses = np.array([shot.camera.world_to_camera for shot in self.inputs])
        images = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
        return images, Cameras(torch.tensor(poses).float(), torch.tensor(lenses).float())

    def engine_inputs(self) -> dict[str, np.ndarray]:
        images, cameras = self.tensors()
        given = {f"given_{name}": x.numpy() for name, x in cameras._asdict().items()}
        return given | {"images": images.numpy()}


def capture(seed: int, held_out: int = HELD_OUT) -> Capture:
    place, light = generate_place(seed), random_lighting(seed)

    def shot(camera: Camera) -> Shot:
        focal = camera.intrinsics[1, 1] * PHOTO[1] / camera.height
        lens = np.array([[focal, 0, PHOTO[0] / 2], [0, focal, PHOTO[1] / 2], [0, 0, 1]])
        landscape = replace(camera, intrinsics=lens, width=PHOTO[0], height=PHOTO[1])
        return place.photograph(landscape, light)

    inputs, others = place.cameras(INPUTS), place.cameras(held_out, seed=1)
    return Capture([*map(shot, inputs)], [*map(shot, others)])


def depth_error(depth: np.ndarray, truth: np.ndarray) -> float:
    """The median relative error, in metres as given. What was not drawn is wholly wrong."""
    solid = np.isfinite(truth)
    return float(np.median(np.nan_to_num(np.abs(depth[solid] / truth[solid] - 1), nan=1)))


def scores(scene: Scene, shots: list[Shot]) -> np.ndarray:
    rows = []
    for shot in shots:
        frame = scene.render(shot.camera, threads=1)
        psnr = -10 * np.log10(np.mean((frame.rgb.clip(0, 1) - shot.rgb / 255) ** 2))
        rows.append((psnr, 100 * depth_error(frame.depth, shot.depth)))
    return np.mean(rows, 0)


def show(name: str, figures: Sequence[float] | np.ndarray) -> None:
    print(f"| {name} | {' | '.join(f'{x:.2f}' for x in figures)} |", flush=True)


def compare_scenes(reconstructor: Reconstructor, weights: Path, captures: list[Capture]) -> None:
    print("| | Rotation before | after | Held-out PSNR | depth % | Input PSNR | depth % | Wins |")
    baseline = None
    for name, way in WAYS.items():
        rows = []
        for inputs, held_out in captures:
            scene = reconstructor.reconstruct(
                [shot.rgb for shot in inputs],
                cameras=[shot.camera for shot in inputs],
                adapt=replace(way, weights=weights),
                quality="fast",
            )
            fallback = scene.pose_report.fallback if scene.pose_report else None
            assert fallback
            if fallback.outcome not in ("ran", "forbidden"):
                print(f"{name}: {fallback.message}")
            errors = [fallback.error_before or np.nan, fallback.error_after or np.nan]
            rows.append([*errors, *scores(scene, held_out), *scores(scene, inputs)])
        table = np.array(rows)
        baseline = table if baseline is None else baseline
        show(
            name,
            [
                *np.ma.masked_invalid(table).mean(0).filled(np.nan),
                sum(table[:, 2] > baseline[:, 2]),
            ],
        )


def plain_fit(
    network: OnePass, images: Tensor, given: Cameras, rate: float = PLAIN_RATE, steps: int = 20
) -> float:
    """The review's recipe: the whole model at each step, and Adam on every alternating block."""
    config, seeded = network.config, torch.Generator().manual_seed(0)
    downs = torch.randn(config.depth, 8, config.width, generator=seeded) / config.width**0.5
    learnt = [down.clone().requires_grad_() for down in downs]
    twin, ups = with_adapters(network, learnt)
    adam = torch.optim.Adam([*learnt, *ups], rate, betas=(0.7, 0.99), fused=True)
    errors = []
    for step in range(steps + 1):
        outputs = twin.by_view(images[None])
        found = Cameras(outputs["world_to_camera"], outputs["intrinsics"])
        errors.append(rotation_error(found, given))
        if step < steps:
            adam.zero_grad()
            camera_loss(found, given, TUNING.translation, TUNING.intrinsics).backward()
            adam.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
            adam.step()
    return min(errors)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def compare_speed(refitter: Refitter, captures: list[Capture]) -> None:
    """The fallback stops at the error that the plain fit reached on the same place."""
    rows = []
    for one in [captures[0], *captures]:  # the first run warms up
        error, plain = timed(partial(plain_fit, refitter.network, *one.tensors()))
        row = [error, plain]
        for tuning in (replace(TUNING, close_enough=error), TUNING):
            call = partial(replace(refitter, tuning=tuning), one.engine_inputs(), range(INPUTS))
            result, seconds = timed(partial(call, Adaptation()))
            row += [result.error_after, seconds, result.steps] if result else [np.nan] * 3
        rows.append(row)
    means = np.nanmean(rows[1:], 0)
    print("| | Rotation error | CPU seconds | Steps | Times faster |")
    show("plain", [*means[:2], 20, 1])
    show("fallback, to the same error", [*means[2:5], means[1] / means[3]])
    show("fallback", [*means[5:], means[1] / means[6]])


def time_a_step() -> None:
    """At da3-small's shapes, with random weights."""
    network = load_network(published("da3-small").config).requires_grad_(False)
    torch.manual_seed(0)
    images = torch.rand(INPUTS, 3, 378, 504)
    given = Cameras(*decode_cameras(0.5 + torch.rand(INPUTS, 9), 378, 504, "da3"))
    fit, start = timed(lambda: Fit(network, images, given, torch.arange(INPUTS), TUNING))
    marks: list[float] = []
    fit.run(Adaptation(steps=1, seconds=np.inf), None, lambda *_: marks.append(time.process_time()))
    plain = [timed(partial(plain_fit, network, images, given, steps=n))[1] for n in (0, 1)]
    print("| CPU seconds | Caching, once | A step | A plain step |")
    show(f"da3-small, {INPUTS} views of 504x378", [start, marks[1] - marks[0], plain[1] - plain[0]])


def tune(refitter: Refitter, captures: list[Capture]) -> None:
    """One change at a time."""
    print("| | Rotation before | after | Input depth % | CPU seconds |")
    changes: list[dict] = [{}, {"rank": 8}, {"rank": 64}, {"layers": 0.25}, {"layers": 1}]
    changes += [
        {"translation": 0.003},
        {"translation": 0.1},
        {"intrinsics": 0.01},
        {"intrinsics": 0.3},
    ]
    changes += [{"photometric": weight} for weight in (0.01, 0.03, 0.1)]
    for change in changes:
        changed, rows = replace(refitter, tuning=replace(TUNING, **change)), []
        options = Adaptation(photometric="photometric" in change)
        for one in captures:
            result, seconds = timed(partial(changed, one.engine_inputs(), range(INPUTS), options))
            if result:
                found = Cameras(*(torch.tensor(result.outputs[key]) for key in Cameras._fields))
                depth = result.outputs["depth"] * float(one.tensors()[1].spread / found.spread)
                truth = np.array([shot.depth[1::3, 1::3] for shot in one.inputs])
                errors = result.error_before, result.error_after, 100 * depth_error(depth, truth)
                rows.append([*errors, seconds])
        show(f"{change or 'default'}, {len(rows)} places", np.mean(rows, 0))
    for rate in (0.005, 0.01, 0.02):
        plain = [plain_fit(refitter.network, *one.tensors(), rate) for one in captures]
        show(f"plain, at a rate of {rate}", [np.nan, float(np.mean(plain))])
    show(
        "fitted at 56x42",
        [np.nan, float(np.mean([fit_smaller(refitter.network, one) for one in captures]))],
    )


def fit_smaller(network: OnePass, one: Capture) -> float:
    """The error at full size, of adapters that were fitted at a smaller one."""
    images, given = one.tensors()
    small = F.interpolate(images, (42, 56), mode="bilinear", antialias=True)
    lenses = given.intrinsics * torch.tensor([[56 / 70], [42 / 56], [1]])
    fit = Fit(network, small, given._replace(intrinsics=lenses), torch.arange(INPUTS), TUNING)
    fit.run(Adaptation())
    return rotation_error(
        Cameras(*(x[0] for x in network.cameras(fit.twin.trunk(images[None])))), given
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="wildsplat-tiny's")
    parser.add_argument("--model", help="its exported folder, in place of the torch backend")
    parser.add_argument("--places", type=int, default=16)
    parser.add_argument("--tune", action="store_true", help="vary the settings, on other places")
    parser.add_argument("--only", nargs="+", default=["scenes", "speed", "step"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    refitter = load_refitter("wildsplat-tiny", options.weights, None, silent)
    if options.tune:
        return tune(refitter, [capture(VALIDATION + i, 0) for i in range(options.places)])

    captures = [capture(TEST + index) for index in range(options.places)]
    if "scenes" in options.only:
        source = {} if options.model else {"backend": "torch", "weights": options.weights}
        reconstructor = Reconstructor(options.model or "wildsplat-tiny", threads=1, **source)
        compare_scenes(reconstructor, options.weights, captures)
    if "speed" in options.only:
        compare_speed(refitter, captures)
    if "step" in options.only:
        time_a_step()


if __name__ == "__main__":
    main()
