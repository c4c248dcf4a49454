"""A furnished room, with the plain surfaces that stereo cannot match."""

from collections.abc import Sequence

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.synthetic import materials
from wildsplat_sdk.synthetic.assets import random_image
from wildsplat_sdk.synthetic.mesh import Label, Mesh, loft
from wildsplat_sdk.synthetic.place import Place
from wildsplat_sdk.synthetic.texture import Texture

_WALL_HEIGHT = 5.0  # there is no ceiling, so they reach beyond what a camera sees


def _box(
    x: float, z: float, half: np.ndarray, base: float, top: float, finish: Texture, tint: np.ndarray
) -> Mesh:
    rings = [(base, *half), (top, *half), (top, 0, 0)]
    return loft(x, z, rings, finish, tint=tint, texel_scale=7)


class Room(Place):
    """Make one with `generate_room`."""

    def __init__(self, seed: int, grain: np.ndarray | None) -> None:
        rng = np.random.default_rng([seed, 9])
        self._half = half = rng.uniform(2.2, 4, 2)
        plain, grained, printed = (
            materials.mottled(rng, (0.7, 0.7, 0.7), amount) for amount in (0.05, 0.8, 5)
        )

        def box(
            at: Sequence[float], size: np.ndarray, base: float, top: float, busy: float
        ) -> Mesh:
            finish = printed if rng.random() < busy else (plain, grained)[int(rng.random() < 0.4)]
            tint = rng.uniform(0.1, 1.1) * np.exp(rng.normal(0, rng.choice([0.1, 0.7]), 3)).clip(
                max=1.2
            )
            return _box(at[0], at[1], size, base, top, finish, tint)

        shell, furniture = [], []
        for axis, side in ((0, -1), (0, 1), (1, -1), (1, 1)):
            order = slice(None, None, 1 - 2 * axis)
            depth, length = half[order]
            centre, size = [side * (depth + 0.1), 0.0], np.array([0.1, length + 0.2])
            shell.append(box(centre[order], size[order], 0, _WALL_HEIGHT, 0.1))
            for along in rng.uniform(-length, length, rng.integers(10, 26)):  # pictures and shelves
                base, size = (
                    rng.uniform(0.5, 2),
                    np.array([rng.choice([0.02, 0.2]), rng.uniform(0.1, 0.5)]),
                )
                shell.append(
                    box(
                        (side * depth, along)[order],
                        size[order],
                        base,
                        base + rng.uniform(0.2, 0.7),
                        0.8,
                    )
                )
            for along in rng.uniform(-length, length, rng.integers(1, 4)):  # cupboards
                size = np.array([rng.uniform(0.3, 0.7), rng.uniform(0.4, 1.6)])
                furniture.append(
                    box(
                        (side * depth, along)[order],
                        size[order],
                        0,
                        rng.choice([0.5, 0.9, 0.9, 2]),
                        0.1,
                    )
                )
        for x, z in rng.uniform(-0.8, 0.8, (rng.integers(5, 12), 2)) * half:  # tables and seats
            size, top = rng.uniform(0.2, 0.8, 2), rng.uniform(0.45, 0.85)
            furniture.append(box((x, z), size, top - rng.choice([0.06, top]), top, 0.15))
            for dx, dz in 0.85 * size * [(-1, -1), (-1, 1), (1, -1), (1, 1)]:
                furniture.append(
                    _box(x + dx, z + dz, np.full(2, 0.03), 0, top - 0.06, grained, np.full(3, 0.2))
                )
            for dx, dz in rng.uniform(-0.7, 0.7, (rng.integers(1, 10), 2)) * size:
                height = rng.choice([0.01, 0.1, 0.3])
                furniture.append(
                    box((x + dx, z + dz), rng.uniform(0.04, 0.16, 2), top, top + height, 0.7)
                )
        tiles = materials.paving(rng, (0.3, 0.3, 0.3), grain)
        floor = tiles if rng.random() < 0.7 else grained
        shell.append(loft(0, 0, [(0, *half), (0, 0, 0)], floor, label=Label.GROUND, texel_scale=7))
        super().__init__(seed, Mesh.join(furniture), [], Mesh.join(shell))

    def cameras(self, count: int, *, seed: int = 0, size: int = 640) -> list[Camera]:
        """A hand-held sweep across one part of the room, looking somewhat down."""
        rng = np.random.default_rng([self.seed, seed, 1])
        centre, heading = rng.uniform(-0.35, 0.35, 2) * self._half, rng.uniform(0, 2 * np.pi)
        focal, tilt = size * rng.uniform(0.7, 1), rng.uniform(0.15, 0.6)
        cameras = []
        for along in np.linspace(-1, 1, count):
            x, z = (
                centre
                + 0.6 * along * np.array([np.cos(heading), -np.sin(heading)])
                + rng.normal(0, 0.1, 2)
            )
            position = np.array([x, -rng.uniform(1.3, 1.7), z])
            turn = heading + rng.normal(0, 0.3)
            aim = np.add(position, (np.sin(turn), tilt + rng.normal(0, 0.1), np.cos(turn)))
            cameras.append(
                Camera.looking_at(
                    aim, position=position, focal=focal, width=size, height=round(0.75 * size)
                )
            )
        return cameras


def generate_room(seed: int = 0, *, textures: PathLike | None = None) -> Room:
    """The same seed gives the same room. `textures` is a folder of images for its floor."""
    return Room(
        seed, None if textures is None else random_image(np.random.default_rng(seed), textures)
    )
