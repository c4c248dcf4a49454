import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.photos import Photo, Skipped, load_photo, load_photos

pillow_heif.register_heif_opener()  # to write HEIC


@pytest.fixture(scope="module")
def rgb():
    coarse = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (128, 96), interpolation=cv2.INTER_CUBIC)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def difference(first, second):
    return abs(first.astype(float) - second).mean()


def test_every_kind_of_source_gives_the_same_pixels(rgb, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(rgb))
    opaque = np.dstack([rgb, np.full((96, 128), 255, np.uint8)])
    sources = [tmp_path / "a.png", encoded(rgb), Image.fromarray(rgb), rgb, rgb / 255, opaque]
    photos = load_photos([*sources, rgb.astype(np.uint16) * 257, np.asfortranarray(rgb)])
    assert [photo.name for photo in photos[:2]] == ["a.png", "photo 1"]
    assert all(np.array_equal(photo.pixels, rgb) for photo in photos)
    assert len(load_photos(np.stack([rgb, rgb]))) == 2


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_come_upright(rgb, kind, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    data = (
        encoded(rgb, kind, exif=exif, quality=98)
        if kind != "TIFF"
        else encoded(rgb, kind, exif=exif)
    )
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(rgb, exif=exif))))
    photo = load_photo(data)
    assert (photo.width, photo.height) == upright.size
    assert difference(photo.pixels, np.asarray(upright)) < 3


def test_reduced_decoding_keeps_pixel_positions():
    # 1001 is no multiple of 8, so the reduced JPEG covers a little more than the photo.
    stripes = np.tile((128 + 100 * np.sin(np.arange(1001) / 12)).astype(np.uint8), (750, 1))
    data = encoded(stripes, "JPEG", quality=95)
    photo = load_photo(data, long_side=120)
    assert (photo.width, photo.height, photo.pixels.shape) == (1001, 750, (90, 120, 3))
    assert difference(photo.pixels, load_photo(stripes, long_side=120).pixels) < 2
    own = Image.open(io.BytesIO(data))
    load_photo(own, long_side=120)
    assert own.size == (1001, 750)


def test_other_pixel_formats_give_their_twin(rgb):
    grey, palette = rgb[..., 0], Image.fromarray(rgb).quantize(64)
    assert np.array_equal(load_photo(encoded(grey.astype(np.uint16) * 257)).pixels[..., 1], grey)
    assert np.array_equal(load_photo(grey).pixels[..., 2], grey)
    assert np.array_equal(load_photo(encoded(palette)).pixels, palette.convert("RGB"))
    cmyk = encoded(Image.fromarray(rgb).convert("CMYK"), "JPEG", quality=98)
    assert difference(load_photo(cmyk).pixels, rgb) < 2
    assert np.array_equal(load_photo(encoded(rgb, icc_profile=b"broken")).pixels, rgb)
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert difference(load_photo(encoded(rgb, icc_profile=srgb)).pixels, rgb) < 0.1


@pytest.mark.parametrize("kind", ["array", "PNG", "WEBP", "TIFF"])
def test_what_is_transparent_is_masked_and_its_colour_reaches_nothing(rgb, kind):
    alpha = np.full((96, 128), 255, np.uint8)
    alpha[:, :64] = 0

    def load(hidden, **options):
        rgba = np.dstack([np.where(alpha[..., None], rgb, np.uint8(hidden)), alpha])
        exact = {"lossless": True, "exact": True}
        return load_photo(rgba if kind == "array" else encoded(rgba, kind, **exact), **options)

    photo = load(0)
    assert np.array_equal(photo.mask, alpha > 0)
    assert np.array_equal(photo.pixels[:, 64:], rgb[:, 64:])
    assert difference(photo.pixels[:, 63], photo.pixels[:, 64]) < 8  # no false edge
    assert np.array_equal(load(0, long_side=50).pixels, load(255, long_side=50).pixels)
    assert load_photo(rgb).mask is None


def test_every_kind_of_transparency_turns_with_the_photo(rgb):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    grey = rgb[..., 0].clip(1)
    grey[:10] = 0
    for image, options in (
        (Image.fromarray(np.dstack([grey, 255 * grey.clip(0, 1)])), {}),
        (Image.fromarray(grey), {"transparency": 0}),
        (Image.fromarray(grey).convert("P"), {"transparency": 0}),
    ):
        mask = load_photo(encoded(image, exif=exif, **options)).mask
        assert np.array_equal(mask, np.rot90(grey > 0, -1))
    with pytest.raises(WildSplatError, match="wholly transparent"):
        load_photo(np.zeros((9, 9, 4), np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_heic_comes_upright(rgb, orientation):
    load_photo(encoded(rgb))  # teaches Pillow the format
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(rgb, exif=exif))))
    data = encoded(rgb, "HEIF", exif=exif.tobytes(), quality=90, chroma=444)
    assert difference(load_photo(data).pixels, np.asarray(upright)) < 3


@pytest.mark.parametrize(
    ("prelude", "answer"), [("", "Photo("), ("sys.modules['pillow_heif'] = None", "pillow-heif`")]
)
def test_a_new_process_reads_heic_or_names_what_it_lacks(prelude, answer, rgb):
    code = f"""import sys; {prelude}
from wildsplat_sdk.photos import load_photos
print(load_photos([sys.stdin.buffer.read()]))"""
    printed = subprocess.check_output([sys.executable, "-c", code], input=encoded(rgb, "HEIF"))
    assert answer in printed.decode()


def test_a_heic_that_names_display_p3_by_number_is_converted():
    load_photo(encoded(np.zeros((9, 9), np.uint8)))
    stored = np.full((64, 64, 3), (200, 100, 60), np.uint8)
    data = encoded(stored, "HEIF", quality=95, color_primaries=12, transfer_characteristics=13)
    assert difference(load_photo(data).pixels, np.array([215, 93, 46])) < 2


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.integers(6, 85), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_exif_does_not_lose_the_photo(rgb, changes):
    exif = Image.Exif()
    exif.update({Base.Orientation: 1, Base.Make: "a maker"})
    exif.get_ifd(IFD.Exif).update({Base.FocalLengthIn35mmFilm: 28, Base.FocalLength: 4.2})
    block = bytearray(exif.tobytes())
    for index, value in changes:
        block[index] = value
    photo = load_photo(encoded(rgb, "JPEG", exif=bytes(block)))
    assert sorted((photo.width, photo.height)) == [96, 128]


def test_photos_of_48_and_200_megapixels_are_read():
    for size, shape in (((8000, 6000), (750, 1000, 3)), ((16320, 12240), (768, 1024, 3))):
        photo = load_photo(encoded(Image.new("L", size, 90), "JPEG"))
        assert (photo.width, photo.height, photo.pixels.shape) == (*size, shape)
        assert (photo.pixels == 90).all()


@pytest.mark.parametrize("size", [(1000, 752), (1003, 750)])
def test_a_jpeg_decoded_at_a_quarter_keeps_its_geometry(size):
    width, height = size
    image = Image.new("L", size)
    image.paste(255, (802, 602, 902, 702))
    found = load_photo(encoded(image, "JPEG", quality=98), long_side=256).pixels[..., 0]
    assert found.shape == (height // 4, width // 4)
    rows, columns = (np.indices(found.shape) + 0.5).reshape(2, -1)
    centre = np.average([columns, rows], 1, found.ravel()) / found.shape[::-1] * size
    np.testing.assert_allclose(centre, (852, 652), atol=0.3)


def test_a_home_folder_may_be_written_as_a_tilde(rgb, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.png").write_bytes(encoded(rgb))
    for photo in (load_photo("~/a.png"), *load_photos("~"), *load_photos(["~/a.png"])):
        assert photo.name == "a.png" and np.array_equal(photo.pixels, rgb)


def test_namesakes_get_only_the_folders_that_tell_them_apart(rgb, tmp_path):
    paths = [tmp_path / name for name in ("trip/left/1.png", "trip/right/1.png", "other/2.png")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_bytes(encoded(rgb))
    assert [photo.name for photo in load_photos(paths)] == ["left/1.png", "right/1.png", "2.png"]


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({}, None),
        ({Base.FocalLengthIn35mmFilm: 36}, 120),
        ({Base.FocalLengthIn35mmFilm: 0}, None),
        ({Base.FocalLength: 50, Base.FocalPlaneXResolution: 2540, Base.ExifImageWidth: 2500}, 240),
        ({Base.FocalLength: 50, Base.FocalPlaneXResolution: 2540}, None),
    ],
)
def test_focal_prior(tags, focal):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update(tags)
    photo = load_photo(encoded(Image.new("RGB", (120, 80)), "JPEG", exif=exif), long_side=30)
    assert photo.focal_px == pytest.approx(focal)


def test_a_folder_as_people_have_it(rgb, tmp_path):
    jpeg = encoded(rgb, "JPEG")
    files = {
        "IMG_10.JPG": jpeg,
        "img_2.jpeg": jpeg,
        "été 1.png": encoded(rgb),
        "._IMG_10.JPG": b"x",
    }
    files |= {".DS_Store": b"x", "notes.txt": b"x", "cut.jpg": jpeg[:1500], "empty.jpg": b""}
    files |= {"IMG_10.MOV": b"x", "IMG_10.DNG": b"x", "IMG_11.CR2": b"x", "walk.mp4": b"x"}
    (tmp_path / "link.jpg").symlink_to("gone.jpg")
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "folder.jpg").mkdir()
    photos = load_photos(tmp_path)
    assert [(photo.name, type(photo)) for photo in photos] == [
        ("cut.jpg", Skipped),
        ("empty.jpg", Skipped),
        ("img_2.jpeg", Photo),
        ("IMG_10.JPG", Photo),
        ("IMG_11.CR2", Skipped),
        ("link.jpg", Skipped),
        ("walk.mp4", Skipped),
        ("été 1.png", Photo),
    ]
    for photo, cause in zip(photos[4:7], ("camera RAW", "a link", "a video"), strict=True):
        assert cause in photo.reason
    assert "truncated" in photos[0].reason and "not an image" in photos[1].reason


@pytest.mark.parametrize("side", [16_000, 60_000])
@pytest.mark.filterwarnings("error")
def test_too_many_pixels_are_refused_from_the_header(rgb, side):
    png = encoded(rgb)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(WildSplatError, match="250 megapixels"):
        load_photo(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_bad_arguments_are_errors(rgb, tmp_path):
    for photos, cause in [
        (tmp_path / "gone", "gone' does not exist"),
        ([rgb, tmp_path / "gone.jpg"], "gone.jpg' does not exist"),
        (tmp_path, "holds no photos"),
        ([], "0 photos"),
        ([rgb] * 5001, "Over 5000 photos"),
        (rgb, "single image"),
        (None, "must be a folder"),
        ([rgb, 3], "photo 1 is a int"),
        ([rgb.astype(float)], "Scale them to 0..1"),
        ([rgb * np.nan], "Scale them to 0..1"),
        ([rgb.transpose(2, 0, 1)], r"shape \[3, 96, 128\]"),
        ([rgb.astype(int)], "int64"),
    ]:
        with pytest.raises(WildSplatError, match=cause):
            load_photos(photos)


def test_real_files(shared):
    photos = {photo.name: photo for photo in load_photos(shared / "photos", long_side=256)}
    assert all(isinstance(photo, Photo) for photo in photos.values())
    for orientation in range(2, 9):
        turned = photos[f"orientation_{orientation}.jpg"]
        assert (turned.width, turned.height) == (1200, 1800)
        assert difference(turned.pixels, photos["orientation_1.jpg"].pixels) < 2
    iphone = photos["iphone.heic"]
    assert (iphone.width, iphone.height, round(iphone.focal_px)) == (3024, 4032, 3029)


def test_display_p3_agrees_with_its_matrix(shared):
    path = shared / "photos/display_p3.jpg"
    stored = np.asarray(Image.open(path)) / 255
    linear = np.where(stored > 0.04045, ((stored + 0.055) / 1.055) ** 2.4, stored / 12.92)
    to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    linear = (linear @ to_srgb.T).clip(0, 1)
    twin = 255 * np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, linear * 12.92)
    assert difference(load_photo(path).pixels, twin) < 0.5 < difference(stored * 255, twin)
