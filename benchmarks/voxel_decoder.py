"""Score voxel decoders beside the default and plain voxel merging, through the exported .ply.

Each scene is reconstructed from its true cameras. The decoders all start from that run's draft,
so a row's time is the time up to the draft, and then its own.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.compact.training.recording import Arrays, Recorder
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.evaluation.lpips import Lpips
from wildsplat_export.evaluation.protocol import held_out_figures
from wildsplat_export.evaluation.report import averaged
from wildsplat_export.evaluation.scenes import KnownScene, open_scene
from wildsplat_export.voxel_decoder.drafts import frame_of
from wildsplat_sdk import Look, Reconstructor, Scene, _core
from wildsplat_sdk.models import Model, open_model

COLUMNS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "median": ("Depth error", ".1%"),
    "scaled_median": ("After one scale", ".2%"),
    "solid": ("Solid depth error", ".1%"),
    "scaled_solid": ("After one scale", ".2%"),
    "gaussians": ("Gaussians", ",.0f"),
    "seconds": ("CPU seconds", ".2f"),
}


def through_ply(scene: Scene) -> Scene:
    with tempfile.TemporaryDirectory() as folder:
        scene.save(f"{folder}/scene.ply")
        return Scene.load(f"{folder}/scene.ply")


class ThroughPly(Reconstructor):
    """Restyled scenes are written and read back. Each look is made once."""

    def __init__(self) -> None:
        super().__init__(threads=1)
        self._looks: dict[bytes, Look] = {}

    def restyle(self, scene: Scene, reference: Any, *, strength: float = 1) -> Scene:
        if (key := reference.tobytes()) not in self._looks:
            self._looks[key] = self.look(reference)
        return through_ply(super().restyle(scene, self._looks[key], strength=strength))


def remembering_photos(lpips: Lpips) -> Callable[[Tensor, Tensor], Tensor]:
    photos: dict[bytes, list[Tensor]] = {}

    def measure(image: Tensor, truth: Tensor) -> Tensor:
        if (key := truth.numpy().tobytes()) not in photos:
            photos[key] = lpips.features(truth)
        return lpips.between(lpips.features(image), photos[key])

    return measure


def depth_errors(scene: Scene, known: KnownScene) -> dict[str, float]:
    """Mean relative errors at the held-out cameras, capped at 1 as `wildsplat evaluate` does."""
    truths = [photo.depth for photo in known.targets if photo.depth]
    if not truths:
        return {}
    loaded, figures = through_ply(scene), {}
    for mode in ("median", "solid"):
        ratios = np.concatenate(
            [(loaded.render(t.camera, depth=mode).depth / t.z)[np.isfinite(t.z)] for t in truths]
        )
        for name, scale in ((mode, 1), (f"scaled_{mode}", np.nanmedian(ratios))):
            figures[name] = float(np.fmin(np.abs(ratios / scale - 1), 1).mean())
    return figures


def rows_of(
    known: KnownScene, views: int, decoders: dict[str, Model]
) -> Iterator[tuple[str, Scene, float]]:
    photos, cameras = zip(*((p.photo, p.camera) for p in known.context[:views]), strict=True)
    drafted = 0.0

    def note_time(_: Arrays) -> Arrays:
        nonlocal drafted
        drafted = time.process_time()
        return {}

    recorder = Recorder("compact", [], {"draft": note_time})
    start = time.process_time()
    default = recorder.reconstructor.reconstruct(photos, cameras=cameras)
    shared = drafted - start
    yield "default", default, time.process_time() - start

    draft, counts = recorder.calls["draft"].pop(), []
    origin, unit = frame_of(draft, list(cameras))
    assert default._memory
    for name, model in decoders.items():
        start = time.process_time()
        local, sources, _, _ = _core.decode_draft(model, draft, 1)
        seconds = shared + time.process_time() - start
        means = local.means * np.float32(unit) + np.float32(origin)
        gaussians = replace(local, means=means, scales=local.scales * np.float32(unit))
        content = default._memory.content | {"sources": sources, "base_sh": gaussians.sh}
        memory = replace(default._memory, content=content)
        counts.append(len(means))
        yield name, replace(default, gaussians=gaussians, _memory=memory), seconds

    merged = recorder.reconstructor.reconstruct(photos, cameras=cameras, max_gaussians=counts[0])
    yield "voxel merging", merged, shared + time.process_time() - drafted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", help="as for `wildsplat evaluate`")
    parser.add_argument(
        "--decoders",
        nargs="+",
        type=Path,
        required=True,
        help="model folders; voxel merging keeps as many Gaussians as the first",
    )
    parser.add_argument("--views", type=int, default=8)
    parser.add_argument("--no-lpips", action="store_true")
    parser.add_argument("--pictures", type=Path, help="a folder for each row's renders")
    args = parser.parse_args()
    torch.set_num_threads(1)

    decoders = {folder.name: open_model(folder, threads=1) for folder in args.decoders}
    judge, table = ThroughPly(), defaultdict(list)
    lpips = None if args.no_lpips else Lpips()
    for source in args.scenes:
        known = open_scene(source, args.views, 448)
        measures: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"psnr": psnr, "ssim": ssim}
        if lpips:
            measures["lpips"] = remembering_photos(lpips)
        for name, scene, seconds in rows_of(known, args.views, decoders):
            pictures = args.pictures and args.pictures / name
            figures = held_out_figures(judge, scene, known, measures, pictures)
            figures |= depth_errors(scene, known)
            table[name].append(figures | {"gaussians": len(scene), "seconds": seconds})
            print(known.name, name, *cells(table[name][-1]), sep="  ", flush=True)

    print("\n| |", " | ".join(heading for heading, _ in COLUMNS.values()), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, rows in table.items():
        print("|", " | ".join([name, *cells(averaged(rows))]), "|")


def cells(figures: dict[str, float]) -> list[str]:
    return [format(figures[k], form) if k in figures else "" for k, (_, form) in COLUMNS.items()]


if __name__ == "__main__":
    main()
