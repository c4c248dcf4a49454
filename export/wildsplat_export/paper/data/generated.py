"""Generated places under several lights, each rendered once and then read from the cache."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from wildsplat_export.paper.data.sampling import by_interval
from wildsplat_export.paper.data.source import Source, View
from wildsplat_sdk import Camera
from wildsplat_sdk.files import replacing
from wildsplat_sdk.synthetic import generate_place, random_lighting


class GeneratedScenes:
    def __init__(self, source: Source, long_side: int, cache: Path) -> None:
        self.source, self.long_side = source, long_side
        shape = f"{long_side}-{source.lights}x{source.views_per_light}-{source.occluders}"
        self.folder = cache / f"generated-{shape}"

    def sample(self, count: int, random: np.random.Generator) -> list[View]:
        shots = self._shots(int(random.integers(*self.source.seeds)))
        pool = shots.ravel() if self.source.mixed_light else shots[random.integers(len(shots))]
        if self.source.interval:
            poses = pool["world_to_camera"]
            in_turn = np.argsort(np.arctan2(poses[:, 2, 0], poses[:, 2, 2]))
            chosen = in_turn[by_interval(len(pool), count, self.source.interval, random)]
        else:
            chosen = random.permutation(len(pool))[:count]
        return [
            View(
                shot["rgb"],
                shot["intrinsics"],
                shot["world_to_camera"],
                float(shot["distance"]),
                shot["depth"],
            )
            for shot in pool[chosen]
        ]

    def _shots(self, seed: int) -> np.ndarray:
        """Records, [lights, views per light]."""
        path = self.folder / f"{seed}.npy"
        if not path.exists():
            shots = self._render(seed)
            with replacing(path) as scratch:
                np.save(scratch, shots)
        return np.load(path, mmap_mode="r")

    def _render(self, seed: int) -> np.ndarray:
        source, place = self.source, generate_place(seed)
        random = np.random.default_rng(seed)
        size = round(self.long_side * 0.75), self.long_side
        record = [
            ("rgb", "u1", (*size, 3)),
            ("intrinsics", "f8", (3, 3)),
            ("world_to_camera", "f8", (4, 4)),
            ("distance", "f4"),
            ("depth", "f4", size),
        ]
        shots = np.empty((source.lights, source.views_per_light), record)
        cameras = iter(place.cameras(shots.size, size=self.long_side))
        for row in shots:
            lighting = random_lighting(int(random.integers(1 << 31)))
            for index in range(len(row)):
                camera = _reframed(next(cameras), *size)
                people = int(random.integers(source.occluders + 1))
                shot = place.photograph(
                    camera, lighting, occluders=people, seed=int(random.integers(1 << 31))
                )
                distance = np.median(shot.depth[np.isfinite(shot.depth)])
                known = camera.intrinsics, camera.world_to_camera, distance, shot.depth
                row[index] = (shot.rgb, *known)
        return shots


def _reframed(camera: Camera, height: int, width: int) -> Camera:
    """The same vertical field of view, so that portrait photos come out landscape."""
    focal = camera.intrinsics[1, 1] * height / camera.height
    intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    return replace(camera, intrinsics=intrinsics, width=width, height=height)
