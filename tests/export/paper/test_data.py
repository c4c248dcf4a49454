import struct

import av
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from wildsplat_export.paper.data.crop import cropped, mirrored
from wildsplat_export.paper.data.folders import ColmapScenes, FrameScenes, VideoScenes
from wildsplat_export.paper.data.jitter import jittered
from wildsplat_export.paper.data.sampling import by_interval, geometry_guided
from wildsplat_export.paper.data.source import Source, View
from wildsplat_export.paper.data.tracks import overlaps, read_tracks, valid_pairs
from wildsplat_export.paper.settings import Jitter
from wildsplat_sdk import Camera, WildSplatError
from wildsplat_sdk.camera_files import save_cameras


@pytest.fixture
def random():
    return np.random.default_rng(0)


def lifted(view, depth):
    """Each pixel's point in the world."""
    rows, columns = np.indices(depth.shape) + 0.5
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(view.intrinsics).T
    return (rays * depth[..., None] - view.world_to_camera[:3, 3]) @ view.world_to_camera[:3, :3]


@pytest.mark.parametrize("flip", [False, True])
def test_a_crop_keeps_pixels_depth_and_camera_in_agreement(random, flip):
    """The wall z = 0 is painted with its own x and y."""
    camera = Camera.looking_at((0, 0, 0), position=(1, -0.5, -4), focal=300, width=240, height=120)
    view = View(np.empty(0), camera.intrinsics, camera.world_to_camera)
    rays = lifted(view, np.ones((120, 240))) - camera.position
    depth = (-camera.position[2] / rays[..., 2]).astype(np.float32)
    view = view._replace(pixels=(128 + 60 * lifted(view, depth)).round().astype("u1"), depth=depth)
    centres = []
    for _ in range(10):
        crop = cropped(mirrored(view) if flip else view, (98, 84), 1.3, random)
        points = lifted(crop, crop.depth) * [-1 if flip else 1, 1, 1]
        assert np.abs(points[..., 2]).max() < 0.005
        assert np.abs(crop.pixels - (128 + 60 * points)).max() < 1.4
        assert crop.intrinsics[:2, 2].tolist() == [49.5, 42.5]
        centres.append(points[42, 49, 0])
    assert np.ptp(centres) > 0.7


def test_jitter_changes_each_picture_by_its_own_amounts(random):
    images = (0.3 + 0.3 * torch.rand(1, 3, 4, 5)).expand(200, -1, -1, -1)
    torch.testing.assert_close(jittered(images, Jitter(0, 0, 0, 0), random), images)
    gains = (jittered(images, Jitter(0.3, 0, 0, 0), random) / images).mean((1, 2, 3))
    assert (gains.min(), gains.max()) == pytest.approx((0.7, 1.3), abs=0.02)
    grey = torch.full((3, 3, 2, 2), 0.4)
    torch.testing.assert_close(jittered(grey, Jitter(0, 0.5, 0.3, 0.1), random), grey)
    turned = jittered(images, Jitter(0, 0, 0, 0.1), random)
    torch.testing.assert_close(turned.sum(1), images.sum(1))
    assert (turned - images).abs().max() > 0.05


def test_algorithm_1_walks_valid_pairs_from_a_well_connected_view(random):
    """A hub of five views with a tail of two, and apart from them a lone pair."""
    valid = np.zeros((9, 9), bool)
    for a, b in [(0, 1), (0, 2), (0, 3), (0, 4), (4, 5), (5, 6), (7, 8)]:
        valid[a, b] = valid[b, a] = True
    for _ in range(20):
        chosen = geometry_guided(valid, 6, neighbours=3, branching=4, random=random)
        assert (chosen[0], sorted(chosen[1:5]), chosen[5]) == (0, [1, 2, 3, 4], 5)
    assert len(geometry_guided(valid, 9, 3, 4, random)) == 7
    assert len(geometry_guided(valid[:4, :4], 4, 2, 2, random)) == 3
    assert geometry_guided(valid, 3, 4, 4, random) == []


def test_interval_sampling_puts_the_ends_first(random):
    for _ in range(50):
        first, second, *within = by_interval(40, 5, 12, random)
        low, high = sorted((first, second))
        assert 0 <= low < min(within) < max(within) < high < min(40, low + 13)
        assert len(set(within)) == 3
    assert by_interval(4, 5, 12, random) == []


# Photos 0 to 2 see the same points from 4 away. 3 sees them from 8 away, and 4 sees others.
POSITIONS = [(-0.4, 0, -4), (0, 0, -4), (0.4, 0, -4), (0, 0, -8), (9, 0, -4)]
TRACKS = [[0, 1, 2, 3]] * 6 + [[1, 4]] + [[4]] * 4


@pytest.fixture
def cameras():
    return [
        Camera.looking_at((x, 0, 0), position=(x, y, z), focal=100, width=160, height=120)
        for x, y, z in POSITIONS
    ]


def write_photos(folder, shade=0):
    folder.mkdir(parents=True)
    for index in range(5):
        Image.new("RGB", (80, 60), (index, shade, 0)).save(folder / f"{index}.png")


@pytest.fixture
def colmap(tmp_path, cameras):
    """Image ids are neither dense nor in order."""
    write_photos(tmp_path / "scene/images")
    model = tmp_path / "scene/sparse/0"
    model.mkdir(parents=True)
    (model / "cameras.txt").write_text("1 PINHOLE 160 120 100 100 80 60\n")
    lines = []
    for index, pose in enumerate(camera.world_to_camera for camera in cameras):
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), *pose[:3, 3]]
        lines.append(f"{50 - 7 * index} {' '.join(map(str, numbers))} 1 {index}.png\n\n")
    (model / "images.txt").write_text("".join(lines))
    tracks = [[n for index in track for n in (50 - 7 * index, 0)] for track in TRACKS]
    (model / "points3D.txt").write_text(
        "# points\n" + "".join(f"1 0 0 0 9 9 9 0.5 {' '.join(map(str, t))}\n" for t in tracks)
    )
    records = [struct.pack(f"<Q3d3BdQ{len(t)}I", *[0] * 8, len(t) // 2, *t) for t in tracks]
    (model / "points3D.bin").write_bytes(struct.pack("<Q", len(records)) + b"".join(records))
    return model


@pytest.mark.parametrize("name", ["points3D.txt", "points3D.bin"])
def test_overlap_and_scale_come_from_the_points(colmap, cameras, name):
    points = read_tracks(colmap / name, [50, 43, 36, 29, 22])
    shares, distances = overlaps(*points, np.array([c.world_to_camera for c in cameras]))
    assert shares[1] == pytest.approx([6 / 7, 0, 6 / 7, 6 / 7, 1 / 7])
    assert distances == pytest.approx([4, 4, 4, 8, 4])
    assert valid_pairs(shares, distances, 0.25, 1.3).sum(1).tolist() == [2, 2, 2, 0, 0]
    (colmap / name).write_bytes((colmap / name).read_bytes()[:15])
    with pytest.raises(WildSplatError, match="Cannot read"):
        read_tracks(colmap / name, [50])


def test_colmap_folders_give_overlapping_views_with_their_cameras(colmap, tmp_path, random):
    scenes = ColmapScenes(Source("colmap", path=tmp_path / "sc*", neighbours=1), 40, tmp_path)
    for _ in range(2):  # the second reads the cached graph
        views = scenes.sample(3, random)
        assert sorted(view.pixels[0, 0, 0] for view in views) == [0, 1, 2]
        for view in views:
            assert -view.world_to_camera[:3, 3] == pytest.approx(POSITIONS[view.pixels[0, 0, 0]])
            assert (view.pixels.shape, view.intrinsics[0, 0], view.distance) == ((30, 40, 3), 25, 4)
    assert scenes.sample(4, random) == []
    (colmap / "points3D.txt").unlink()
    with pytest.raises(WildSplatError, match="no COLMAP points3D"):
        scenes.sample(3, random)


def test_frames_draw_from_their_relit_copies(tmp_path, cameras, random):
    write_photos(tmp_path / "day"), write_photos(tmp_path / "night", shade=9)
    save_cameras(
        tmp_path / "transforms.json", {f"images/{i}.png": cameras[i] for i in (3, 0, 2, 1)}
    )
    source = Source("transforms", path=tmp_path, images=("day", "night"), interval=2)
    samples = [FrameScenes(source, 40, tmp_path).sample(3, random) for _ in range(4)]
    for views in samples:
        first, last, middle = (int(view.pixels[0, 0, 0]) for view in views)
        assert {first, last} == {middle - 1, middle + 1}
        assert views[2].world_to_camera == pytest.approx(cameras[middle].world_to_camera)
    assert {view.pixels[0, 0, 1] for views in samples for view in views} == {0, 9}


def test_videos_give_frames_without_cameras(tmp_path, random):
    with av.open(tmp_path / "walk.mkv", "w") as file:
        stream = file.add_stream("ffv1", rate=5, width=64, height=48)
        for grey in range(20, 220, 20):
            file.mux(stream.encode(av.VideoFrame.from_image(Image.new("L", (64, 48), grey))))
        file.mux(stream.encode())
    source = Source("video", path=tmp_path / "*.mkv", interval=2)
    views = VideoScenes(source, 40, tmp_path).sample(3, random)
    first, last, middle = (view.pixels.mean() for view in views)
    assert sorted([first - middle, last - middle]) == pytest.approx([-20, 20], abs=2)
    assert np.isnan(views[0].world_to_camera).all()
    with pytest.raises(WildSplatError, match="No folder matches"):
        FrameScenes(Source("transforms", path=source.path), 40, tmp_path)


def test_a_batch_is_in_the_first_views_frame_with_half_cropped_references(recipe_with, random):
    batch = recipe_with("scenes = 3").batch(0, random)
    assert batch.photos.shape == (3, 4, 3, 56, 70)
    torch.testing.assert_close(batch.world_to_camera[:, 0], torch.eye(4).expand(3, 4, 4))
    assert 0.6 < batch.depth[0, 0][batch.depth[0, 0].isfinite()].median() < 1.4
    assert (batch.inputs - batch.photos).abs().mean() > 0.02
    sides = set()
    for photos, views, references in zip(
        batch.photos, batch.supervised, batch.references, strict=True
    ):
        for view, reference in zip(views, references, strict=True):
            small = torch.nn.functional.interpolate(reference[None], (56, 35), mode="bilinear")
            errors = torch.stack([(half - small).abs().mean() for half in photos[view].chunk(2, 2)])
            assert errors.min() < 0.012
            sides.add(int(errors.argmin()))
    assert sides == {0, 1}


def test_too_few_views_are_an_error(recipe_with, random):
    with pytest.raises(WildSplatError, match="gave no 7 views"):
        recipe_with("targets = 5").batch(0, random)
