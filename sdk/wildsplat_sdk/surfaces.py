"""Which points of the world the photos measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.memory import View

MIN_CONFIDENCE = 0.1
_SAME_SURFACE = 0.03  # as a share of the depth


@dataclass(frozen=True, eq=False)
class DepthMap:
    depth: np.ndarray  # float32 [H, W]: z in the scene's units; NaN where unknown
    confidence: np.ndarray  # float32 [H, W]: 0..1, and 0 where depth is NaN


@dataclass(frozen=True, eq=False)
class Surface:
    """What one photo measured."""

    name: str
    camera: Camera  # of the photo, at its own size
    depth: np.ndarray  # reduced; NaN for sky, and where the confidence is too low
    confidence: np.ndarray

    @property
    def grid(self) -> Camera:
        """The camera at the size of the maps."""
        return self.camera.resized(*self.depth.shape[::-1])

    def vouches_for(self, points: np.ndarray) -> np.ndarray:
        """Its confidence in each of [N, 3] points; NaN for those that are not on it."""
        pixels, z = project(self.grid, points)
        inside = (z > 0) & ((pixels >= 0) & (pixels < self.depth.shape[::-1])).all(1)
        columns, rows = pixels[inside].astype(int).T
        close = abs(self.depth[rows, columns] - z[inside]) < _SAME_SURFACE * z[inside]
        confidence = np.full(len(points), np.nan, np.float32)
        confidence[inside] = np.where(close, self.confidence[rows, columns], np.nan)
        return confidence


def surfaces_of(
    views: Sequence[View], cameras: Sequence[Camera | None], min_confidence: object
) -> list[Surface]:
    if not (isinstance(min_confidence, Real) and 0 <= (least := float(min_confidence)) <= 1):
        raise WildSplatError(f"min_confidence must be from 0 to 1, not {min_confidence!r}.")
    surfaces = [
        Surface(v.name, camera, np.where(v.confidence >= least, v.depth, np.nan), v.confidence)
        for v, camera in zip(views, cameras, strict=False)
        if camera and v.depth is not None and v.confidence is not None
    ]
    if not surfaces:
        raise WildSplatError(
            "This scene holds only Gaussians, as a .ply does, so it cannot tell surfaces from sky. "
            "Use the scene that `reconstruct` returned, or one saved as .wildsplat."
        )
    return surfaces


def measured_depth(drawn: np.ndarray, camera: Camera, surfaces: Sequence[Surface]) -> DepthMap:
    """A rendered depth, kept only where it lies on a surface."""
    points = unproject(camera, drawn)
    best = np.full(len(points), np.nan, np.float32)
    for surface in surfaces:
        best = np.fmax(best, surface.vouches_for(points))
    confidence = np.full(drawn.shape, np.nan, np.float32)
    confidence[np.isfinite(drawn)] = best
    return DepthMap(np.where(np.isnan(confidence), np.nan, drawn), np.nan_to_num(confidence))


def unproject(camera: Camera, depth: np.ndarray) -> np.ndarray:
    """The world points, [N, 3], of the pixels whose depth is finite, row by row."""
    rows, columns = np.nonzero(np.isfinite(depth))
    scaled = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
    scaled *= depth[rows, columns, None]
    to_world = camera.camera_to_world[:3, :3] @ np.linalg.inv(camera.intrinsics)
    return scaled @ to_world.T + camera.position


def project(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, [N, 2], and z of [N, 3] points."""
    matrix = camera.intrinsics @ camera.world_to_camera[:3]
    image = points @ matrix[:, :3].T + matrix[:, 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        return image[:, :2] / image[:, 2:], image[:, 2]
