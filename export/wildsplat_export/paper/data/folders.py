"""Scenes on disk, read through the SDK."""

import glob
import hashlib
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from wildsplat_export.paper.data.sampling import by_interval, geometry_guided
from wildsplat_export.paper.data.source import Source, View
from wildsplat_export.paper.data.tracks import overlaps, read_tracks, valid_pairs
from wildsplat_sdk.camera_files.common import CameraFile, located
from wildsplat_sdk.camera_files.lens import fit
from wildsplat_sdk.camera_files.loading import read_camera_file
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing
from wildsplat_sdk.photos import Photo, load_photo, load_photos

_cameras = lru_cache(256)(read_camera_file)


class _Files:
    def __init__(self, source: Source, long_side: int, cache: Path) -> None:
        self.source, self.long_side, self.cache = source, long_side, cache
        found = glob.glob(str(source.path))  # noqa: PTH207  Path.glob takes no absolute pattern.
        self.paths = sorted(p for p in map(Path, found) if p.is_dir() != (source.kind == "video"))
        if not self.paths:
            what = "video" if source.kind == "video" else "folder"
            raise WildSplatError(f"No {what} matches {source.path}. Correct that source's `path`.")

    def _scene(self, random: np.random.Generator) -> Path:
        return self.paths[random.integers(len(self.paths))]

    def _view(self, scene: Path, file: CameraFile, name: str, random: np.random.Generator) -> View:
        folder = scene / self.source.images[random.integers(len(self.source.images))]
        # COLMAP's names start inside the image folder, and transforms.json's above it.
        path = folder / (name if self.source.kind == "colmap" else PureWindowsPath(name).name)
        with located(path):
            loaded = load_photo(path, long_side=2 * self.long_side)
            photo, camera = fit(loaded, file.cameras[name], upright=file.upright)
        pixels = self._reduced(photo)
        return View(pixels, camera.resized(*pixels.shape[1::-1]).intrinsics, camera.world_to_camera)

    def _reduced(self, photo: Photo) -> np.ndarray:
        """To the short side of a 4:3 photo, so that no crop shrinks it enough to alias."""
        scale = min(1, 0.75 * self.long_side / min(photo.pixels.shape[:2]))
        size = [round(side * scale) for side in photo.pixels.shape[1::-1]]
        return cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)


class ColmapScenes(_Files):
    """Photo collections, sampled by the points that they share."""

    def sample(self, count: int, random: np.random.Generator) -> list[View]:
        scene = self._scene(random)
        file = _cameras(scene / self.source.cameras)
        valid, distances = self._graph(scene, file)
        chosen = geometry_guided(
            valid, count, self.source.neighbours, self.source.branching, random
        )
        names = list(file.cameras)
        return [
            self._view(scene, file, names[index], random)._replace(distance=distances[index])
            for index in (chosen if len(chosen) == count else [])
        ]

    def _graph(self, scene: Path, file: CameraFile) -> tuple[np.ndarray, np.ndarray]:
        """Cached, since a large model's points take far longer to read than a step takes."""
        if file.points is None or not file.points.is_file():
            raise WildSplatError(
                f"{scene} has no COLMAP points3D file. Add it, or for frames in order use "
                'kind = "transforms".'
            )
        limits, stat = (self.source.overlap, self.source.depth_ratio), file.points.stat()
        key = repr((str(file.points.resolve()), stat.st_size, stat.st_mtime_ns, limits))
        path = self.cache / "colmap" / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"
        if not path.exists():
            poses = np.array([camera.world_to_camera for camera in file.cameras.values()])
            points = read_tracks(file.points, [file.ids[name] for name in file.cameras])
            shares, distances = overlaps(*points, poses)
            with replacing(path) as scratch:
                valid = np.packbits(valid_pairs(shares, distances, *limits), axis=1)
                np.savez(scratch, valid=valid, distances=distances)
        with np.load(path) as graph:
            valid = np.unpackbits(graph["valid"], axis=1, count=len(file.cameras))
            return valid.view(bool), graph["distances"]


class FrameScenes(_Files):
    """A video's frames with their cameras, sampled by interval in the order of their names."""

    def sample(self, count: int, random: np.random.Generator) -> list[View]:
        scene = self._scene(random)
        file = _cameras(scene / self.source.cameras)
        names = sorted(file.cameras, key=lambda name: (len(name), name))
        chosen = by_interval(len(names), count, self.source.interval, random)
        return [self._view(scene, file, names[index], random) for index in chosen]


class VideoScenes(_Files):
    """Video files, sampled by interval among their keyframes. They have no cameras."""

    def sample(self, count: int, random: np.random.Generator) -> list[View]:
        frames = _keyframes(self._scene(random), 2 * self.long_side)
        views = []
        for index in by_interval(len(frames), count, self.source.interval, random):
            pixels = self._reduced(frames[index])
            height, width = pixels.shape[:2]
            lens = np.array(
                [[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]]
            )  # to crop by
            views.append(View(pixels, lens, np.full((4, 4), np.nan)))
        return views


@lru_cache(8)
def _keyframes(path: Path, long_side: int) -> list[Photo]:
    return [frame for frame in load_photos(path, long_side=long_side) if isinstance(frame, Photo)]
