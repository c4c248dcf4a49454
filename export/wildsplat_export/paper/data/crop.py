"""Random crops that keep the principal point in the middle.

The network's cameras have no place for a principal point, so an ordinary off-centre crop would
have no right answer. These crops turn the camera towards their centre instead.
"""

import cv2
import numpy as np

from wildsplat_export.paper.data.source import View

_FLIP = np.diag([-1.0, 1, 1, 1])


def cropped(
    view: View, size: tuple[int, int], zoom: float, random: np.random.Generator | None
) -> View:
    """Without `random`, the largest central crop.

    The principal point lands on integer pixel (W/2, H/2), where the network puts it.
    """
    whole, wanted = np.array(view.pixels.shape[1::-1]), np.array(size)
    magnified = random.uniform(1, zoom) if random else 1
    covered = wanted * (whole / wanted).min() / magnified
    centre = whole / 2 + (whole - covered) * (random.uniform(-0.5, 0.5, 2) if random else 0)

    forward = np.linalg.solve(view.intrinsics, [*centre, 1])
    x, y, z = forward / np.linalg.norm(forward)
    right = np.array([z, 0, -x]) / np.hypot(x, z)
    down = [y * right[2], z * right[0] - x * right[2], -y * right[0]]
    turn = np.array([right, down, [x, y, z]])
    to_source = view.intrinsics @ turn.T

    # The inward normals of the photo's four sides give the shortest lens that stays within it.
    sides = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, whole[0]], [0, -1, whole[1]]]) @ to_source
    shortest = (np.abs(sides[:, :2]) @ (wanted / 2) / sides[:, 2]).max()
    focal = max(shortest, view.intrinsics[1, 1] * wanted[1] / covered[1])
    intrinsics = np.array([[focal, 0, size[0] / 2 + 0.5], [0, focal, size[1] / 2 + 0.5], [0, 0, 1]])

    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV's pixel centres are integers
    warp = np.linalg.solve(half, to_source) @ np.linalg.solve(intrinsics, half)

    def warped(plane: np.ndarray, interpolation: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(plane, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    depth = None
    if view.depth is not None:
        old_z = warp[2, 0] * np.arange(size[0]) + warp[2, 1] * np.arange(size[1])[:, None]
        depth = warped(view.depth, cv2.INTER_NEAREST) / (old_z + warp[2, 2]).astype(np.float32)
    pose = np.vstack([turn @ view.world_to_camera[:3], view.world_to_camera[3]])
    return View(warped(view.pixels, cv2.INTER_LINEAR), intrinsics, pose, view.distance, depth)


def mirrored(view: View) -> View:
    """The same view of a world whose x is reversed."""
    intrinsics = view.intrinsics.copy()
    intrinsics[0, 2] = view.pixels.shape[1] - intrinsics[0, 2]
    return View(
        np.ascontiguousarray(view.pixels[:, ::-1]),
        intrinsics,
        _FLIP @ view.world_to_camera @ _FLIP,
        view.distance,
        None if view.depth is None else np.ascontiguousarray(view.depth[:, ::-1]),
    )
