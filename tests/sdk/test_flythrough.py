import av
import numpy as np
import pytest

from wildsplat_sdk import Camera, Gaussians, WildSplatError
from wildsplat_sdk.flythrough import camera_path, framing, write_video


def blobs(means, origin=(0, 0, 0)):
    count = len(means)
    return Gaussians(
        means=means,
        quats=np.tile([1, 0, 0, 0], (count, 1)),
        scales=np.full((count, 3), 0.05),
        opacities=np.ones(count),
        sh=np.zeros((count, 1, 3)),
        origin=origin,
    )


def on_circle(degrees):
    position = 10 * np.array([np.sin(np.radians(degrees)), 0, -np.cos(np.radians(degrees))])
    return Camera.looking_at((0, 0, 0), position=position, focal=700, width=640, height=480)


def pixels(camera, points):
    seen = np.column_stack([points, np.ones(len(points))]) @ camera.world_to_camera[:3].T
    return (seen @ camera.intrinsics.T)[:, :2] / seen[:, 2:]


@pytest.mark.parametrize("sky_points", [0, 300, 1500])
def test_framing_fills_the_picture_whatever_the_sky(sky_points):
    rng, origin = np.random.default_rng(0), np.array([5e5, 4e6, 0])
    subject, sky = (
        rng.uniform(-1, 1, (1000, 3)) + np.array([5, 0, 9]),
        rng.normal(size=(sky_points, 3)),
    )
    sky *= 300 / np.linalg.norm(sky, axis=1, keepdims=True)
    for camera in framing(blobs(np.vstack([subject, sky]), origin)):
        seen = pixels(camera, subject + origin) / (camera.width, camera.height)
        assert ((seen > 0) & (seen < 1)).all(1).mean() > 0.98
        assert np.ptp(seen[:, 1]) > 0.6


def test_an_empty_scene_cannot_be_framed():
    with pytest.raises(WildSplatError, match="no visible Gaussians"):
        framing(blobs(np.zeros((0, 3))))


@pytest.mark.parametrize("middle", [0, 180])
def test_scattered_photos_give_one_smooth_sweep(middle):
    path = camera_path([on_circle(middle + d) for d in (10, -30, 30, 0, -20, 20, -10)], 90, 321)
    assert {(camera.width, camera.height) for camera in path} == {(320, 240)}
    sideways = np.array([camera.position[0] for camera in path]) * (-1 if middle else 1)
    steps = np.diff(sideways)
    assert (steps > 0).all() and np.ptp(sideways) > 7
    assert abs(np.diff(steps)).max() < 0.1 * steps.max()
    assert max(steps[0], steps[-1]) < 0.05 * steps.max()
    for camera in path:
        assert np.allclose(pixels(camera, [(0, 0, 0)]), (160, 120))
        assert np.allclose(camera.camera_to_world[:3, 1], (0, 1, 0))


def test_a_walk_keeps_its_order_and_its_course():
    walk = [on_circle(degrees) for degrees in range(0, -340, -20)]
    path = camera_path(walk, 60, 64)
    assert np.linalg.norm(path[0].position - walk[0].position) < 1.5
    assert np.linalg.norm(path[-1].position - walk[-1].position) < 1.5
    assert min(np.linalg.norm(camera.position) for camera in path) > 9.5


def test_video_keeps_its_frames_and_colours(tmp_path):
    colours = [(0.9, 0.1, 0.1), (0.1, 0.8, 0.2), (0.2, 0.3, 1.0)]
    write_video(tmp_path / "a.mp4", (np.full((48, 64, 3), c, np.float32) for c in colours))
    with av.open(tmp_path / "a.mp4") as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        assert container.streams.video[0].codec_context.format.name == "yuv420p"
    assert frames.shape == (3, 48, 64, 3)
    assert abs(frames.mean((1, 2)) - np.multiply(colours, 255)).max() < 5


def test_an_interrupted_video_leaves_the_old_file(tmp_path):
    def frames():
        yield np.zeros((48, 64, 3))
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
