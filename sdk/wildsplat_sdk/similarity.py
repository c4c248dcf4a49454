"""Turning, scaling and moving a world, with everything in it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

import wildsplat_sdk._core as _core
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gaussians import Gaussians, bulk_of
from wildsplat_sdk.matrices import numbers, quaternion_of, rigid, tidy
from wildsplat_sdk.memory import Memory, View
from wildsplat_sdk.pose_report import PoseReport

_FAR_FROM_ORIGIN = 1000  # scene sizes, beyond which float32 would misplace a Gaussian visibly


@dataclass(frozen=True, eq=False)
class Similarity:
    """Takes the point x to scale * rotation @ x + translation."""

    rotation: np.ndarray
    translation: np.ndarray
    scale: float = 1

    @staticmethod
    def of(
        matrix: ArrayLike | None,
        rotation: ArrayLike | None,
        translation: ArrayLike | None,
        scale: float | None,
    ) -> "Similarity":
        """From a matrix or from its parts, checked."""
        if matrix is None:
            name, pose = "rotation", np.eye(4)
            if rotation is not None:
                pose[:3, :3] = numbers(name, rotation, (3, 3))
            if translation is not None:
                pose[:3, 3] = numbers("translation", translation, (3,))
            factor = 1.0 if scale is None else float(numbers("scale", scale, ()))
        elif any(part is not None for part in (rotation, translation, scale)):
            raise WildSplatError("Give either matrix, or rotation, translation and scale.")
        else:
            name, pose = "matrix", numbers("matrix", matrix, (3, 4), (4, 4))
            factor = float(np.linalg.svd(pose[:3, :3], compute_uv=False).mean())
            pose[:3, :3] /= factor or 1
        if not 1e-12 <= factor <= 1e12:
            raise WildSplatError(f"The scale must be from 1e-12 to 1e12, not {factor:g}.")
        return Similarity(tidy(rigid(name, pose))[:3, :3], pose[:3, 3], factor)

    def camera(self, camera: Camera) -> Camera:
        """The camera that sees the new world as `camera` saw the old."""
        facing = camera.world_to_camera[:3, :3] @ self.rotation.T
        shift = self.scale * camera.world_to_camera[:3, 3] - facing @ self.translation
        return replace(camera, world_to_camera=np.column_stack([facing, shift]))

    def view(self, view: View) -> View:
        return view if view.depth is None else replace(view, depth=view.depth * self.scale)

    def pose_report(self, report: PoseReport) -> PoseReport:
        residuals = [r and r._replace(shift=r.shift * self.scale) for r in report.residuals]
        return replace(report, residuals=residuals)

    def memory(self, memory: Memory) -> Memory:
        content = memory.content | {"base_sh": self.harmonics(memory.content["base_sh"])}
        if (rotations := content.get("branch/rotations")) is not None:
            content["branch/rotations"] = (self.rotation @ rotations).astype(np.float32)
        return replace(
            memory,
            content=content,
            landmark_cameras=[self.camera(camera) for camera in memory.landmark_cameras],
            find_landmarks=partial(getattr, memory, "landmarks"),
        )

    def harmonics(self, sh: np.ndarray) -> np.ndarray:
        if sh.shape[1] == 1:
            return sh
        return _core.harmonics_rotation(self.rotation.ravel(), sh.shape[1]) @ sh

    def gaussians(self, gaussians: Gaussians) -> Gaussians:
        linear = self.scale * self.rotation
        centre, size = bulk_of(gaussians)
        shift, origin = linear @ gaussians.origin + self.translation, np.zeros(3)
        middle = linear @ centre + shift
        if np.linalg.norm(middle) > _FAR_FROM_ORIGIN * self.scale * size > 0:
            shift, origin = shift - middle, middle
        w, x, y, z = quaternion_of(self.rotation)
        product = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
        with np.errstate(invalid="ignore"):  # other tools' files hold the odd infinity
            return Gaussians(
                means=gaussians.means @ linear.T + shift,
                quats=gaussians.quats @ product.T,
                scales=gaussians.scales * self.scale,
                opacities=gaussians.opacities,
                sh=self.harmonics(gaussians.sh),
                origin=origin,
            )
