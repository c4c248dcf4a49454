"""What people leave in a folder, through the whole pipeline."""

import io
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from wildsplat_sdk.solver import model
from wildsplat_sdk.synthetic import Label, generate_place
from wildsplat_sdk.synthetic.walls import near_wall


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


def same_bytes(a, b):
    return all(np.array_equal(x, vars(b.gaussians)[name]) for name, x in vars(a.gaussians).items())


@pytest.fixture(scope="module")
def posed(reconstructor, shots):
    def reconstruct(photos, indices=range(4)):
        cameras = [shots[index].camera for index in indices]
        return reconstructor.reconstruct(photos, cameras=cameras, quality="fast")

    return reconstruct


@pytest.fixture(scope="module")
def photos(shots):
    return [shot.rgb for shot in shots[:4]]


@pytest.fixture(scope="module")
def clean(posed, photos):
    return posed(photos)


def sideways(rgb):
    """Lossless, with an EXIF orientation that turns it back."""
    exif, file = Image.Exif(), io.BytesIO()
    exif[Base.Orientation] = 6
    Image.fromarray(np.rot90(rgb)).save(file, "WEBP", lossless=True, exif=exif)
    return file.getvalue()


def test_four_threads_sharing_a_reconstructor_get_the_results_of_one(
    reconstructor, posed, photos, clean, shots
):
    night = reconstructor.restyle(clean, shots[4].rgb)
    with ThreadPoolExecutor(4) as pool:
        # Their upright twins, too, are what turned photos and references must give.
        built = [pool.submit(posed, given) for given in (photos, [*map(sideways, photos)])]
        references = (shots[4].rgb, sideways(shots[4].rgb)) * 3
        styled = [pool.submit(reconstructor.restyle, clean, reference) for reference in references]
    assert all(same_bytes(future.result(), clean) for future in built)
    assert all(same_bytes(future.result(), night) for future in styled)


def with_hole(rgb, rows, columns):
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    rgba[rows, columns] = 255, 0, 255, 0
    return rgba


def test_other_photos_fill_in_what_is_transparent_in_one(posed, photos, clean, shots):
    height, width, _ = photos[0].shape
    hole = np.s_[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3]
    scene = posed([with_hole(photos[0], *hole), *photos[1:]])
    ours, theirs = (s.render(shots[0].camera) for s in (scene, clean))
    building = shots[0].labels[hole] == Label.BUILDING
    assert abs((ours.rgb - theirs.rgb)[hole].mean((0, 1))).max() < 0.04
    assert ours.rgb[hole][building].std() > 0.7 * theirs.rgb[hole][building].std()
    assert np.median(abs(ours.depth / shots[0].depth - 1)[hole][building]) < 0.02


def test_a_references_transparent_half_gives_no_colour(reconstructor, clean, place, shots):
    reference = place.photograph(shots[4].camera, "sunset").rgb
    half = with_hole(reference, slice(None), slice(reference.shape[1] // 2, None))
    whole, masked, opaque = (
        reconstructor.restyle(clean, photo).render(shots[0].camera).rgb
        for photo in (reference, half, half[..., :3])
    )
    assert psnr(masked, whole) > max(28, psnr(opaque, whole) + 3)


def test_the_order_of_the_photos_barely_matters(posed, photos, clean, shots):
    order = [2, 0, 3, 1]
    scene = posed([photos[index] for index in order], order)
    assert psnr(*(s.render(shots[5].camera).rgb for s in (scene, clean))) > 30


def test_copies_and_second_exposures_make_no_second_wall(posed, photos, clean, shots):
    scene = posed([*photos, photos[0], photos[1] // 2], [0, 1, 2, 3, 0, 1])
    assert all(view.used for view in scene.views)
    ours, usual = (near_wall(s.gaussians, shots[0].camera, shots[0]) for s in (scene, clean))
    # Where two views tie, both keep some cells. Those lie on the same wall.
    assert ours[0] < 1.15 * usual[0] and ours[1] < usual[1] + 0.03


def test_strays_are_left_out_and_barely_move_the_rest_while_dusk_is_kept(
    reconstructor, place, photos, shots
):
    dusk = place.photograph(shots[4].camera, "night").rgb
    strays = [generate_place(42).tourist_photos(1, size=320)[0].rgb, np.zeros_like(dusk)]
    plain, scene = (
        reconstructor.reconstruct([*photos, dusk, *more], quality="fast") for more in ([], strays)
    )
    assert [view.used for view in scene.views] == [True] * 5 + [False] * 2
    assert psnr(*(s.render(s.cameras[1]).rgb for s in (scene, plain))) > 28


@pytest.mark.parametrize("step", ["reading photos", "placing cameras"])
def test_decoding_and_bundle_adjustment_can_be_cancelled(reconstructor, photos, monkeypatch, step):
    monkeypatch.setattr(model, "LONG_ADJUSTMENT", 0)

    def cancel(current, _done):
        adjusting = any(frame.name == "adjusted" for frame in traceback.extract_stack())
        if current == step and (adjusting or step == "reading photos"):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        reconstructor.reconstruct(photos[:3], progress=cancel)
