from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from wildsplat_sdk import splat_files
from wildsplat_sdk.archive import open_archive
from wildsplat_sdk.arguments import as_path, check_choice
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.colmap_model import save_colmap_model
from wildsplat_sdk.cuda import CudaRenderer
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.memory import Memory, View
from wildsplat_sdk.point_cloud import PointCloud, fuse
from wildsplat_sdk.pose_report import PoseReport
from wildsplat_sdk.rendering import DEPTH_MODES, Frame, render
from wildsplat_sdk.scene_file import read_pose_report, read_scene, save_scene_file
from wildsplat_sdk.similarity import Similarity
from wildsplat_sdk.surfaces import MIN_CONFIDENCE, DepthMap, measured_depth, surfaces_of

SUFFIXES = (*splat_files.SUFFIXES, ".wildsplat")


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """Gaussians, and the cameras of the photos that they came from. A scene never changes."""

    gaussians: Gaussians
    # One for each input, in the caller's order and pixels; None where a photo was left out.
    cameras: list[Camera | None] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    _memory: Memory | None = None
    timings: dict[str, float] = field(default_factory=dict)  # seconds by stage
    pose_report: PoseReport | None = None  # if cameras were supplied

    def __post_init__(self) -> None:
        if not isinstance(self.gaussians, Gaussians):
            raise WildSplatError("A Scene is made of Gaussians. To open a file, use Scene.load.")
        if self._memory and self._memory.content["base_sh"].shape != self.gaussians.sh.shape:
            raise WildSplatError(
                "These Gaussians do not match the scene's restyling data. "
                "Use Scene(gaussians, cameras) for a scene that is only drawn or saved as .ply."
            )

    def __len__(self) -> int:
        return len(self.gaussians)

    def __repr__(self) -> str:
        return f"<Scene of {len(self):,} Gaussians, {sum(v.used for v in self.views)} views>"

    @property
    def origin(self) -> np.ndarray:
        """The float64 point that the means are measured from: zero, unless the world is vast."""
        return self.gaussians.origin

    @property
    def restylable(self) -> bool:
        """Whether `restyle` and `locate` work on it. A .ply keeps only the Gaussians."""
        return self._memory is not None

    def render(
        self,
        camera: Camera,
        *,
        background: Sequence[float] = (0.0, 0.0, 0.0),
        depth: str = "median",
        threads: int = 0,
    ) -> Frame:
        """Draw the scene on the CPU. `threads` of 0 uses every core.

        `depth` is "median", "mean" or "solid": see `rendering.render`.
        """
        return render(self.gaussians, camera, background=background, depth=depth, threads=threads)

    def depth(
        self, camera: Camera, *, min_confidence: float = MIN_CONFIDENCE, mode: str = "median"
    ) -> DepthMap:
        """The z-depth from any camera, with NaN for the sky and for what no photo measured.

        `mode` is `render`'s `depth`.
        """
        check_choice("mode", mode, DEPTH_MODES)
        surfaces = surfaces_of(self.views, self.cameras, min_confidence)
        return measured_depth(self.render(camera, depth=mode).depth, camera, surfaces)

    def point_cloud(self, *, min_confidence: float = MIN_CONFIDENCE) -> PointCloud:
        """The surfaces that the photos measured, without the sky, in the scene's present look."""
        return fuse(surfaces_of(self.views, self.cameras, min_confidence), self.gaussians)

    def save_colmap(self, folder: PathLike, *, min_confidence: float = MIN_CONFIDENCE) -> None:
        """Write the cameras and a sample of the point cloud as a binary COLMAP model."""
        surfaces = surfaces_of(self.views, self.cameras, min_confidence)
        save_colmap_model(folder, surfaces, fuse(surfaces, self.gaussians))

    def cuda_renderer(self, device: int = 0) -> CudaRenderer:
        """Upload the scene to a GPU. Keep the result, and restyle it through `set_colors`."""
        return CudaRenderer(self.gaussians, device=device)

    def transformed(
        self,
        matrix: ArrayLike | None = None,
        *,
        rotation: ArrayLike | None = None,
        translation: ArrayLike | None = None,
        scale: float | None = None,
    ) -> "Scene":
        """The scene, cameras and all, with each point x at scale * rotation @ x + translation.

        `matrix` gives the three at once, as [4, 4] or [3, 4].
        """
        move = Similarity.of(matrix, rotation, translation, scale)
        return Scene(
            move.gaussians(self.gaussians),
            [camera and move.camera(camera) for camera in self.cameras],
            [move.view(view) for view in self.views],
            self._memory and move.memory(self._memory),
            self.timings,
            self.pose_report and move.pose_report(self.pose_report),
        )

    def save(self, path: PathLike, *, max_sh_degree: int = 3) -> None:
        """Write a .ply, .spz or .splat for viewers, or a .wildsplat that stays restylable.

        Most viewers stop at SH degree 3, so 4 must be asked for. A .wildsplat keeps every degree.
        """
        if _suffix(path) in splat_files.SUFFIXES:
            splat_files.save_splats(self.gaussians, path, max_sh_degree)
        else:
            memory = memory_of(self, "be saved as .wildsplat")
            save_scene_file(
                path, self.gaussians, self.cameras, self.views, memory, self.pose_report
            )

    @staticmethod
    def load(path: PathLike) -> "Scene":
        if _suffix(path) in splat_files.SUFFIXES:
            return Scene(splat_files.load_splats(path))
        with open_archive(path, "scene") as (header, arrays):
            return Scene(*read_scene(header, arrays), pose_report=read_pose_report(header))


def memory_of(scene: Scene, purpose: str) -> Memory:
    if not isinstance(scene, Scene):
        raise WildSplatError(f"Expected a Scene, not {type(scene).__name__}.")
    if scene._memory is None:
        raise WildSplatError(
            f"This scene holds only Gaussians, as a .ply does, so it cannot {purpose}. "
            "Use the scene that `reconstruct` returned, or one saved as .wildsplat."
        )
    return scene._memory


def _suffix(path: PathLike) -> str:
    if (suffix := as_path(path).suffix.lower()) not in SUFFIXES:
        raise WildSplatError(f"{path} is not named like a scene. Use {' or '.join(SUFFIXES)}.")
    return suffix
