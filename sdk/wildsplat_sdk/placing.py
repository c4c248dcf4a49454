"""Giving each decoded photo a camera: the caller's, the solver's, or none until the network's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files import CameraSource, match_cameras
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.photos import Photo, Skipped
from wildsplat_sdk.progress import Progress

if TYPE_CHECKING:
    from wildsplat_sdk.solver import Landmarks

MIN_SIDE = 32
MAX_ASPECT = 8
_REASONS_SHOWN = 3
_UNPLACED = "no pose was given for it, and matching could not tie it to the photos that have one"


@dataclass(frozen=True)
class Placement:
    photos: list[Photo | Skipped]  # one for each input
    # By input, in its original pixels, for those not skipped. Empty if the network finds them.
    cameras: dict[int, Camera] = field(default_factory=dict)
    landmarks: "Landmarks | None" = None  # of the photos with cameras, if the solver found them

    @property
    def usable(self) -> dict[int, Photo]:
        return {index: photo for index, photo in enumerate(self.photos) if isinstance(photo, Photo)}


def place_by_cameras(
    photos: Sequence[Photo | Skipped],
    supplied: CameraSource,
    fast: bool,
    threads: int,
    progress: Progress,
) -> Placement:
    """The solver finds whatever the caller left open."""
    entries, known = match_cameras(supplied, [_screened(photo) for photo in photos])
    usable = _usable(entries)
    posed = {index: camera for index in usable if isinstance(camera := known[index], Camera)}
    if len(posed) == len(usable):
        return Placement(entries, posed)

    from wildsplat_sdk.solver import complete_cameras

    try:
        found = complete_cameras(
            [photo.pixels for photo in usable.values()],
            [known[index] for index in usable],
            focal_priors=[focal_prior(photo) for photo in usable.values()],
            fast=fast,
            threads=threads,
            progress=progress,
        )
    except WildSplatError:
        if len(posed) < 2:
            raise
        found = [posed.get(index, _UNPLACED) for index in usable]
    return _placement(entries, found)


def leave_to_network(photos: Sequence[Photo | Skipped]) -> Placement:
    entries = [_screened(photo) for photo in photos]
    _usable(entries, fewest=1)
    return Placement(entries)


def place_by_solver(
    photos: Sequence[Photo | Skipped], fast: bool, threads: int, progress: Progress
) -> Placement:
    from wildsplat_sdk.solver import solve_cameras

    entries = [_screened(photo) for photo in photos]
    usable = _usable(entries)
    solution = solve_cameras(
        [photo.pixels for photo in usable.values()],
        focal_priors=[focal_prior(photo) for photo in usable.values()],
        fast=fast,
        threads=threads,
        progress=progress,
    )
    pairs = zip(solution.cameras, solution.reasons, strict=True)
    found = [camera or str(reason) for camera, reason in pairs]
    return replace(_placement(entries, found), landmarks=solution.landmarks)


def _placement(photos: Sequence[Photo | Skipped], found: Sequence[Camera | str]) -> Placement:
    """`found` has each usable photo's camera, or why it has none."""
    entries, placed = list(photos), {}
    for (index, photo), camera in zip(_usable(photos).items(), found, strict=True):
        if isinstance(camera, str):
            entries[index] = Skipped(photo.name, camera)
        else:
            placed[index] = camera.resized(photo.width, photo.height)
    return Placement(entries, placed)


def focal_prior(photo: Photo) -> float | None:
    """EXIF's focal length, in the reduced pixels."""
    return photo.focal_px and photo.focal_px * photo.pixels.shape[1] / photo.width


def _screened(photo: Photo | Skipped) -> Photo | Skipped:
    if isinstance(photo, Photo):
        short, long = sorted((photo.width, photo.height))
        if short < MIN_SIDE or long > MAX_ASPECT * short:
            return Skipped(
                photo.name,
                f"it is {photo.width}x{photo.height}, and a photo needs at least {MIN_SIDE} "
                f"pixels a side and proportions within {MAX_ASPECT} to 1",
            )
    return photo


def _usable(photos: Sequence[Photo | Skipped], fewest: int = 2) -> dict[int, Photo]:
    usable = Placement(list(photos)).usable
    if len(usable) < fewest:
        skipped = [f" {p.name}: {p.reason}." for p in photos if isinstance(p, Skipped)]
        raise WildSplatError(
            f"A scene needs at least {fewest} usable {'photos' if fewest > 1 else 'photo'}, and "
            f"{len(usable)} of the {len(photos)} given can be used."
            f"{''.join(skipped[:_REASONS_SHOWN])}"
        )
    return usable
