import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.adaptation import Adaptation
from wildsplat_sdk.arguments import check_choice, whole_number
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.camera_files import CameraSource
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.ladder import Ladder, Refitters
from wildsplat_sdk.look import Look, LookPart
from wildsplat_sdk.masks import Masks, apply_masks
from wildsplat_sdk.memory import View
from wildsplat_sdk.models import Model, open_model
from wildsplat_sdk.photos import PhotoSource, load_photo, load_photos
from wildsplat_sdk.placing import focal_prior, leave_to_network, place_by_cameras, place_by_solver
from wildsplat_sdk.progress import Progress, or_silent
from wildsplat_sdk.refine import polish_camera
from wildsplat_sdk.scene import Scene, memory_of
from wildsplat_sdk.subset import well_spread
from wildsplat_sdk.wrapping import wrap_scene


class Reconstructor:
    """Makes scenes from photos, and restyles them. Threads may share one."""

    def __init__(
        self,
        model: PathLike | Model = "compact",
        *,
        device: str = "cpu",
        backend: str = "onnxruntime",
        precision: str | None = None,
        weights: PathLike | None = None,
        threads: int = 0,
        progress: Progress | None = None,
    ) -> None:
        """`model` is a name or a model folder. `threads` of 0 uses every core.

        The first use of a named model downloads or exports it, and reports that to `progress`.
        `weights` is its checkpoint on disk, in place of the hub's.
        """
        self._threads = _core.resolve_threads(whole_number("threads", threads))
        self.model = open_model(
            model,
            device=device,
            backend=backend,
            precision=precision,
            weights=weights,
            threads=self._threads,
            progress=or_silent(progress),
        )
        self._core = _core.Reconstructor(self.model, self._threads)
        self._refitters = Refitters(self.model, model, weights)

    def reconstruct(
        self,
        photos: PathLike | Iterable[PhotoSource],
        *,
        reference: Look | PhotoSource | None = None,
        cameras: CameraSource | None = None,
        masks: Masks | None = None,
        adapt: str | Adaptation = "auto",
        quality: str = "balanced",
        max_gaussians: int | None = None,
        progress: Progress | None = None,
    ) -> Scene:
        """A scene from a folder, a video, or a list of paths, bytes or arrays.

        It has the look of `reference`, or else of its most typical photo. With `cameras` it is in
        their frame and units; without, it is upright and centred. Where `masks` are zero, the
        photos are ignored. `adapt` says when a one-pass model is fitted to `cameras`: "auto",
        "always" or "never".
        """
        check_choice("quality", quality, list(_core.Quality.__members__))
        options = _core.ReconstructOptions(
            _core.Quality.__members__[quality],
            None if max_gaussians is None else whole_number("max_gaussians", max_gaussians),
        )
        options.check_cameras = cameras is not None
        progress = or_silent(progress)
        ladder = Ladder(self._refitters, adapt, cameras is not None, progress)
        options.set_refit(ladder.refit)
        cameras = list(cameras) if isinstance(cameras, Iterator) else cameras
        timings: dict[str, float] = {}
        with _timed(timings, "decode"):
            loaded = load_photos(
                photos,
                threads=self._threads,
                progress=progress,
                most=_core.MAX_PHOTOS,
                choose=partial(well_spread, cameras),
            )
            if masks is not None:
                loaded = apply_masks(loaded, masks)
        # Before the long work, so that an unreadable reference costs nothing.
        look = None
        if reference is not None:
            with _timed(timings, "look"):
                look = self.look(reference)
        fast = quality == "fast"
        with _timed(timings, "cameras"):
            if cameras is not None:
                placement = place_by_cameras(loaded, cameras, fast, self._threads, progress)
            elif self.model.one_pass:
                placement = leave_to_network(loaded)
            else:
                placement = place_by_solver(loaded, fast, self._threads, progress)
        pixels = [photo.with_alpha for photo in placement.usable.values()]
        start = time.perf_counter()
        built = self._core.reconstruct(pixels, list(placement.cameras.values()), options, progress)
        scene = wrap_scene(built, placement, timings, self._threads)
        scene = replace(scene, pose_report=ladder.report(scene.pose_report, [*placement.usable]))
        scene.timings["wrap"] = time.perf_counter() - start - sum(dict(built.timings).values())
        return scene if look is None else self.restyle(scene, look)

    def look(self, reference: Look | PhotoSource) -> Look:
        """The light of a photo, of this place or any other, to keep and reuse."""
        if isinstance(reference, Look):
            return reference
        parts = self._core.look(load_photo(reference).with_alpha)
        return Look(tuple(LookPart(*part) for part in parts))

    def restyle(self, scene: Scene, reference: Look | PhotoSource, *, strength: float = 1) -> Scene:
        """A new scene that differs only in colour.

        `strength` runs from the look of the scene's most typical photo, at 0, to the reference's.
        """
        content = memory_of(scene, "be restyled").content
        if not isinstance(strength, Real):
            raise WildSplatError(f"strength must be a number from 0 to 1, not {strength!r}.")
        timings = dict(scene.timings)
        with _timed(timings, "restyle"):
            sh = self._core.restyle(content, self.look(reference).parts, strength)
        return replace(scene, gaussians=replace(scene.gaussians, sh=sh), timings=timings)

    def locate(self, scene: Scene, photo: PhotoSource) -> Camera:
        """Where a further photo of the place was taken, in the scene's frame and its own pixels."""
        from wildsplat_sdk.solver import locate_camera

        memory = memory_of(scene, "locate a photo")
        loaded = load_photo(photo)
        camera = locate_camera(
            loaded.pixels,
            memory.landmarks,
            memory.landmark_cameras,
            [_confirmed_depth(scene.views[index]) for index in memory.landmark_views],
            focal_prior=focal_prior(loaded),
            threads=self._threads,
        )
        camera = polish_camera(
            scene.gaussians, loaded.pixels, camera, focal=True, threads=self._threads
        )
        return camera.resized(loaded.width, loaded.height)


def _confirmed_depth(view: View) -> np.ndarray:
    if view.depth is None or view.confidence is None:
        return np.full((1, 1), np.nan, np.float32)
    return np.where(view.confidence > 0, view.depth, np.nan)


@contextmanager
def _timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
