"""Completing cameras of which the caller knows a part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.lens import Lens
from wildsplat_sdk.progress import Progress, silent
from wildsplat_sdk.solver.geometry import focal_of
from wildsplat_sdk.solver.solve import solve_cameras


def complete_cameras(
    photos: Sequence[np.ndarray],
    given: Sequence[Camera | Lens | None],
    *,
    focal_priors: Sequence[float | None],
    fast: bool = False,
    threads: int = 0,
    progress: Progress = silent,
) -> list[Camera | str]:
    """Each undistorted photo's camera, or why it has none. Whatever was given is kept exactly.

    What is given may describe its photo at another size.
    """
    pixels, focals, poses = list(photos), list(focal_priors), {}
    for index, known in enumerate(given):
        if known is not None:
            camera = known if isinstance(known, Camera) else known.at(np.eye(4))
            pixels[index], camera = _centred(photos[index], camera)
            focals[index] = focal_of(camera)
            if isinstance(known, Camera):
                poses[index] = camera
    solution = solve_cameras(
        pixels,
        focal_priors=focals,
        calibrated=[index for index, known in enumerate(given) if known is not None],
        poses=poses,
        fast=fast,
        threads=threads,
        progress=progress,
    )
    completed: list[Camera | str] = []
    for known, found, reason in zip(given, solution.cameras, solution.reasons, strict=True):
        if isinstance(known, Camera):
            completed.append(known)
        elif found is None:
            completed.append(str(reason))
        else:
            completed.append(known.at(found.world_to_camera) if known else found)
    return completed


def _centred(photo: np.ndarray, camera: Camera) -> tuple[np.ndarray, Camera]:
    """The same view with square pixels and a central principal point, as the solver assumes."""
    import cv2

    height, width = photo.shape[:2]
    own = camera.resized(width, height).intrinsics
    focal, principal = float(np.sqrt(own[0, 0] * own[1, 1])), own[:2, 2]
    # Large enough to hold the whole photo, unless its principal point lies far outside it.
    reach = np.maximum(principal, (width, height) - principal) * focal / own.diagonal()[:2]
    size = np.minimum(np.round(2 * reach), 2 * max(width, height)).clip(1).astype(int)
    central = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    warp = (central @ np.linalg.inv(own))[:2]
    warp[:, 2] += (warp.diagonal() - 1) / 2  # OpenCV counts from the centre of the first pixel
    moved = cv2.warpAffine(
        photo, warp, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return moved, replace(camera, intrinsics=central, width=size[0], height=size[1])
