"""Sharp, distinct, upright keyframes from a video, in memory independent of its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from wildsplat_sdk.decoding import MAX_PIXELS, reduced_size
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gamut import in_srgb
from wildsplat_sdk.progress import Progress

MAX_KEYFRAMES = 24
_NEW_VIEW = 4.0  # grey levels of mean change in a thumbnail; sensor noise stays well below
_ALONE = {"protocol_whitelist": "none"}  # or a playlist could name other files, and addresses


@dataclass(frozen=True)
class Keyframe:
    index: int
    sharpness: float
    pixels: np.ndarray
    width: int
    height: int


def keyframes(path: Path, long_side: int, progress: Progress) -> list[Keyframe]:
    """The sharpest frame of each of up to `MAX_KEYFRAMES` stretches of like movement."""
    stretches: list[Keyframe] = []
    steps, steps_per_stretch, anchor = -1, 1, None
    for index, (frame, pixel_aspect, done) in enumerate(_frames(path)):
        progress("choosing frames", done)
        grey = _scaled(frame, reduced_size(frame.width, frame.height, 640), "gray")
        thumbnail = cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA)
        # Progress is counted in changes of view, so a pause adds no keyframes.
        if anchor is None or cv2.absdiff(thumbnail, anchor).mean() > _NEW_VIEW:
            steps, anchor = steps + 1, thumbnail
        if steps // steps_per_stretch == MAX_KEYFRAMES:
            pairs = zip(stretches[::2], stretches[1::2], strict=True)
            stretches = [max(pair, key=lambda kept: kept.sharpness) for pair in pairs]
            steps_per_stretch *= 2
        stretch = steps // steps_per_stretch
        sharpness = float(cv2.Laplacian(grey, cv2.CV_32F).var())
        if stretch == len(stretches) or sharpness > stretches[stretch].sharpness:
            upright = _upright(frame, pixel_aspect, long_side)
            stretches[stretch:] = [Keyframe(index, sharpness, *upright)]
    if not stretches:
        raise WildSplatError(f"{path} has no frames. Pass a whole video file.")
    return stretches


def _frames(path: Path) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame, the shape of its pixels, and the share of the file that has been read."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_ALONE) as container:
            if not container.streams.video:
                raise WildSplatError(f"{path} has no video track. Pass a video or photos.")
            stream = container.streams.video[0]
            codec = stream.codec_context
            if codec.width * codec.height > MAX_PIXELS:
                raise WildSplatError(f"{path} has frames of over {MAX_PIXELS:,} pixels. Shrink it.")
            codec.thread_type = "AUTO"
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            size = path.stat().st_size
            for frame in container.decode(stream):
                yield frame, pixel_aspect, min(1, file.tell() / size) if size else 0
    except (av.FFmpegError, OSError) as error:
        raise WildSplatError(
            f"Cannot read {path} as a video: {error.strerror}. "
            "Pass a whole video file, a folder of photos or a list of photos."
        ) from error


def _scaled(frame: av.VideoFrame, size: tuple[int, int], layout: str) -> np.ndarray:
    return frame.reformat(*size, layout, interpolation="AREA").to_ndarray()


def _upright(
    frame: av.VideoFrame, pixel_aspect: float, long_side: int
) -> tuple[np.ndarray, int, int]:
    """The reduced pixels and the full size, as a player shows them."""
    width, height = round(frame.width * pixel_aspect), frame.height
    turns = round(frame.rotation / 90)
    stored = _scaled(frame, reduced_size(width, height, long_side), "rgb24")
    pixels = np.rot90(in_srgb(stored, frame.color_primaries), turns).copy()
    return (pixels, height, width) if turns % 2 else (pixels, width, height)
