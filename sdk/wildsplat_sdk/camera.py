"""The SDK's camera, and conversions from other conventions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.matrices import numbers, pinhole, pose_matrix, rigid, tidy

MAX_SIDE = 65_535
# Each turns a point in that convention's camera axes into OpenCV's.
FROM_OPENGL = np.diag([1.0, -1, -1, 1])
_FROM_ROS = {
    "optical": np.eye(4),
    "body": np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]),
}
# Added to intrinsics that count from the centre of the first pixel.
_HALF_PIXEL = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Camera:
    """A camera in OpenCV axes (x right, y down, z forward), with pixel centres at +0.5.

    `distortion` and `fisheye` describe the lens of a photo, which is undistorted on the way in.
    Rendering always draws the pinhole image.
    """

    intrinsics: np.ndarray  # float64 [3, 3]
    world_to_camera: np.ndarray  # float64 [4, 4]; [3, 4] is accepted
    width: int
    height: int
    # OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or k1 to k4 for a fisheye. Missing ones are zero.
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(0))
    fisheye: bool = False

    def __post_init__(self) -> None:
        terms = 4 if self.fisheye else 8
        distortion = numbers("distortion", self.distortion).ravel()
        distortion = distortion[: distortion.nonzero()[0].max(initial=-1) + 1]
        if len(distortion) > terms:
            raise WildSplatError(
                f"distortion has {len(distortion)} terms, and this lens model takes {terms}. "
                "Undistort the photo first."
            )
        for name, array in (
            ("intrinsics", pinhole(self.intrinsics)),
            ("world_to_camera", tidy(rigid("world_to_camera", self.world_to_camera))),
            ("distortion", np.concatenate([distortion, np.zeros(terms - len(distortion))])),
        ):
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        for name in ("width", "height"):
            object.__setattr__(self, name, _pixels(name, getattr(self, name)))

    @property
    def position(self) -> np.ndarray:
        """The camera's centre in the world."""
        return self.camera_to_world[:3, 3]

    @property
    def camera_to_world(self) -> np.ndarray:
        """[4, 4]. Its first three columns are the camera's right, down and forward."""
        return np.linalg.inv(self.world_to_camera)

    @property
    def distorted(self) -> bool:
        """Whether the lens differs from a pinhole."""
        return self.fisheye or bool(self.distortion.any())

    def resized(self, width: int, height: int) -> "Camera":
        """The same view for an image of another size."""
        width, height = _pixels("width", width), _pixels("height", height)
        scale = np.diag([width / self.width, height / self.height, 1])
        return replace(self, intrinsics=scale @ self.intrinsics, width=width, height=height)

    @classmethod
    def looking_at(
        cls,
        target: ArrayLike,
        *,
        position: ArrayLike,
        focal: float,
        width: int,
        height: int,
        down: ArrayLike = (0, 1, 0),
    ) -> "Camera":
        """A camera with `target` in the middle of its image, and `focal` in pixels."""
        width, height = _pixels("width", width), _pixels("height", height)
        position = numbers("position", position, (3,))
        forward = numbers("target", target, (3,)) - position
        right = np.cross(numbers("down", down, (3,)), forward)
        if not right.any():
            raise WildSplatError("target lies at position or along down from it. Move one of them.")
        rotation = np.stack([right, np.cross(forward, right), forward])
        rotation /= np.linalg.norm(rotation, axis=1, keepdims=True)
        return cls(
            intrinsics=np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]),
            world_to_camera=np.column_stack([rotation, -rotation @ position]),
            width=width,
            height=height,
        )

    @classmethod
    def from_opengl(
        cls,
        *,
        camera_to_world: ArrayLike,
        width: int,
        height: int,
        intrinsics: ArrayLike | None = None,
        projection: ArrayLike | None = None,
    ) -> "Camera":
        """From a pose with x right, y up and z backward: the inverse of the view matrix.

        Give either `intrinsics` or a [4, 4] perspective `projection`. Rows run from the top.
        """
        if projection is not None and intrinsics is None:
            p = numbers("projection", projection, (4, 4))
            if not np.allclose(p[3], (0, 0, -1, 0)):
                raise WildSplatError(
                    "projection is transposed or not a perspective: its last row must be "
                    "[0, 0, -1, 0]. OpenGL stores matrices column by column."
                )
            width, height = _pixels("width", width), _pixels("height", height)
            to_pixels = np.array([[width, 0, width], [0, -height, height], [0, 0, 2]]) / 2
            intrinsics = to_pixels @ (p @ FROM_OPENGL)[[0, 1, 3], :3]
        elif projection is not None or intrinsics is None:
            raise WildSplatError("Give Camera.from_opengl either intrinsics or projection.")
        return cls(
            intrinsics=pinhole(intrinsics),
            world_to_camera=FROM_OPENGL @ np.linalg.inv(rigid("camera_to_world", camera_to_world)),
            width=width,
            height=height,
        )

    @classmethod
    def from_arkit(
        cls, *, transform: ArrayLike, intrinsics: ArrayLike, width: int, height: int
    ) -> "Camera":
        """From an `ARCamera`, for its `capturedImage` as the sensor gave it, in landscape.

        Write both matrices row by row; simd stores them column by column.
        """
        return cls.from_opengl(
            camera_to_world=rigid("transform", transform),
            intrinsics=pinhole(intrinsics) + _HALF_PIXEL,
            width=width,
            height=height,
        )

    @classmethod
    def from_arcore(
        cls,
        *,
        translation: ArrayLike,
        quaternion_xyzw: ArrayLike,
        focal_length: ArrayLike,
        principal_point: ArrayLike,
        width: int,
        height: int,
    ) -> "Camera":
        """From `Camera.getPose()` and `getImageIntrinsics()`, for the unrotated CPU image."""
        fx, fy = numbers("focal_length", focal_length, (2,))
        cx, cy = numbers("principal_point", principal_point, (2,))
        quaternion = np.roll(numbers("quaternion_xyzw", quaternion_xyzw, (4,)), 1)
        return cls.from_opengl(
            camera_to_world=pose_matrix(quaternion, translation),
            intrinsics=[[fx, 0, cx], [0, fy, cy], [0, 0, 1]],
            width=width,
            height=height,
        )

    @classmethod
    def from_ros(
        cls,
        camera_info: Any,
        pose: Any,
        *,
        frame: Literal["optical", "body"] = "optical",
        rectified: bool = False,
    ) -> "Camera":
        """From a ROS 1 or 2 `CameraInfo`, and the camera's `Pose`, `Transform` or matrix.

        A "body" frame has x forward and z up. Set `rectified` for `image_rect` topics.
        """
        if frame not in _FROM_ROS:
            raise WildSplatError(f"frame must be 'optical' or 'body', not {frame!r}.")
        try:
            lens, offset = _ros_lens(camera_info, rectified)
            world_to_camera = _FROM_ROS[frame] @ np.linalg.inv(_ros_pose(pose))
        except (AttributeError, ValueError) as error:
            raise WildSplatError(f"Pass a CameraInfo and a Pose or Transform: {error}.") from error
        world_to_camera[:3, 3] += offset
        return cls(world_to_camera=world_to_camera, **lens)


def _pixels(name: str, value: Any) -> int:
    size = float(numbers(name, value, ()))
    if not (size.is_integer() and 1 <= size <= MAX_SIDE):
        raise WildSplatError(f"{name} must be a whole number from 1 to {MAX_SIDE}, not {value!r}.")
    return int(size)


def _ros_pose(pose: Any) -> np.ndarray:
    for wrapper in ("pose", "transform"):  # stamped messages and odometry
        if hasattr(pose, wrapper):
            return _ros_pose(getattr(pose, wrapper))
    for turn, shift in (("orientation", "position"), ("rotation", "translation")):
        if hasattr(pose, turn):
            q, t = getattr(pose, turn), getattr(pose, shift)
            return pose_matrix((q.w, q.x, q.y, q.z), (t.x, t.y, t.z))
    return rigid("pose", pose)


def _ros_lens(info: Any, rectified: bool) -> tuple[dict[str, Any], np.ndarray]:
    """`Camera`'s arguments other than the pose, and the shift of a stereo pair's second camera."""
    k, d, p = (getattr(info, key) for key in ("kdp" if hasattr(info, "k") else "KDP"))
    matrix = np.reshape(p, (3, 4)) if rectified else np.pad(np.reshape(k, (3, 3)), ((0, 0), (0, 1)))
    if not matrix[0, 0]:
        raise WildSplatError("The CameraInfo is uncalibrated: its focal length is 0. Calibrate it.")
    model = "" if rectified else info.distortion_model
    if model not in ("", "plumb_bob", "rational_polynomial", "equidistant"):
        raise WildSplatError(
            f"The distortion model {model!r} is not supported. Use the rectified images."
        )
    intrinsics = pinhole(matrix[:, :3])
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    crop = np.array([[1, 0, -int(roi.x_offset)], [0, 1, -int(roi.y_offset)], [0, 0, 1]])
    lens = {
        "intrinsics": np.diag([1 / across, 1 / down, 1]) @ crop @ (intrinsics + _HALF_PIXEL),
        "width": (roi.width or info.width) // across,
        "height": (roi.height or info.height) // down,
        "distortion": () if rectified else d,
        "fisheye": model == "equidistant",
    }
    return lens, np.linalg.solve(intrinsics, matrix[:, 3])
