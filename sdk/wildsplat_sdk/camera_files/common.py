"""What the readers of camera files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError


@dataclass(frozen=True)
class CameraFile:
    cameras: dict[str, Camera] = field(default_factory=dict)
    # COLMAP and the NeRF tools see a photo's pixels as stored, whatever its EXIF orientation.
    upright: bool = False
    # Of a COLMAP model: where its points would be, and each name's IMAGE_ID in their tracks.
    points: Path | None = None
    ids: dict[str, int] = field(default_factory=dict)

    def add(self, name: str, camera: Camera) -> None:
        if name in self.cameras:
            raise WildSplatError(f"{name} is listed twice. Keep one of its cameras.")
        self.cameras[name] = camera


@contextmanager
def located(where: object) -> Iterator[None]:
    """Says where in the input an error arose."""
    try:
        yield
    except WildSplatError as error:
        raise WildSplatError(f"{where}: {error}") from error
