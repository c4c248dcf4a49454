"""Finds which face of a mesh each pixel centre sees, and how far a face is in shadow."""

import cv2
import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.synthetic.mesh import Mesh
from wildsplat_sdk.synthetic.texture import lookup


def pixel_to_ray(camera: Camera) -> np.ndarray:
    """[3, 3]: from (x, y, 1) to the world direction that advances z-depth by one."""
    return camera.world_to_camera[:3, :3].T @ np.linalg.inv(camera.intrinsics)


def inverse_depth_planes(mesh: Mesh, camera: Camera) -> np.ndarray:
    """[F, 3]: each face's 1 / z as a linear function of (x, y, 1). Zero where it faces away."""
    offsets = np.einsum("fi,fi->f", mesh.normals, mesh.corners[:, 0] - camera.position)
    return mesh.normals @ pixel_to_ray(camera) / np.where(offsets < -1e-9, offsets, np.inf)[:, None]


class Visibility:
    """A z-buffer: the nearest face at each pixel centre (-1 for none), and its 1 / z."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.faces = np.full((camera.height, camera.width), -1, np.int16)
        self.inverse_depth = np.zeros((camera.height, camera.width), np.float32)
        self._drawn = 0

    def draw(self, mesh: Mesh) -> None:
        """Adds a mesh, whose faces are numbered after those already drawn."""
        size = np.array([self.camera.width, self.camera.height])
        xs, ys = (np.arange(side, dtype=np.float32) + 0.5 for side in size)
        planes = inverse_depth_planes(mesh, self.camera)
        corners = (mesh.corners - self.camera.position) @ np.linalg.inv(pixel_to_ray(self.camera)).T
        # Edges in homogeneous coordinates need no clipping where a face passes behind the camera.
        edges = np.cross(np.roll(corners, -1, 1), corners)
        ahead = corners[..., 2] > 1e-6
        pixels = corners[..., :2] / np.where(ahead, corners[..., 2], 1)[..., None]
        whole = ahead.all(1, keepdims=True)
        low = np.where(whole, np.floor(pixels.min(1)), 0).clip(0, size).astype(int)
        high = np.where(whole, np.ceil(pixels.max(1)), size).clip(0, size).astype(int)
        outside = (
            (corners[..., :2] < 0).all(1) | (corners[..., :2] > size * corners[..., 2:]).all(1)
        ).any(1)
        for face in np.flatnonzero(planes.any(1) & ahead.any(1) & ~outside & (high > low).all(1)):
            columns, rows = (slice(*span) for span in zip(low[face], high[face], strict=True))
            x, y = xs[columns], ys[rows, None]
            a, b, c = planes[face].tolist()
            nearness = a * x + (b * y + c)
            seen = nearness > self.inverse_depth[rows, columns]
            for a, b, c in edges[face].tolist():
                seen &= a * x >= -(b * y + c)
            np.copyto(self.inverse_depth[rows, columns], nearness, where=seen)
            np.copyto(self.faces[rows, columns], self._drawn + face, where=seen, casting="unsafe")
        self._drawn += len(planes)


class ShadowMap:
    """A variance shadow map of a distant light, whose shadows' edges are `softness` metres wide."""

    _DISTANCE = 1500.0

    def __init__(self, mesh: Mesh, towards_light: np.ndarray, softness: float) -> None:
        low, high = mesh.corners.min((0, 1)), mesh.corners.max((0, 1))
        centre = (low + high) / 2
        self._radius = float(np.linalg.norm(high - low)) / 2 + 3 * softness
        self._side = int(np.clip(3 * self._radius / softness, 128, 1024))
        self._texel = 2 * self._radius / self._side
        position, focal = centre + towards_light * self._DISTANCE, self._DISTANCE / self._texel
        side, down = self._side, (0.01, 1, 0)  # tilted, for a light that is straight overhead
        view = Visibility(
            Camera.looking_at(
                centre, position=position, focal=focal, width=side, height=side, down=down
            )
        )
        view.draw(mesh)
        self._projection = (view.camera.intrinsics @ view.camera.world_to_camera[:3]).astype("f4")
        far = 1 / (self._DISTANCE + self._radius)
        depth = 1 / np.maximum(view.inverse_depth, far) - self._DISTANCE
        self._moments = cv2.GaussianBlur(
            cv2.merge([depth, depth**2]), (0, 0), max(0.8, softness / self._texel)
        )

    def light(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The share of the light that reaches each of `points` [3, N]."""
        lifted = points + normals * (2 * self._texel)
        x, y, z = self._projection[:, :3] @ lifted + self._projection[:, 3:]
        x, y = (np.clip(along / np.maximum(z, 1), 1, self._side - 1) for along in (x, y))
        mean, mean_square = lookup(self._moments, x, y).T
        variance = np.maximum(mean_square - mean**2, 0.004)
        behind = np.maximum(np.minimum(z - self._DISTANCE, self._radius) - mean, 0)
        return np.clip(1.2 * variance / (variance + behind**2) - 0.2, 0, 1)
