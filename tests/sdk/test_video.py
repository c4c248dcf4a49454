import tracemalloc

import av
import cv2
import numpy as np
import pytest

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.photos import load_photos

COARSE = np.random.default_rng(0).integers(0, 256, (12, 100, 3), np.uint8)
WALL = cv2.resize(COARSE, None, fx=8, fy=8, interpolation=cv2.INTER_NEAREST)


def film(path, frames, rotation=0, colorspace=1, primaries=1):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "12", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.height, codec.width = frames[0].shape[:2]
        stream.set_display_rotation(rotation)
        codec.colorspace, codec.color_primaries = (
            colorspace,
            primaries,
        )
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            container.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace=colorspace))
            )
        container.mux(stream.encode())
    return path


def test_keyframes_are_sharp_and_spread_over_the_movement(tmp_path):
    pan = [WALL[:, 3 * step : 3 * step + 128] for step in range(200)]
    shaky = [frame if step % 4 == 1 else cv2.blur(frame, (7, 1)) for step, frame in enumerate(pan)]
    photos = load_photos(film(tmp_path / "pan.mp4", shaky + [pan[-1]] * 200))
    indices = [int(photo.name.removeprefix("frame_")) for photo in photos]
    assert 12 <= len(indices) <= 24
    assert all(index % 4 == 1 for index in indices[:-1])
    assert indices[0] < 16 and indices[-2] < 200 and np.diff(indices[:-1]).max() <= 32
    assert cv2.PSNR(photos[3].pixels, pan[indices[3]]) > 18


def test_a_portrait_video_comes_upright_and_reduced(tmp_path):
    stored = np.zeros((96, 128, 3), np.uint8)
    stored[:, :64, 0] = 255  # Phones store it so: the left is the top, and they ask for -90.
    (photo,) = load_photos(film(tmp_path / "phone.mov", [stored] * 3, -90), long_side=64)
    assert (photo.width, photo.height, photo.pixels.shape) == (96, 128, (64, 48, 3))
    assert abs(photo.pixels[:28] - np.array([255, 0, 0])).max() < 6
    assert photo.pixels[36:].max() < 6


def test_a_damaged_video_is_named(tmp_path):
    whole = film(tmp_path / "clip.mp4", [WALL[:, :128]] * 3)
    whole.write_bytes(whole.read_bytes()[:500])
    with pytest.raises(WildSplatError, match=r"clip\.mp4 as a video"):
        load_photos(whole)


@pytest.mark.parametrize(
    ("colorspace", "primaries", "stored"),
    [(1, 1, (200, 60, 40)), (5, 5, (200, 60, 40)), (9, 9, (166, 80, 51))],
    ids=["BT.709", "BT.601", "BT.2020"],
)
def test_colours_are_those_that_a_player_shows(tmp_path, colorspace, primaries, stored):
    frames = [np.full((64, 64, 3), stored, np.uint8)]
    (photo,) = load_photos(film(tmp_path / "red.mp4", frames, 0, colorspace, primaries))
    assert abs(photo.pixels - np.array([200, 60, 40])).max() < 5


def test_a_playlist_cannot_name_other_files(tmp_path, monkeypatch):
    film(tmp_path / "private.mp4", [WALL[:, :128]] * 3)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WildSplatError, match="as a video"):
        load_photos("list.mp4")


def test_a_long_video_takes_no_more_memory_than_a_short_one(tmp_path):
    peaks = []
    for count in (60, 500):
        path = film(tmp_path / "pan.mp4", [WALL[:, (3 * n) % 670 :][:, :128] for n in range(count)])
        tracemalloc.start()
        load_photos(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 15 * WALL[:, :128].nbytes


def test_an_exception_from_progress_passes_through_unchanged(tmp_path):
    def cancel(_step, _done):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        load_photos(film(tmp_path / "clip.mp4", [WALL[:, :128]] * 3), progress=cancel)
