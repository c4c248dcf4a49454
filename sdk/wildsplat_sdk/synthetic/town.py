"""A monument among what makes real places hard: neighbours, trees, terraces and street furniture.

Much of it is seen by one photo alone, so stereo cannot place it.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.synthetic import materials
from wildsplat_sdk.synthetic.architecture import HORIZON, Builder
from wildsplat_sdk.synthetic.assets import random_image
from wildsplat_sdk.synthetic.mesh import Label, Mesh, loft
from wildsplat_sdk.synthetic.place import Place
from wildsplat_sdk.synthetic.texture import Texture

_CROWN = np.array([(0, 0.35), (0.2, 0.9), (0.55, 1), (0.85, 0.6), (1, 0)])  # height, radius


class _Terrain:
    """Square terraces round the origin: level, sloping, or ending in a wall."""

    def __init__(self, rng: np.random.Generator, plateau: float) -> None:
        self.profile = [(0.0, 0.0), (plateau, 0.0)]  # distance, height
        for _ in range(rng.choice([0, 0, 2, 3, 4])):
            reach, height = self.profile[-1]
            run = 0.05 if rng.random() < 0.5 else rng.uniform(8, 30)
            height -= rng.uniform(1.5, 6) if run < 1 else run * rng.uniform(0.1, 0.4)
            self.profile += [(reach + run, height), (reach + run + rng.uniform(4, 18), height)]
        self.profile.append((HORIZON, self.profile[-1][1]))

    def height(self, x: float, z: float) -> float:
        return float(np.interp(max(abs(x), abs(z)), *np.transpose(self.profile)))

    def meshes(
        self, rng: np.random.Generator, wall: Texture, grain: np.ndarray | None
    ) -> list[Mesh]:
        grey = rng.uniform(0.12, 0.4)
        paving = materials.paving(rng, (grey * 1.05, grey, grey * rng.uniform(0.8, 1)), grain)
        green = (rng.uniform(0.06, 0.17), rng.uniform(0.12, 0.22), 0.035)
        grass = materials.mottled(rng, green, rng.uniform(0.8, 1.8))
        parts = []
        for (inner, top), (outer, foot) in pairwise(self.profile):
            rings = [(foot, outer, outer), (top, inner, inner)]
            if outer - inner < 1:
                parts.append(loft(0, 0, [rings[0], (top + 1, inner, inner)], wall))
            elif rng.random() < (0.8 if top > foot else 0.35):
                parts.append(loft(0, 0, rings, grass, label=Label.GROUND, texel_scale=0.4))
            else:
                scale = rng.choice([1, 4])  # at 4, flagstones are too fine to match
                parts.append(loft(0, 0, rings, paving, label=Label.GROUND, texel_scale=scale))
        return parts


class Town(Place):
    """Make one with `generate_town`."""

    def __init__(self, seed: int, grains: list[np.ndarray]) -> None:
        rng = np.random.default_rng([seed, 4])
        wall_grain, ground_grain, other_grain = grains or (None, None, None)
        builder = Builder(rng, wall_grain)
        self._half_width = builder.monument()
        self._terrain = _Terrain(rng, self._half_width + rng.uniform(3, 20))
        self._obstacles = [(x * self._half_width, 0.0, 13.0) for x in (-0.75, 0, 0.75)]
        trees = self._trees(rng)
        scenery = self._terrain.meshes(rng, builder.trim, ground_grain)
        scenery += self._neighbours(rng, other_grain) + self._furniture(rng, builder)
        self._foliage = Mesh.join(trees)
        super().__init__(seed, Mesh.join(builder.parts), [], Mesh.join(scenery))

    def cameras(self, count: int, *, seed: int = 0, size: int = 640) -> list[Camera]:
        """Viewpoints from the foot of the walls to far away, some zoomed in."""
        spread = np.random.default_rng([self.seed, 5]).uniform((15, 1, 1.5), (60, 1.8, 4))
        widest, nearest, farthest = spread[0], spread[1], spread[1] * spread[2]
        rng = np.random.default_rng([self.seed, seed, 1])
        top = -self.bounds[0, 1]
        cameras: list[Camera] = []
        while len(cameras) < count:
            bearing = np.radians(rng.uniform(-widest, widest))
            distance = max(self._half_width, 0.8 * top) * np.exp(
                rng.uniform(np.log(nearest), np.log(farthest))
            )
            x, z = distance * np.sin(bearing), -5 - distance * np.cos(bearing)
            span = min(top * rng.uniform(0.8, 2.3), 1.1 * distance)
            rise = max(top * rng.uniform(0.3, 0.6), span * rng.uniform(0.1, 0.4))
            aim = (self._half_width * rng.normal(0, 0.3), -rise, -5)
            if self._is_clear(x, z, 2):
                cameras.append(self._camera(rng, (x, z), aim, distance / span, size, 0.3))
        return cameras

    def walk(self, count: int, *, seed: int = 0, size: int = 640) -> list[Camera]:
        """One lens carried along an arc, close to a part of the front."""
        rng = np.random.default_rng([self.seed, seed, 6])
        side = rng.uniform(-1, 1)
        aim = (side * self._half_width, -rng.uniform(1.5, 5), -7)
        distance, zoom = rng.uniform(11, 22), rng.uniform(0.9, 1.4)
        bearings = np.radians(rng.uniform(20, 45) * np.linspace(-1, 1, count) + 15 * side)
        return [
            self._camera(rng, (aim[0] + x, aim[2] - z), aim, zoom, size, 0)
            for x, z in distance * np.transpose([np.sin(bearings), np.cos(bearings)])
        ]

    def _camera(
        self,
        rng: np.random.Generator,
        foot: tuple[float, float],
        aim: tuple[float, float, float],
        zoom: float,
        size: int,
        portraits: float,
    ) -> Camera:
        short = round(size * 0.75)
        width, height = (short, size) if rng.random() < portraits else (size, short)
        eye = self._terrain.height(*foot) + rng.uniform(1.5, 1.9)
        roll = rng.normal(0, 0.015)
        return Camera.looking_at(
            aim,
            position=(foot[0], -eye, foot[1]),
            focal=short * zoom,
            width=width,
            height=height,
            down=(np.sin(roll), np.cos(roll), 0),
        )

    def _fixtures(self, seed: int) -> Mesh:
        """Leaves are never the same in two photos."""
        shift = np.zeros((2, 4))
        shift[:, 3] = np.random.default_rng(seed).uniform(0, 256, 2)
        foliage = replace(self._foliage, to_texels=self._foliage.to_texels + shift)
        return Mesh.join([self._static, foliage])

    def _ground_height(self, camera: Camera) -> float:
        return self._terrain.height(*camera.position[::2])

    def _is_clear(self, x: float, z: float, radius: float) -> bool:
        return all(np.hypot(x - a, z - b) > radius + r for a, b, r in self._obstacles)

    def _sites(
        self, rng: np.random.Generator, count: int, radius: float, avenue: float
    ) -> list[tuple[float, float, float]]:
        """Free places and their heights, beside an `avenue` that widens before the monument."""
        sites = []
        for _ in range(count):
            z = rng.uniform(-110, 60)
            least = avenue * (self._half_width + max(0, -z) * 0.2) if z < 25 else 0
            x = rng.choice([-1, 1]) * (least + radius + rng.exponential(14))
            if self._is_clear(x, z, 0.6 * radius):
                self._obstacles.append((x, z, radius))
                sites.append((x, z, self._terrain.height(x, z)))
        return sites

    def _trees(self, rng: np.random.Generator) -> list[Mesh]:
        leaves = materials.mottled(rng, (0.04, 0.075, 0.02), 4.5)
        parts = []
        for x, z, base in [
            (0, 90, 0),
            *self._sites(rng, int(rng.integers(0, 60)), 4, rng.uniform(0.4, 1.1)),
        ]:
            height, tint = rng.uniform(5, 17), np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.12, 3))
            parts.append(loft(x, z, [(base - 9, 0.3, 0.3), (base + height / 2, 0.2, 0.2)], leaves))
            for dx, dz, lift in rng.uniform((-0.2, -0.2, 0.1), (0.2, 0.2, 0.55), (4, 3)) * height:
                rings = _CROWN[:, [0, 1, 1]] * height * (0.45, 0.24, 0.24) + (base + lift, 0, 0)
                parts.append(
                    loft(x + dx, z + dz, rings, leaves, sides=6, tint=tint, texel_scale=0.5)
                )
        return parts

    def _neighbours(self, rng: np.random.Generator, grain: np.ndarray | None) -> list[Mesh]:
        parts = []
        for _ in range(2):
            builder = Builder(rng, grain)
            facade = materials.facade(rng, builder.style, [24.0], 4 * builder.style.storey)
            for x, z, base in self._sites(rng, int(rng.integers(0, 14)), 13, rng.uniform(0.7, 1.3)):
                half, top = rng.uniform(6, 11, 2), base + rng.uniform(7, 22)
                tint = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.08, 3))
                parts.append(loft(x, z, [(base - 20, *half), (top, *half)], facade, tint=tint))
                builder.hipped_roof(x, z, half.tolist(), top)
            parts += builder.parts
        return parts

    def _furniture(self, rng: np.random.Generator, builder: Builder) -> list[Mesh]:
        """Lamp posts, plinths and low walls."""
        parts = []
        for x, z, base in self._sites(rng, int(rng.integers(0, 12)), 1, rng.uniform(0, 0.6)):
            height, *half = [(7, 0.1, 0.1), (3.5, 0.9, 0.9), (1.1, 7, 0.4)][rng.integers(3)]
            rings = [(base - 3, *half), (base + height, *half), (base + height + 0.2, 0, 0)]
            parts.append(loft(x, z, rings, builder.trim, tint=[rng.uniform(0.1, 1)] * 3))
        return parts


def generate_town(seed: int = 0, *, textures: PathLike | None = None) -> Town:
    """The same seed gives the same town. `textures` is a folder of images for walls and paving."""
    picker = np.random.default_rng(seed)
    return Town(
        seed, [] if textures is None else [random_image(picker, textures) for _ in range(3)]
    )
