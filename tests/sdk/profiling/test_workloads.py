import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from wildsplat_sdk import Lens
from wildsplat_sdk.camera_files import save_cameras
from wildsplat_sdk.flythrough import write_video
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.profiling.workloads import supplied


@pytest.fixture
def folder(tmp_path, line):
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 28
    for index, shot in enumerate(line):
        Image.fromarray(shot.rgb).save(tmp_path / f"photos/{index}.jpg", exif=exif)
    return tmp_path / "photos"


def test_photos_are_untouched_unless_a_size_is_asked_for(folder, line, tmp_path):
    work = supplied(folder, [shot.camera for shot in line], 3, None, tmp_path)
    assert work.photos == [folder / f"{index}.jpg" for index in range(3)]
    assert len(work.cameras) == 3 and work.spare == folder / "3.jpg"


@pytest.mark.parametrize("size", [160, 1280])
def test_resized_photos_keep_their_cameras_and_focal_length(size, folder, line, tmp_path):
    save_cameras(tmp_path / "known.json", {"1.jpg": line[1].camera})
    work = supplied(folder, tmp_path / "known.json", 2, size, tmp_path)
    photo, scale = load_photo(work.photos[1]), size / 320
    assert max(photo.width, photo.height) == max(Image.open(work.spare).size) == size
    assert photo.focal_px == pytest.approx(scale * load_photo(folder / "1.jpg").focal_px)
    assert work.cameras[0] is None
    assert np.allclose(work.cameras[1].intrinsics[:2], scale * line[1].camera.intrinsics[:2])
    (lens, _) = supplied(folder, Lens.of(line[0].camera), 2, size, tmp_path).cameras
    assert (lens.width, lens.height) == (photo.width, photo.height)


def test_a_video_is_timed_whole_or_as_its_keyframes(line, tmp_path):
    write_video(video := tmp_path / "walk.mp4", [shot.rgb / 255 for shot in line])
    assert supplied(video, None, None, None, tmp_path).photos == video
    work = supplied(video, None, 2, 160, tmp_path)
    assert [max(Image.open(path).size) for path in work.photos] == [160, 160]
