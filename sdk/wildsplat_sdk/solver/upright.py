"""Which way is down."""

from collections.abc import Sequence

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.solver.geometry import rays, unit
from wildsplat_sdk.solver.workers import Workers

LINE_SIDE = 512
MAX_PHOTOS = 6
MAX_CANDIDATES = 600


def upright_turn(
    photos: Sequence[np.ndarray], cameras: Sequence[Camera], workers: Workers
) -> np.ndarray:
    """The rotation into a world where y is down and z is the way that the cameras face.

    People hold a camera level from left to right, but that leaves down open when all face one way
    and tilt up alike. Vertical edges settle it where there are any.
    """
    axes = np.array([camera.world_to_camera[:3, :3] for camera in cameras])
    down = _down_from_cameras(axes)
    chosen = range(0, len(photos), (len(photos) - 1) // MAX_PHOTOS + 1)
    edges = np.concatenate(workers.map(lambda k: _edge_planes(photos[k], cameras[k]), chosen))
    down = _down_from_edges(edges, axes, down)
    forward = axes[:, 2].mean(0) + 1e-3 * np.cross(axes[0, 0], down)
    right = unit(np.cross(down, forward))
    return np.array([right, down, np.cross(right, down)])


def _down_from_cameras(axes: np.ndarray) -> np.ndarray:
    rights, mean_down = axes[:, 0], axes[:, 1].mean(0)
    return unit(np.linalg.solve(rights.T @ rights / len(axes) + 0.02 * np.eye(3), mean_down))


def _edge_planes(photo: np.ndarray, camera: Camera) -> np.ndarray:
    """For each steep edge, its plane's normal through the camera, as long as the edge is."""
    import cv2

    scale = min(1, LINE_SIDE / max(photo.shape))
    small = camera.resized(round(camera.width * scale), round(camera.height * scale))
    grey = cv2.cvtColor(np.ascontiguousarray(photo), cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (small.width, small.height), interpolation=cv2.INTER_AREA)
    lines = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    if lines is None:
        return np.zeros((0, 3))
    start, end = (lines.reshape(-1, 2, 2) + 0.5).transpose(1, 0, 2) @ np.array([1, 1j])
    span = end - start
    steep = (abs(span.imag) > abs(span.real)) & (abs(span) > 10)
    normals = unit(np.cross(rays(small, start[steep]), rays(small, end[steep])))
    return normals * abs(span[steep, None])


def _down_from_edges(edges: np.ndarray, axes: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The direction that lies in most of the edges' planes, or `guess` if none stands out."""
    if len(edges) < 10:
        return guess
    lengths = np.linalg.norm(edges, axis=1)
    normals = edges / lengths[:, None]
    picks = np.random.default_rng(0).choice(
        len(edges), (2, MAX_CANDIDATES), p=lengths / lengths.sum()
    )
    candidates = unit(np.cross(*normals[picks]))
    candidates *= np.sign(candidates @ guess)[:, None]
    rolls = np.median(abs(candidates @ axes[:, 0].T), axis=1)
    plausible = (candidates @ guess > np.cos(np.radians(50))) & (rolls < np.sin(np.radians(15)))
    if not plausible.any():
        return guess

    def weights(directions: np.ndarray) -> np.ndarray:
        return lengths * np.exp(-0.5 * (directions @ normals.T / np.radians(1)) ** 2)

    down = candidates[plausible][weights(candidates[plausible]).sum(1).argmax()]
    if weights(down).sum() < 0.2 * lengths.sum():
        return guess
    for _ in range(5):
        scatter = (normals.T * weights(down)) @ normals
        down = unit(np.linalg.solve(scatter / np.trace(scatter) + 1e-5 * np.eye(3), down))
    return down
