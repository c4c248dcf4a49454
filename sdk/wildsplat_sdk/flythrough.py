"""Viewpoints for a scene, a smooth path through them, and video."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.plugins import needing_packages

FRAME_RATE = 30
_X264 = {"crf": "17", "preset": "veryfast"}  # as good as "fast" at 19, in half the time


def framing(gaussians: Gaussians) -> list[Camera]:
    """An arc of cameras round the bulk of a scene that has none, taking +y as down.

    The middle one looks along +z.
    """
    step = len(gaussians) // 100_000 + 1
    means, opacities = gaussians.means[::step].astype(float), gaussians.opacities[::step]
    drawn = np.isfinite(means).all(1) & (opacities > 0)
    if not drawn.any():
        raise WildSplatError("The scene has no visible Gaussians, so there is nothing to frame.")
    means = means[drawn & (opacities >= np.median(opacities[drawn]) / 4)]
    for _ in range(3):  # Sheds the sky and floaters, which lie far beyond the nearer points.
        distances = np.linalg.norm(means - np.median(means, 0), axis=1)
        means = means[distances <= 8 * np.quantile(distances, 0.3)]
    # Ground spreads far sideways, so only the middle half counts there; heights count in full.
    top, low, centre, high, bottom = np.quantile(means, (0.02, 0.25, 0.5, 0.75, 0.98), axis=0)
    centre[1] = (top[1] + bottom[1]) / 2
    distance = max(3.2 * (high - low)[0], 2.2 * (bottom - top)[1], 1.5 * (high - low)[2])
    distance = distance or 10 * np.nanmax(gaussians.scales) or 1
    target = centre + gaussians.origin
    return [
        Camera.looking_at(
            target,
            position=target + distance * np.array([np.sin(bearing), -0.08, -np.cos(bearing)]),
            focal=1100,
            width=1024,
            height=768,
        )
        for bearing in np.radians(np.linspace(-35, 35, 9))
    ]


def camera_path(cameras: Sequence[Camera], frames: int, long_side: int) -> list[Camera]:
    """A smooth move past `cameras`, which starts and ends at rest, in their commonest shape."""
    poses = np.stack([camera.camera_to_world[:3] for camera in cameras])
    focals = np.array([c.intrinsics[0, 0] / max(c.width, c.height) for c in cameras])
    order = _across(poses)
    # Frames of a walk are followed closely, to stay out of walls; scattered photos only loosely.
    walk = _length(poses[:, :, 3]) <= _length(poses[order, :, 3])
    order, spread = (np.arange(len(order)), 0.04) if walk else (order, 0.16)
    stations = np.linspace(0, 1, len(order))
    moments = (1 - np.cos(np.linspace(0, np.pi, frames))) / 2
    spread = max(spread, 0.55 / max(len(order) - 1, 1))
    weights = np.exp(-0.5 * ((moments[:, None] - stations) / spread) ** 2)
    weights /= weights.sum(1, keepdims=True)

    shapes = Counter(
        (round(c.width / max(c.width, c.height), 2), round(c.height / max(c.width, c.height), 2))
        for c in cameras
    )
    # Video encoders need even sides.
    width, height = (
        2 * max(1, round(side * long_side / 2)) for side in max(shapes, key=shapes.__getitem__)
    )
    return [
        Camera.looking_at(
            position + forward,
            position=position,
            down=down,
            focal=focal * long_side,
            width=width,
            height=height,
        )
        for (_, down, forward, position), focal in zip(
            np.einsum("fc,cij->fji", weights, poses[order]), weights @ focals[order], strict=True
        )
    ]


def _length(positions: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(positions, axis=0), axis=1).sum())


def _across(poses: np.ndarray) -> np.ndarray:
    """Orders cameras by the way they face or, where they all face one way, from left to right."""
    right, down, forward, position = poses.transpose(2, 0, 1)
    ahead = np.cross(right[0], down.mean(0))
    headings = np.arctan2(forward @ np.cross(down.mean(0), ahead), forward @ ahead)
    order = np.argsort(-headings, kind="stable")
    gaps = -np.diff(headings[order], prepend=headings.min() + 2 * np.pi)
    if gaps.max() > np.radians(335):
        return np.argsort(position @ right.mean(0), kind="stable")
    return np.roll(order, -gaps.argmax())


def to_bytes(rgb: np.ndarray) -> np.ndarray:
    """A rendered 0..1 image as uint8."""
    scaled = np.multiply(rgb, 255.0)
    scaled += 0.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


def write_video(path: PathLike, frames: Iterable[np.ndarray]) -> None:
    """Writes rendered 0..1 images, whose sides are even, as H.264 that browsers play."""
    with needing_packages("Writing a video"):
        import av

    try:
        with replacing(path) as scratch, av.open(scratch, "w") as container:
            stream = container.add_stream("libx264", FRAME_RATE, _X264)
            bt709 = 1
            codec = stream.codec_context
            codec.colorspace = codec.color_primaries = codec.color_trc = bt709
            for index, rgb in enumerate(frames):
                if index == 0:
                    codec.height, codec.width = rgb.shape[:2]
                frame = av.VideoFrame.from_ndarray(to_bytes(rgb), "rgb24")
                container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace=bt709)))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise WildSplatError(f"Cannot encode {path}: {error.strerror}.") from error
