import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.masks import apply_masks
from wildsplat_sdk.photos import load_photos
from wildsplat_sdk.synthetic import Label
from wildsplat_sdk.synthetic.raster import pixel_to_ray


def left_wing(shot):
    rows, columns = np.indices(shot.depth.shape) + 0.5
    across = np.dstack([columns, rows, np.ones_like(rows)]) @ pixel_to_ray(shot.camera)[0]
    building = shot.labels == Label.BUILDING
    return building & (shot.camera.position[0] + across * np.where(building, shot.depth, 0) < 0)


def test_masked_pixels_give_no_gaussians_and_no_colour(reconstructor, line, place):
    shots = line[::2]
    masks = [~left_wing(shot) for shot in shots]
    photos = [
        np.where(m[..., None], s.rgb, np.uint8([255, 0, 255]))
        for s, m in zip(shots, masks, strict=True)
    ]
    cameras = [shot.camera for shot in shots]
    gaussians = reconstructor.reconstruct(
        photos, cameras=cameras, masks=masks, quality="fast"
    ).gaussians
    x, y, _ = gaussians.means.T
    standing = (y < -2) & (np.linalg.norm(gaussians.means, axis=1) < 200)
    wing = (x < -1) & (x > place.bounds[0, 0])
    assert (standing & wing).sum() < 0.01 * (standing & (x > 1)).sum()
    red, green, blue = (0.5 + 0.2821 * gaussians.sh[:, 0]).T
    assert (np.minimum(red, blue) - green).max() < 0.2


@pytest.fixture
def photos():
    return load_photos([np.full((40, 60, 3), 90, np.uint8)] * 3)


def test_masks_come_in_any_size_and_form(photos, tmp_path):
    mask = np.ones((120, 180), bool)
    mask[:31] = False
    Image.fromarray(mask).save(tmp_path / "mask.png")
    expected = np.broadcast_to(np.arange(40)[:, None] > 10, (40, 60))
    first, second, third = apply_masks(photos, [mask * 7, tmp_path / "mask.png", None])
    for photo in (first, second, *apply_masks(photos, mask)):
        np.testing.assert_array_equal(photo.mask, expected)
    assert third.mask is None
    assert "masked" in apply_masks(photos, np.zeros((4, 6)))[0].reason


def test_the_transparent_part_of_a_mask_is_ignored(photos):
    expected = np.broadcast_to(np.arange(60) >= 20, (40, 60))
    white_on_clear = Image.fromarray(np.dstack([expected * np.uint8(255)] * 4))
    np.testing.assert_array_equal(apply_masks(photos, white_on_clear)[0].mask, expected)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([None], "a list of 3"),
        (5, "a list of 3"),
        (np.ones((60, 40)), "its mask is 40x60"),
        ([[1], None, None], r"shape \[height, width\]"),
    ],
)
def test_masks_that_do_not_fit_are_refused(photos, masks, message):
    with pytest.raises(WildSplatError, match=message):
        apply_masks(photos, masks)
