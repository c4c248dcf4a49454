import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from wildsplat_sdk import Scene, WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.files import replacing

NAMES = ["a.ply", "a.spz", "a.splat", "a.wildsplat", "a.look", "a.json", "a.png", "a.mp4"]

# A limit on file size stops a write at a known byte: by killing the process if SIGXFSZ has its
# default action, and with an error, as from a full disk, if it is ignored.
WRITER = """if True:
    import os, pickle, resource, signal, sys
    from pathlib import Path
    from wildsplat_sdk import WildSplatError
    from wildsplat_sdk.camera_files import save_cameras
    from wildsplat_sdk.cli.outputs import named_cameras, save_picture
    from wildsplat_sdk.flythrough import write_video

    scene, look, photo = pickle.load(sys.stdin.buffer)
    writers = {
        ".look": look.save,
        ".json": lambda path: save_cameras(path, named_cameras(scene)),
        ".png": lambda path: save_picture(photo, path),
        ".mp4": lambda path: write_video(path, [photo / 255] * 2),
    }
    for path in map(Path, sys.argv[2:]):
        if not os.fork():
            signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            try:
                writers.get(path.suffix, scene.save)(path)
            except WildSplatError as error:
                print(error, flush=True)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture(scope="module")
def interrupted(reconstructor, scene, shots, tmp_path_factory):
    given = pickle.dumps((scene, reconstructor.look(shots[0].rgb), shots[0].rgb))

    def write(action):
        paths = [tmp_path_factory.mktemp("out") / name for name in NAMES]
        for path in paths:
            path.write_bytes(b"the old file")
        output = subprocess.check_output(
            [sys.executable, "-c", WRITER, action, *paths], input=given
        )
        assert [path.read_bytes() for path in paths] == [b"the old file"] * len(paths)
        return paths, output.decode().splitlines()

    return write


def test_a_kill_in_the_middle_leaves_the_old_file_whole(interrupted):
    paths, lines = interrupted("SIG_DFL")
    assert lines == [str(-signal.SIGXFSZ)] * len(paths)
    for path in paths:
        (partial,) = path.parent.glob(".*")
        assert partial.stat().st_size == 1000


def test_a_full_disk_leaves_the_old_file_whole_and_nothing_else(interrupted):
    paths, lines = interrupted("SIG_IGN")
    for path, message in zip(paths, lines[::2], strict=True):
        assert f"{path}: File too large" in message
        assert list(path.parent.iterdir()) == [path]


def test_links_are_written_through_and_devices_are_left_alone(tmp_path):
    (tmp_path / "link.txt").symlink_to("made/target.txt")
    with replacing(tmp_path / "link.txt") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "made/target.txt").read_text() == "new"
    os.mkfifo(tmp_path / "pipe.txt")
    with pytest.raises(WildSplatError, match="device"), replacing(tmp_path / "pipe.txt"):
        pass


@pytest.mark.parametrize("name", NAMES[:4])
def test_saving_changes_nothing_and_gives_the_same_bytes(scene, tmp_path, name):
    before = {key: array.copy() for key, array in vars(scene.gaussians).items()}
    for folder in "ab":
        scene.save(tmp_path / folder / name)
    assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    for key, array in before.items():
        np.testing.assert_array_equal(getattr(scene.gaussians, key), array)


def test_nothing_of_a_photos_metadata_or_folder_reaches_an_output(shots, tmp_path):
    def write(folder, **metadata):
        for index, shot in enumerate(shots[:3]):
            path = tmp_path / folder / f"photos/{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(shot.rgb).save(path, quality=95, **metadata)
        # Two photos with one name must be told apart, but not by their whole paths.
        twin = tmp_path / folder / "more/2.jpg"
        twin.parent.mkdir()
        Image.fromarray(shots[3].rgb).save(twin, quality=95, **metadata)
        photos, out = sorted((tmp_path / folder).glob("*/*.jpg")), tmp_path / folder / "out"
        options = ["--reference", photos[0], "--quality", "fast", "-q"]
        outputs = [f"-o{out / name}" for name in NAMES[:4]]
        assert main(list(map(str, ["reconstruct", *photos, *options, *outputs]))) == 0
        assert main(["render", str(out / "a.wildsplat"), "-o", str(out / "a.jpg")]) == 0
        assert Scene.load(out / "a.wildsplat").restylable
        return {path.name: path.read_bytes() for path in out.iterdir()}

    exif = Image.Exif()
    exif.update({Base.Artist: "A. Person", Base.DateTime: "2020:01:02 03:04:05"})
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (52, 31, 7)})
    tagged = write("home of A. Person", exif=exif, comment="private", xmp=b"<x>private</x>")
    assert len(tagged) == 6
    assert tagged == write("plain")
