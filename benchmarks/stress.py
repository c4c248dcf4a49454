"""Odd photos, cancelling, long runs and many photos, on a generated place."""

import argparse
import itertools
import os
import resource
import signal
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from wildsplat_sdk import Reconstructor, Scene
from wildsplat_sdk.camera_files import save_cameras
from wildsplat_sdk.flythrough import write_video
from wildsplat_sdk.photos import load_photos
from wildsplat_sdk.synthetic import Place, generate_place
from wildsplat_sdk.synthetic.walls import near_wall


def odd_photos(place: Place) -> None:
    """Each case adds to six unposed photos, and is compared with them from the first's camera."""
    rec, shots = Reconstructor(), place.tourist_photos(6, size=448)
    photos = [shot.rgb for shot in shots]
    stranger = generate_place(42).tourist_photos(1, size=448)[0].rgb
    dusk = place.photograph(place.cameras(1, seed=5, size=448)[0], "night").rgb
    darker = [(255 * (rgb / 255) ** 1.1 * 0.55).astype(np.uint8) for rgb in photos[:3]]
    cases = {
        "plain": photos,
        "the same again": photos,
        "another order": [photos[index] for index in (0, 4, 2, 5, 1, 3)],
        "unrelated and black": [*photos, stranger, np.zeros_like(stranger)],
        "dusk": [*photos, dusk],
        "three duplicates": photos + photos[:3],
        "three second exposures": photos + darker,
    }
    print(f"{'':<24}{'used':>8}{'dB':>8}{'at the wall':>13}{'off it':>8}")
    plain = None
    for name, given in cases.items():
        scene = rec.reconstruct(given, reference=photos[0], quality="fast")
        assert scene.cameras[0], scene.views[0].reason
        picture = scene.render(scene.cameras[0]).rgb
        plain = picture if plain is None else plain
        with np.errstate(divide="ignore"):
            likeness = -10 * np.log10(np.mean((picture - plain) ** 2))
        used = f"{sum(view.used for view in scene.views)}/{len(given)}"
        wall, stray = near_wall(scene.gaussians, scene.cameras[0], shots[0])
        print(f"{name:<24}{used:>8}{likeness:>8.1f}{wall:>13}{stray:>8.1%}", flush=True)


class Clock:
    """A progress callback that notes the CPU time of each report."""

    def __init__(self) -> None:
        self._reports = [("start", time.process_time())]

    def __call__(self, step: str, _done: float) -> None:
        self._reports.append((step, time.process_time()))

    @property
    def total(self) -> float:
        return self._reports[-1][1] - self._reports[0][1]

    def longest_waits(self) -> dict[str, float]:
        waits: dict[str, float] = defaultdict(float)
        for (step, before), (_, after) in itertools.pairwise(self._reports):
            waits[step] = max(waits[step], after - before)
        return waits


def cancelling(place: Place) -> None:
    """On one thread and in its CPU seconds, so that other work on the machine does not count."""
    rec, photos = Reconstructor(threads=1), [shot.rgb for shot in place.tourist_photos(8)]
    clock = Clock()
    scene = rec.reconstruct(photos, quality="best", progress=clock)
    print("The longest wait for a chance to cancel, after a report of:")
    for step, gap in clock.longest_waits().items():
        print(f"  {step:<24}{gap:6.2f} s")

    def interrupt(moment: float, sent: list[float]) -> None:
        while time.process_time() < moment:
            time.sleep(0.01)
        sent.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    delays = []
    for moment in np.array([0.02, 0.06, 0.1, 0.15, 0.25, 0.4]) * clock.total:
        sent: list[float] = []
        threading.Thread(target=interrupt, args=(time.process_time() + moment, sent)).start()
        try:
            rec.reconstruct(photos, quality="best")
        except KeyboardInterrupt:
            delays.append(f"{time.process_time() - sent[0]:.2f}")
    print("Ctrl-C took effect after", ", ".join(delays), "s")
    again = rec.reconstruct(photos, quality="best")
    print(
        "The next call gives the same scene:",
        np.array_equal(again.gaussians.sh, scene.gaussians.sh),
    )


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def peak_mb() -> float:
    """Of this program alone: getrusage would also count the process that started it."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3


def keyframes_peak(path: Path) -> float:
    load_photos(path)
    return peak_mb()


def long_runs(place: Place) -> None:
    rec = Reconstructor()
    shots = [place.photograph(camera) for camera in place.cameras(3, size=320)]
    photos, cameras = [shot.rgb for shot in shots], [shot.camera for shot in shots]
    sizes = []
    for index in range(100):
        scene = rec.reconstruct(photos, cameras=cameras if index % 4 else None, quality="fast")
        sizes.append(resident_mb())
    print("MB after 10, 20, ... 100 reconstructions:", np.round(sizes[9::10]))

    small = Scene(rec.reconstruct(photos, cameras=cameras, max_gaussians=20_000).gaussians)
    del scene
    sizes = []
    for index in range(10_000):
        small.render(cameras[index % 3].resized(96 + index % 64, 96))
        sizes.append(resident_mb())
    print("MB after 1,000, 2,000, ... 10,000 frames:", np.round(sizes[999::1000]))

    with tempfile.TemporaryDirectory() as folder:
        for count in (500, 10_000):
            path, strip = Path(folder, "pan.mp4"), photos[0][60:132] / np.float32(255)
            write_video(path, (np.roll(strip, index, 1)[:, :128] for index in range(count)))
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                peak = fresh.submit(keyframes_peak, path).result()
            print(f"Peak MB choosing keyframes from {count:,} frames: {peak:.0f}")


def cost(photos: list[Path], cameras: Path | None) -> tuple[float, float]:
    rec, clock = Reconstructor(), Clock()
    scene = rec.reconstruct(photos, cameras=cameras, progress=clock)
    step, wait = max(clock.longest_waits().items(), key=lambda item: item[1])
    print(
        f"{sum(view.used for view in scene.views)} of {len(photos)} used: {clock.total:.1f} CPU s, "
        f"{peak_mb():.0f} MB; at most {wait:.2f} CPU s without a report, in {step}",
        flush=True,
    )
    return clock.total, peak_mb()


def many_photos(place: Place) -> None:
    with tempfile.TemporaryDirectory() as folder:
        named, file = {}, Path(folder, "transforms.json")
        for index, shot in enumerate(place.tourist_photos(80)):
            Image.fromarray(shot.rgb).save(Path(folder, f"{index}.jpg"), quality=95)
            named[f"{index}.jpg"] = shot.camera
        save_cameras(file, named)
        for label, cameras in (("posed", file), ("unposed", None)):
            costs = []
            for count in (8, 80):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    photos = [Path(folder, name) for name in named][:count]
                    costs.append(fresh.submit(cost, photos, cameras).result())
            seconds, memory = np.divide(costs[1], costs[0])
            print(f"{label}: {seconds:.1f} times the time, {memory:.1f} times the memory")


def main() -> None:
    parts = {"odd": odd_photos, "cancel": cancelling, "long": long_runs, "many": many_photos}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part](generate_place(3))


if __name__ == "__main__":
    main()
