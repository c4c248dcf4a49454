"""Projection with pixels as complex numbers, x + iy."""

from functools import lru_cache

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.features import Features


def centred_camera(photo: Features, focal: float, pose: np.ndarray) -> Camera:
    intrinsics = np.array([[focal, 0, photo.width / 2], [0, focal, photo.height / 2], [0, 0, 1]])
    return Camera(
        intrinsics=intrinsics, world_to_camera=pose, width=photo.width, height=photo.height
    )


def focal_of(camera: Camera) -> float:
    return float(camera.intrinsics[0, 0])


def homogeneous(pixels: np.ndarray) -> np.ndarray:
    rows = np.ones((*pixels.shape, 3))
    rows[..., 0], rows[..., 1] = pixels.real, pixels.imag
    return rows


def rays(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """World directions through the pixels, [..., 3], scaled to a z-depth of one."""
    return homogeneous(pixels) @ np.linalg.inv(camera.intrinsics).T @ camera.world_to_camera[:3, :3]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """The pixels of points [..., 3]; NaN for those behind the camera."""
    pose = camera.world_to_camera
    image = (points @ pose[:3, :3].T + pose[:3, 3]) @ camera.intrinsics.T
    return (image[..., 0] + 1j * image[..., 1]) * (
        1 / np.where(image[..., 2] > 0, image[..., 2], np.nan)
    )


def epipolar_errors(a: Camera, b: Camera, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Sampson distances in pixels of `p` in `a` from `q` in `b`."""
    (to_a, centre_a), (to_b, centre_b) = _back_projection(a), _back_projection(b)
    x, y, z = centre_b - centre_a
    fundamental = to_b.T @ np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ to_a
    ours, theirs = homogeneous(p), homogeneous(q)
    lines, back = ours @ fundamental.T, theirs @ fundamental
    slope = np.sqrt(lines[:, 0] ** 2 + lines[:, 1] ** 2 + back[:, 0] ** 2 + back[:, 1] ** 2)
    return abs(np.einsum("nk,nk->n", lines, theirs)) / np.maximum(slope, 1e-300)


@lru_cache(maxsize=256)  # each camera is in many pairs
def _back_projection(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.inv(camera.intrinsics @ camera.world_to_camera[:3, :3]), camera.position


def reframed(camera: Camera, turn: np.ndarray, origin: np.ndarray, scale: float) -> Camera:
    """The same view in the world whose coordinates are scale * turn @ (old - origin)."""
    rotation = camera.world_to_camera[:3, :3]
    pose = np.column_stack([rotation @ turn.T, scale * rotation @ (origin - camera.position)])
    return Camera(
        intrinsics=camera.intrinsics, world_to_camera=pose, width=camera.width, height=camera.height
    )
