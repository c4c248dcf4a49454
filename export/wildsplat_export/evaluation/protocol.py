"""The paper's protocol: restyle to the left half of a photo, and score its right half."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wildsplat_export.evaluation import poses
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.evaluation.lpips import SMALLEST_SIDE, Lpips
from wildsplat_export.evaluation.report import Report, Score, averaged
from wildsplat_export.evaluation.scenes import KnownPhoto, KnownScene, TrueDepth, open_scene
from wildsplat_sdk import Camera, Reconstructor, Scene, WildSplatError
from wildsplat_sdk.arguments import as_path, check_choice, whole_number
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.progress import Progress, or_silent
from wildsplat_sdk.refine import polish_camera

_SIZES = range(4 * SMALLEST_SIDE, 2049)
_DEPTH_TOLERANCE = 0.05


def evaluate(
    reconstructor: Reconstructor,
    scenes: PathLike | Sequence[PathLike],
    *,
    views: Sequence[int] = (4, 8, 12),
    cameras: str = "locate",
    quality: str = "balanced",
    size: int = 448,
    lpips: bool = True,
    pictures: PathLike | None = None,
    progress: Progress | None = None,
) -> Report:
    """Score each scene, a folder or "generated:SEED", at each count of `views` that it has.

    A held-out photo's camera is found by `Reconstructor.locate`; or with `cameras="align"` is
    carried over from the truth, then its pose is fitted; or with "given" is the true one, as
    are the inputs'. Whatever the model refuses scores as a grey picture.
    """
    check_choice("cameras", cameras, ["locate", "align", "given"])
    check_choice("quality", quality, ["fast", "balanced", "best"])
    if not views or min(whole_number("views", count) for count in views) < 2:
        raise WildSplatError(f"views must list counts of 2 or more, not {views}.")
    if size not in _SIZES:
        raise WildSplatError(f"size must be from {_SIZES[0]} to {_SIZES[-1]} pixels, not {size}.")
    sources = scenes if isinstance(scenes, Sequence) and not isinstance(scenes, str) else [scenes]
    known = [open_scene(source, max(views), size) for source in sources]
    runs = [(scene, count) for count in views for scene in known if count <= len(scene.context)]
    if unscored := [scene.name for scene in known if len(scene.context) < min(views)]:
        raise WildSplatError(f"{unscored[0]} has under {min(views)} inputs. Ask for fewer views.")
    measures: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"psnr": psnr, "ssim": ssim}
    if lpips:
        measures["lpips"] = Lpips()
    folder = None if pictures is None else as_path(pictures)
    protocol = _Protocol(reconstructor, cameras, quality, size, measures, folder)
    return Report([_Run(protocol, *run).score(or_silent(progress)) for run in runs])


def held_out_figures(
    reconstructor: Reconstructor,
    scene: Scene,
    known: KnownScene,
    measures: dict[str, Callable[[Tensor, Tensor], Tensor]],
    pictures: Path | None = None,
) -> dict[str, float]:
    """What `evaluate` gives with `cameras="given"`, for a scene that is already made."""
    run = _Run(
        _Protocol(reconstructor, "given", "balanced", 448, measures, pictures),
        known,
        len(scene.views),
    )
    run.scene = scene
    run.placed = {photo: photo.camera for photo in run.context}
    return averaged(map(run._held_out, known.targets))


@dataclass(frozen=True)
class _Protocol:
    reconstructor: Reconstructor
    cameras: str
    quality: str
    size: int
    measures: dict[str, Callable[[Tensor, Tensor], Tensor]]
    pictures: Path | None


class _Run:
    """One scene, from one number of views."""

    def __init__(self, protocol: _Protocol, known: KnownScene, views: int) -> None:
        self.protocol, self.known, self.context = protocol, known, known.context[:views]
        self.failures: list[str] = []
        self.scene: Scene | None = None
        self.placed: dict[KnownPhoto, Camera] = {}

    def score(self, progress: Progress) -> Score:
        step = f"{self.known.name}, {len(self.context)} views"
        progress(step, 0)
        self._reconstruct()
        photos, rows = self.known.targets + self.context, []
        for done, photo in enumerate(photos, 1):
            rows.append(self._input(photo) if photo in self.context else self._held_out(photo))
            progress(step, done / len(photos))
        figures = averaged(rows) | ({} if self.protocol.cameras == "given" else self._poses())
        return Score(self.known.name, len(self.context), figures, self.failures)

    def _reconstruct(self) -> None:
        given = self.protocol.cameras == "given"
        try:
            self.scene = self.protocol.reconstructor.reconstruct(
                [photo.photo for photo in self.context],
                cameras=[photo.camera for photo in self.context] if given else None,
                quality=self.protocol.quality,
            )
        except WildSplatError as error:
            self.failures.append(str(error))
            return
        for photo, camera, view in zip(
            self.context, self.scene.cameras, self.scene.views, strict=True
        ):
            if camera is None:
                self.failures.append(f"{photo.name}: {view.reason}")
            else:
                self.placed[photo] = camera

    def _input(self, photo: KnownPhoto) -> dict[str, float]:
        figures = self._compare(photo, self.placed.get(photo), "input")
        return {f"input_{name}": value for name, value in figures.items()}

    def _held_out(self, photo: KnownPhoto) -> dict[str, float]:
        camera = None
        if self.scene is not None:
            try:
                camera = self._find_camera(self.scene, photo)
            except WildSplatError as error:
                self.failures.append(f"{photo.name}: {error}")
        figures = self._compare(photo, camera, "held-out")
        return figures | (self._depth(photo, photo.depth, camera) if photo.depth else {})

    def _find_camera(self, scene: Scene, photo: KnownPhoto) -> Camera:
        if self.protocol.cameras == "given":
            return photo.camera
        if self.protocol.cameras == "locate":
            return self.protocol.reconstructor.locate(scene, photo.photo)
        position = photo.camera.position
        near = min(self.placed, key=lambda p: float(np.linalg.norm(p.camera.position - position)))
        rough = self._carried(photo.camera, near.camera, self.placed[near])
        return polish_camera(scene.gaussians, load_photo(photo.photo).pixels, rough)

    def _compare(self, photo: KnownPhoto, camera: Camera | None, role: str) -> dict[str, float]:
        pixels = _resized(photo, self.protocol.size)
        height, width = pixels.shape[:2]
        truth = pixels / np.float32(255)
        plain = styled = np.full_like(truth, 0.5)
        if self.scene is not None and camera is not None:
            camera = camera.resized(width, height)
            restyled = self.protocol.reconstructor.restyle(self.scene, pixels[:, : width // 2])
            plain, styled = (scene.render(camera).rgb for scene in (self.scene, restyled))
        if self.protocol.pictures:
            name = f"{self.known.name}-{len(self.context)}-{role}-{Path(photo.name).stem}.png"
            strip = np.hstack([truth, plain, styled, np.abs(styled - truth)])
            with replacing(self.protocol.pictures / name) as scratch:
                Image.fromarray((strip * 255).round().astype(np.uint8)).save(scratch)
        halves = [
            torch.from_numpy(image[None, :, width // 2 :]).permute(0, 3, 1, 2)
            for image in (styled, truth)
        ]
        return {name: measure(*halves).item() for name, measure in self.protocol.measures.items()}

    def _depth(self, photo: KnownPhoto, truth: TrueDepth, found: Camera | None) -> dict[str, float]:
        """Relative errors, capped at 1, which a pixel with nothing drawn also gets."""
        known = np.isfinite(truth.z)
        if not known.any():
            return {}
        depth = np.full_like(truth.z, np.nan)
        if self.scene is not None and found is not None:
            sensor = self._carried(truth.camera, photo.camera, found)
            depth = self.scene.render(sensor).depth / self._scale()
        errors = np.fmin(np.abs(depth[known] / truth.z[known] - 1), 1)
        return {
            "depth_error": float(errors.mean()),
            "depth_within_5": float((errors < _DEPTH_TOLERANCE).mean()),
        }

    def _poses(self) -> dict[str, float]:
        """Pairs with a photo that was left out count as wholly wrong. ATE is over the rest."""
        views, placed = len(self.context), len(self.placed)
        errors = np.full(views * (views - 1) // 2, poses.WORST_ANGLE)
        if placed >= 2:
            measured = np.maximum(*poses.pair_errors(*self._matrices()))
            errors[: len(measured)] = measured
        ate = {"ate": poses.trajectory_error(*self._matrices())} if placed > 2 else {}
        return poses.areas_under_curve(errors) | ate

    def _matrices(self) -> tuple[np.ndarray, np.ndarray]:
        found = np.array([camera.world_to_camera for camera in self.placed.values()])
        return found, np.array([photo.camera.world_to_camera for photo in self.placed])

    def _scale(self) -> float:
        return poses.scale_between(*self._matrices()) or 1

    def _carried(self, camera: Camera, true: Camera, found: Camera) -> Camera:
        """A true camera in the scene's frame, by way of a neighbour known in both."""
        step = camera.world_to_camera @ true.camera_to_world
        step[:3, 3] *= self._scale()
        intrinsics = camera.intrinsics.copy()
        zoom = found.resized(true.width, true.height).intrinsics[0, 0] / true.intrinsics[0, 0]
        intrinsics[:2, :2] *= zoom
        return replace(camera, intrinsics=intrinsics, world_to_camera=step @ found.world_to_camera)


def _resized(photo: KnownPhoto, long_side: int) -> np.ndarray:
    sides = photo.camera.width, photo.camera.height
    width, height = (round(side * long_side / max(sides)) for side in sides)
    if min(width // 2, height) < SMALLEST_SIDE:
        raise WildSplatError(f"Half of {photo.name} is too narrow to score. Choose a larger size.")
    image = Image.fromarray(load_photo(photo.photo, long_side=max(sides)).pixels)
    return np.array(image.resize((width, height), Image.Resampling.LANCZOS))
