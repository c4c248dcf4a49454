"""Designs a monument on a square: a hall, wings, towers, a portico, and trees."""

from collections.abc import Sequence

import numpy as np

from wildsplat_sdk.synthetic import materials
from wildsplat_sdk.synthetic.mesh import Label, Mesh, loft, outline

_WALLS = [(0.62, 0.5, 0.33), (0.6, 0.56, 0.48), (0.42, 0.17, 0.1), (0.66, 0.45, 0.2),
          (0.43, 0.42, 0.4), (0.6, 0.38, 0.28), (0.7, 0.63, 0.48)]  # fmt: skip
_ROOFS = [(0.13, 0.3, 0.25), (0.1, 0.12, 0.15), (0.36, 0.12, 0.06), (0.18, 0.22, 0.26)]
HORIZON = 20_000.0


class Builder:
    def __init__(self, rng: np.random.Generator, grain: np.ndarray | None) -> None:
        self.rng = rng
        self.style = materials.Style(
            wall=_WALLS[rng.integers(len(_WALLS))],
            trim=(0.7, rng.uniform(0.63, 0.67), rng.uniform(0.5, 0.58)),
            roof=_ROOFS[rng.integers(len(_ROOFS))],
            storey=rng.uniform(4.2, 5.2),
            bay=rng.uniform(2.7, 3.5),
            course=rng.uniform(0.35, 0.6),
            arched=rng.random() < 0.5,
            grain=grain,
        )
        self.trim = materials.stone(rng, self.style.trim, 0.8)
        self.roof = materials.stone(rng, self.style.roof, 0.35)
        self.parts: list[Mesh] = []

    def slab(
        self, x: float, z: float, half: Sequence[float], base: float, top: float, sides: int = 4
    ) -> None:
        rings = [(base, 0, 0), (base, *half), (top, *half), (top, 0, 0)]
        self.parts.append(loft(x, z, rings, self.trim, sides=sides))

    def block(
        self, x: float, z: float, half: Sequence[float], base: float, storeys: int, sides: int = 4
    ) -> float:
        """Walls with windows between a plinth and a cornice. Returns the cornice's top."""
        floor, height = base + 1.0, storeys * self.style.storey
        walls = np.linalg.norm(np.diff(outline(sides) * half, axis=0), axis=1).tolist()
        texture = materials.facade(self.rng, self.style, walls, height)
        top = floor + height
        self.parts.append(
            loft(x, z, [(floor, *half), (top, *half)], texture, sides=sides, aligned=True)
        )
        for overhang, low, high in (
            (0.15, base, floor),
            (0.15, top, top + 0.5),
            (0.5, top + 0.5, top + 0.85),
        ):
            self.slab(x, z, [side + overhang for side in half], low, high, sides)
        return top + 0.85

    def hipped_roof(self, x: float, z: float, half: Sequence[float], base: float) -> None:
        inset = min(half) * 0.7
        top = base + inset * 0.85
        rings = [(base, *half), (top, half[0] - inset, half[1] - inset), (top + 0.4, 0, 0)]
        self.parts.append(loft(x, z, rings, self.roof))

    def dome(self, x: float, z: float, radius: float, base: float, stretch: float) -> None:
        angles = np.linspace(0, 1.42, 8)
        radii, heights = radius * np.cos(angles), base + radius * stretch * np.sin(angles)
        self.parts.append(loft(x, z, np.stack([heights, radii, radii], 1), self.roof, sides=16))
        lantern = radius * 0.19
        top = heights[-1] + 2.4 * lantern
        self.slab(x, z, (lantern, lantern), heights[-2], top, 8)
        self.spire(x, z, lantern * 1.25, top, lantern * 3, 8)

    def spire(
        self, x: float, z: float, radius: float, base: float, height: float, sides: int
    ) -> None:
        waist = radius * 0.55
        rings = [(0, 0, 0), (0, radius, radius), (height * 0.22, waist, waist), (height, 0, 0)]
        self.parts.append(loft(x, z, np.add(rings, (base, 0, 0)), self.roof, sides=sides))

    def portico(self, front: float, half_width: float, height: float) -> None:
        depth, floor = self.rng.uniform(2.8, 4.0), 1.0
        for step in range(4):
            reach = 0.5 * (4 - step)
            self.slab(0, front, (half_width + reach, depth + reach), step / 4, (step + 1) / 4)
        radius, z = height * 0.047, front - depth + 0.7
        for x in np.linspace(-1, 1, 2 * round(half_width / 2.5)) * (half_width - 0.8):
            shaft = [(floor, radius, radius), (height, radius * 0.82, radius * 0.82)]
            self.parts.append(loft(x, z, shaft, self.trim, sides=10))
            for low in (floor, height - 0.45):
                self.slab(x, z, (radius * 1.3, radius * 1.3), low, low + 0.45)
        centre, half = front - depth / 2, (half_width, depth / 2)
        self.slab(0, centre, half, height, height + 1.1)
        eaves, wide, deep = height + 1.4, half_width + 0.4, depth / 2 + 0.4
        self.slab(0, centre, (wide, deep), height + 1.1, eaves)
        gable = [(eaves, *half), (eaves + half_width * 0.36, 0, half[1])]
        self.parts.append(loft(0, centre, gable, self.trim))

    def monument(self) -> float:
        """Builds it about the origin, and returns its half width."""
        rng = self.rng
        hall = (rng.uniform(6.5, 9), rng.uniform(7, 9))
        storeys = int(rng.integers(2, 4))
        top = self.block(0, 0, hall, 0, 3)
        if rng.random() < 0.85:
            self.portico(-hall[1], hall[0] - rng.uniform(0.3, 1), 1 + 2 * self.style.storey)
        if rng.random() < 0.7:
            radius = min(hall) * rng.uniform(0.7, 0.85)
            drum = self.block(0, 0, (radius, radius), top, 1, 12)
            self.dome(0, 0, radius, drum, rng.uniform(0.95, 1.35))
        else:
            self.hipped_roof(0, 0, hall, top)
            belfry = self.block(0, -1, (2.8, 2.8), top, 2, 8)
            self.spire(0, -1, 3.1, belfry, rng.uniform(5, 9), 8)

        wing = (rng.uniform(3.5, 7), hall[1] - rng.uniform(1.5, 3))
        tower, forward = rng.uniform(2.8, 4), rng.uniform(0, 2.5)
        crown, sides = rng.choice(["dome", "spire", "roof"]), int(rng.choice([4, 4, 8]))
        wing_storeys = 2 if storeys == 2 else int(rng.integers(2, 4))
        for side in (-1, 1):
            x = side * (hall[0] + wing[0])
            eaves = self.block(x, 0.5, wing, -0.03, wing_storeys)
            self.hipped_roof(x, 0.5, wing, eaves)
            x, z = x + side * (wing[0] + tower - 1), tower - wing[1] - forward - 0.6
            top = self.block(x, z, (tower, tower), 0, storeys + int(rng.integers(1, 3)), sides)
            if crown == "dome":
                self.dome(x, z, tower * 0.9, top, 1.2)
            else:
                self.spire(x, z, tower + 0.2, top, tower * (2.4 if crown == "spire" else 1), sides)
        return hall[0] + 2 * wing[0] + 2 * tower - 1

    def trees(self, beyond: float) -> None:
        rng = self.rng
        leaves = materials.mottled(rng, (0.045, 0.085, 0.025), 3.5)
        profile = np.array([(0, 0.5), (0.12, 0.9), (0.3, 1), (0.55, 0.8), (0.8, 0.42), (1, 0)])
        for side in (-1, 1):
            for index in range(rng.integers(1, 4)):
                x, z = side * (beyond + 4 + 4.5 * index), rng.uniform(-6, 6)
                height, radius = rng.uniform(7, 12), rng.uniform(1.1, 1.7)
                rings = profile[:, [0, 1, 1]] * (height, radius, radius)
                self.parts.append(loft(x, z, rings, leaves, sides=9))


def _ground(rng: np.random.Generator, grain: np.ndarray | None) -> list[Mesh]:
    grey = rng.uniform(0.24, 0.36)
    paving = materials.paving(rng, (grey * 1.08, grey, grey * rng.uniform(0.8, 0.95)), grain)
    grass = materials.mottled(rng, (rng.uniform(0.09, 0.15), 0.16, 0.045), 1.8, 512)
    square = [(0, rng.uniform(45, 60), 70), (0, 0, 0)]
    # The lawn lies a kerb below the square, so that the two never tie in depth.
    lawn = [(-0.02, HORIZON, HORIZON), (-0.02, 0, 0)]
    return [
        loft(0, -52, square, paving, label=Label.GROUND),
        loft(0, 0, lawn, grass, label=Label.GROUND, texel_scale=0.25),
    ]


def design(rng: np.random.Generator, grains: list[np.ndarray]) -> tuple[Mesh, list[Mesh], Mesh]:
    """The monument, its trees and the ground. `grains` is empty, or one for walls and paving."""
    wall_grain, paving_grain = grains or (None, None)
    builder = Builder(rng, wall_grain)
    half_width = builder.monument()
    count = len(builder.parts)
    builder.trees(half_width)
    parts = builder.parts
    return Mesh.join(parts[:count]), parts[count:], Mesh.join(_ground(rng, paving_grain))
