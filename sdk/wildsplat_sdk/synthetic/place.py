"""A generated place, and photographs of it."""

from dataclasses import dataclass

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.synthetic.architecture import design
from wildsplat_sdk.synthetic.assets import random_image
from wildsplat_sdk.synthetic.lighting import LIGHTINGS, Lighting, random_lighting
from wildsplat_sdk.synthetic.mesh import Label, Mesh
from wildsplat_sdk.synthetic.people import passers_by
from wildsplat_sdk.synthetic.raster import ShadowMap, Visibility
from wildsplat_sdk.synthetic.shading import Shader

MAX_SIDE = 2048
MAX_OCCLUDERS = 100
_SUBSAMPLES = 3  # along each side of a pixel; odd, so that one lies at its centre
_CENTRES = np.s_[_SUBSAMPLES // 2 :: _SUBSAMPLES, _SUBSAMPLES // 2 :: _SUBSAMPLES]


@dataclass(frozen=True, eq=False)
class Shot:
    rgb: np.ndarray  # uint8 [H, W, 3]
    depth: np.ndarray  # float32 [H, W]: z at pixel centres, ignoring occluders; inf for sky
    labels: np.ndarray  # uint8 [H, W] of Label
    camera: Camera
    lighting: Lighting


class Place:
    """A monument on a square. Make one with `generate_place`."""

    def __init__(self, seed: int, monument: Mesh, trees: list[Mesh], ground: Mesh) -> None:
        self.seed = seed
        self.bounds = np.stack([monument.corners.min((0, 1)), monument.corners.max((0, 1))])
        self._standing = Mesh.join([monument, *trees])
        self._static = Mesh.join([self._standing, ground])
        self._sky_shadows = ShadowMap(self._standing, np.array([0, -0.96, -0.28]), 0.9)

    def cameras(self, count: int, *, seed: int = 0, size: int = 640) -> list[Camera]:
        """Tourists' viewpoints, spread before the front. `size` is the long side in pixels."""
        rng = np.random.default_rng([self.seed, seed, 1])
        (_, top, front), (half_width, _, _) = self.bounds
        bearings = (rng.permutation(count) + rng.uniform(0.1, 0.9, count)) / max(count, 1)
        cameras = []
        for bearing in np.radians(64 * bearings - 32):
            portrait = rng.random() < 0.25
            shape = (round(size * 0.75), size) if portrait else (size, round(size * 0.75))
            distance = max(half_width, -top * 0.8) * rng.uniform(1.6, 2.5)
            x, z = distance * np.sin(bearing), front / 2 - distance * np.cos(bearing)
            position = np.array([x, -rng.uniform(1.5, 1.9), z])
            # The frame is about as tall as the building, with room for ground and sky.
            span = -top * (rng.uniform(1.5, 1.9) if portrait else rng.uniform(1.15, 1.55))
            aim = [half_width * rng.uniform(-0.2, 0.2), -span * rng.uniform(0.22, 0.3), front / 2]
            roll = rng.normal(0, 0.015)
            cameras.append(
                Camera.looking_at(
                    aim,
                    position=position,
                    focal=shape[1] * distance / span,
                    width=shape[0],
                    height=shape[1],
                    down=(np.sin(roll), np.cos(roll), 0),
                )
            )
        return cameras

    def photograph(
        self,
        camera: Camera,
        lighting: Lighting | str = "noon",
        *,
        occluders: int = 0,
        seed: int = 0,
    ) -> Shot:
        """The view from `camera`, with `occluders` passers-by, whom `seed` places."""
        if isinstance(lighting, str):
            if lighting not in LIGHTINGS:
                raise WildSplatError(f"No lighting is named {lighting!r}. Use {list(LIGHTINGS)}.")
            lighting = LIGHTINGS[lighting]
        if max(camera.width, camera.height) > MAX_SIDE or not 0 <= occluders <= MAX_OCCLUDERS:
            raise WildSplatError(
                f"A generated photo has at most {MAX_SIDE} pixels a side and {MAX_OCCLUDERS} "
                f"occluders, not {camera.width}x{camera.height} and {occluders}."
            )
        view = Visibility(camera.resized(camera.width * _SUBSAMPLES, camera.height * _SUBSAMPLES))
        mesh = self._fixtures(seed)
        view.draw(mesh)
        with np.errstate(divide="ignore"):
            depth = 1 / view.inverse_depth[_CENTRES]
        if occluders:
            rng = np.random.default_rng([self.seed, seed, 2])
            free = 0.9 * float(np.linalg.norm(camera.position - camera.position.clip(*self.bounds)))
            people = Mesh.join(
                passers_by(rng, camera, occluders, free, self._ground_height(camera))
            )
            view.draw(people)
            mesh = Mesh.join([mesh, people])
        shadows = ShadowMap(self._standing, lighting.towards_sun, lighting.shadow_softness)
        shader = Shader(mesh, camera, lighting, shadows, self._sky_shadows)
        labels = np.append(mesh.labels, np.uint8(Label.SKY))[view.faces[_CENTRES]]
        return Shot(_antialiased(shader, view.faces), depth, labels, camera, lighting)

    def tourist_photos(self, count: int, *, seed: int = 0, size: int = 640) -> list[Shot]:
        """Shots from `cameras(count, seed=seed)`, each in its own light, with its own people."""
        rng = np.random.default_rng([self.seed, seed, 3])
        shots = []
        for camera in self.cameras(count, seed=seed, size=size):
            own, people = int(rng.integers(1 << 31)), int(rng.integers(2, 6))
            shots.append(self.photograph(camera, random_lighting(own), occluders=people, seed=own))
        return shots

    def _fixtures(self, seed: int) -> Mesh:
        """All that a photo shows, except for its people."""
        return self._static

    def _ground_height(self, camera: Camera) -> float:
        return 0


def _antialiased(shader: Shader, faces: np.ndarray) -> np.ndarray:
    """Shades each pixel's centre, and only those of its subsamples that see another face."""
    centres = faces[_CENTRES]
    height, width = centres.shape
    elsewhere = faces != centres.repeat(_SUBSAMPLES, 0).repeat(_SUBSAMPLES, 1)
    rows, columns = np.divmod(np.flatnonzero(elsewhere), faces.shape[1])
    y, x = np.divmod(np.arange(centres.size), width)
    colours = shader.colours(x + 0.5, y + 0.5, centres.ravel())
    owners = rows // _SUBSAMPLES * width + columns // _SUBSAMPLES
    others = shader.colours(
        (columns + 0.5) / _SUBSAMPLES, (rows + 0.5) / _SUBSAMPLES, faces[rows, columns]
    )
    for channel, other in zip(colours, others, strict=True):
        channel += np.bincount(owners, other - channel[owners], centres.size) / _SUBSAMPLES**2
    return np.ascontiguousarray((colours.T * 255 + 0.5).astype(np.uint8)).reshape(height, width, 3)


def generate_place(seed: int = 0, *, textures: PathLike | None = None) -> Place:
    """The same seed gives the same place. `textures` is a folder of images for walls and paving."""
    rng = np.random.default_rng(seed)
    picker = rng.spawn(1)[0]
    grains = [] if textures is None else [random_image(picker, textures) for _ in range(2)]
    return Place(seed, *design(rng, grains))
