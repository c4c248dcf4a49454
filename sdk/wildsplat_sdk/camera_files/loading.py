"""Finds the camera file that a path means, and reads it."""

from pathlib import Path

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files.colmap import model_suffix, read_model
from wildsplat_sdk.camera_files.common import CameraFile
from wildsplat_sdk.camera_files.transforms import read_transforms
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike

_MODEL_FOLDERS = (".", "0", "sparse", "sparse/0", "colmap/sparse/0")


def load_cameras(path: PathLike) -> dict[str, Camera]:
    """Cameras by image name, from a transforms.json, a COLMAP model or a folder above either."""
    return read_camera_file(as_path(path)).cameras


def read_camera_file(path: Path, photo_size: tuple[int, int] | None = None) -> CameraFile:
    try:
        found = _read(path, photo_size)
    except OSError as error:
        raise WildSplatError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise WildSplatError(f"The model at {path} is not UTF-8 text. Save it so.") from error
    if not found.cameras:
        raise WildSplatError(f"{path} lists no images. Export it with its registered images.")
    return found


def _read(path: Path, photo_size: tuple[int, int] | None) -> CameraFile:
    if not path.is_dir():
        if path.suffix in (".txt", ".bin") and path.stem in ("cameras", "images", "points3D"):
            return read_model(path.parent, path.suffix)
        return read_transforms(path, photo_size)
    if (path / "transforms.json").is_file():
        return read_transforms(path / "transforms.json", photo_size)
    for folder in _MODEL_FOLDERS:
        if suffix := model_suffix(path / folder):
            return read_model(path / folder, suffix)
    raise WildSplatError(
        f"{path} holds neither transforms.json nor a COLMAP model (cameras and images, as .bin "
        "or .txt, here or in sparse/0). Name the file or the model's folder."
    )
