"""Drawing Gaussians with the C++ rasteriser."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import wildsplat_sdk._core as _core
from wildsplat_sdk.arguments import check_choice, whole_number
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.matrices import numbers

DEPTH_MODES = ["median", "mean", "solid"]  # in the order of C++'s DepthMode


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: np.ndarray  # float32 [H, W, 3], 0..1
    depth: np.ndarray  # float32 [H, W], z as `render` defines it; NaN where alpha is 0
    alpha: np.ndarray  # float32 [H, W], 0..1


@dataclass(frozen=True, eq=False)
class Gradients:
    """A loss's derivatives with respect to the arrays of the same names."""

    means: np.ndarray
    quats: np.ndarray
    scales: np.ndarray
    opacities: np.ndarray
    sh: np.ndarray
    intrinsics: np.ndarray  # float64 [3, 3]
    world_to_camera: np.ndarray  # float64 [4, 4]; the rotation is treated as nine free numbers


def instruction_sets() -> list[str]:
    """The kernels that this processor can run, fastest first."""
    return _core.instruction_sets()


def render(
    gaussians: Gaussians,
    camera: Camera,
    *,
    threads: int = 0,
    background: Sequence[float] = (0.0, 0.0, 0.0),
    instruction_set: str = "",
    depth: str = "median",
) -> Frame:
    """Draw what a standard 3DGS viewer draws, on `threads` threads (0: every core).

    Gaussians with a non-finite value or a zero quaternion are left out. `instruction_set` is one
    of `instruction_sets()`, or empty for the fastest. `depth` changes only the frame's depth:

    - "median": the z of the centre of the Gaussian at which alpha reaches a half, or last grows.
    - "mean": the weighted mean of the centres' z, which a little sky showing through pulls far off.
    - "solid": the z at which half of the light is stopped, with each Gaussian a stochastic solid.
      It follows the slant of each Gaussian, and takes longer.
    """
    if not isinstance(camera, Camera):
        raise WildSplatError(f"Rendering needs a Camera, not {type(camera).__name__}.")
    colour, threads = numbers("The background", background, (3,)), whole_number("threads", threads)
    mode = _depth_mode(depth)
    return Frame(*_core.render(gaussians, camera, threads, colour, instruction_set, mode))


def render_backward(
    gaussians: Gaussians,
    camera: Camera,
    frame: Frame,
    *,
    d_rgb: np.ndarray | None = None,
    d_depth: np.ndarray | None = None,
    d_alpha: np.ndarray | None = None,
    threads: int = 0,
    instruction_set: str = "",
    depth: str = "median",
) -> Gradients:
    """Carry a loss's derivatives with respect to `frame` back to what `render` drew it from.

    `d_depth` needs a `depth` of "mean" or "solid", the same here as in `render`.
    """
    upstream = [np.empty(0) if plane is None else plane for plane in (d_rgb, d_depth, d_alpha)]
    d_gaussians, (fx, fy, cx, cy), rotation, translation = _core.render_backward(
        gaussians,
        camera,
        [frame.rgb, frame.depth, frame.alpha],
        upstream,
        threads,
        instruction_set,
        _depth_mode(depth),
    )
    d_pose = np.zeros((4, 4))
    d_pose[:3, :3], d_pose[:3, 3] = np.reshape(rotation, (3, 3)), translation
    d_intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 0]])
    return Gradients(**d_gaussians, intrinsics=d_intrinsics, world_to_camera=d_pose)


def _depth_mode(depth: str) -> int:
    check_choice("depth", depth, DEPTH_MODES)
    return DEPTH_MODES.index(depth)
