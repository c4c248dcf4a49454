from functools import partial

import cv2
import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, ward

import wildsplat_sdk._core as _core
from wildsplat_sdk import Camera
from wildsplat_sdk.photos import Photo, load_photos
from wildsplat_sdk.subset import ward_groups, well_spread

RNG = np.random.default_rng(0)
WALL = cv2.resize(RNG.integers(0, 230, (6, 60, 3), np.uint8), None, fx=16, fy=16, interpolation=1)
WALL += RNG.integers(0, 25, WALL.shape, np.uint8)
# A walk along it with a long halt, as places from 0 to 799.
PLACES = np.r_[np.arange(0, 400, 4), np.full(200, 400), np.arange(404, 800, 4)]


def chosen(photos, cameras=None):
    loaded = load_photos(photos, most=40, choose=partial(well_spread, cameras))
    return loaded, [index for index, photo in enumerate(loaded) if isinstance(photo, Photo)]


def test_the_subset_is_spread_over_the_walk_and_sharp_in_any_order():
    photos = [WALL[:, place : place + 128] for place in PLACES]
    photos[1::2] = [cv2.blur(photo, (5, 1)) for photo in photos[1::2]]
    loaded, kept = chosen([*photos, np.zeros_like(photos[0])])
    assert len(kept) == 40 and all(index % 2 == 0 for index in kept)
    assert np.diff(PLACES[kept], prepend=0, append=800).max() <= 40
    assert np.count_nonzero(PLACES[kept] == 400) <= 1
    assert "a well-spread 40 of the 400 photos" in loaded[1].reason
    assert f"photo {kept[0]} stands for it" in loaded[1].reason

    order = RNG.permutation(len(photos))
    _, again = chosen([np.zeros_like(photos[0]), *(photos[index] for index in order)])
    assert sorted(PLACES[order[np.array(again) - 1]]) == PLACES[kept].tolist()


def test_cameras_decide_where_there_are_some():
    lens = {"focal": 100, "width": 128, "height": 96}
    cameras = [Camera.looking_at((x, 0, 1), position=(x, 0, 0), **lens) for x in PLACES]
    loaded, kept = chosen([WALL[:, :128]] * len(PLACES), [None, *cameras[1:]])
    assert len(kept) == 40 and "no camera" in loaded[0].reason
    assert np.diff(PLACES[kept], prepend=0, append=800).max() <= 40


def test_a_few_posed_photos_are_all_kept():
    camera = Camera.looking_at((0, 0, 1), position=(0, 0, 0), focal=100, width=128, height=96)
    _, kept = chosen([WALL[:, x : x + 128] for x in range(60)], [camera] * 5 + [None] * 55)
    assert len(kept) == 40 and kept[:5] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("posed", [True, False])
def test_a_scene_reports_the_photos_that_were_not_chosen(reconstructor, shots, monkeypatch, posed):
    monkeypatch.setattr(_core, "MAX_PHOTOS", 4)
    given = shots[:4] * 40
    scene = reconstructor.reconstruct(
        (shot.rgb for shot in given),
        cameras=(shot.camera for shot in given) if posed else None,
        quality="fast",
    )
    used = [index for index, view in enumerate(scene.views) if view.used]
    assert sorted(index % 4 for index in used) == [0, 1, 2, 3]
    assert sum("well-spread 4 of the 160" in (view.reason or "") for view in scene.views) == 156
    assert scene.views[used[0]].depth.size > 150 * 150  # and not from a preview


def test_the_groups_are_scipys():
    points = RNG.normal(size=(300, 5))
    labels = fcluster(ward(points), 20, "maxclust")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert sorted(map(sorted, ward_groups(points, 20))) == sorted(expected)
