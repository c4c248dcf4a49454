"""Brings a photo and its camera to one upright pinhole image."""

from dataclasses import replace

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.photos import Photo

_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # clockwise, by EXIF orientation


def fit(photo: Photo, camera: Camera, *, upright: bool) -> tuple[Photo, Camera]:
    """`upright` says whether the camera's source heeds EXIF; the image's shape overrules it."""
    as_shown = _same_shape(camera, photo.width, photo.height)
    sideways = photo.orientation >= 5
    as_stored = _same_shape(camera, photo.height, photo.width) if sideways else as_shown
    if not (as_shown or as_stored):
        raise WildSplatError(
            f"the photo is {photo.width}x{photo.height} but its camera is for "
            f"{camera.width}x{camera.height}, another aspect ratio. "
            "Use the photo as it was before cropping or rotating."
        )
    if as_stored and not (upright and as_shown):
        if photo.orientation not in _QUARTER_TURNS:
            raise WildSplatError(
                "the photo's EXIF orientation mirrors it, and its camera is for the stored pixels. "
                "Remove the orientation tag."
            )
        for _ in range(_QUARTER_TURNS[photo.orientation]):
            camera = _turned_clockwise(camera)
    camera = camera.resized(photo.width, photo.height)
    if not camera.distorted:
        return photo, camera
    pinhole = replace(camera, distortion=np.zeros(0), fisheye=False)
    straight = _undistorted(photo.with_alpha, camera)
    mask = None if photo.mask is None else straight[..., 3] >= 128
    return replace(photo, pixels=np.ascontiguousarray(straight[..., :3]), mask=mask), pinhole


def _same_shape(camera: Camera, width: int, height: int) -> bool:
    """Whether one is a resized copy of the other, give or take a pixel of the smaller."""
    slack = max(camera.width + camera.height, width + height)
    return abs(camera.width * height - camera.height * width) <= slack


def _turned_clockwise(camera: Camera) -> Camera:
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    turn = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    distortion = camera.distortion.copy()
    if not camera.fisheye:
        distortion[2:4] = distortion[3], -distortion[2]
    return replace(
        camera,
        intrinsics=np.array([[fy, 0, camera.height - cy], [0, fx, cx], [0, 0, 1]]),
        world_to_camera=turn @ camera.world_to_camera,
        width=camera.height,
        height=camera.width,
        distortion=distortion,
    )


def _undistorted(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    import cv2

    size = pixels.shape[1], pixels.shape[0]
    k = camera.resized(*size).intrinsics.copy()
    k[:2, 2] -= 0.5  # OpenCV counts from the centre of the first pixel
    model = cv2.fisheye if camera.fisheye else cv2
    x, y = model.initUndistortRectifyMap(k, camera.distortion, np.eye(3), k, size, cv2.CV_32FC1)
    return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
