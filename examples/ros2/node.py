"""A ROS 2 node: images, CameraInfo and poses in; a point cloud and rendered depth out.

python examples/ros2/node.py --ros-args -r image:=/camera/image_raw \
    -r camera_info:=/camera/camera_info -r pose:=/camera/pose -p pose_frame:=body
"""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from messages import cloud_message, depth_image, pinhole_info, pixels_of
from pairing import Frame, Pairing
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from wildsplat_sdk import Reconstructor, Scene, WildSplatError


class WildSplatNode(Node):
    """Reconstructs the latest keyframes on a thread, and draws depth for every frame meanwhile."""

    def __init__(self) -> None:
        super().__init__("wildsplat")
        self._spacing = self.declare_parameter("spacing", 0.2).value  # metres between keyframes
        self._keyframes: deque[Frame] = deque(maxlen=self.declare_parameter("views", 8).value)
        self._pairing = Pairing(
            self.declare_parameter("pose_frame", "optical").value,
            self.declare_parameter("rectified", False).value,
        )
        self._rec = Reconstructor(self.declare_parameter("model", "compact").value)
        self._worker = ThreadPoolExecutor(1)
        self.mapping: Future[None] | None = None
        self._scene: Scene | None = None
        self._mapped: Frame | None = None  # the last keyframe that a scene was begun with

        self._points = self.create_publisher(PointCloud2, "points", 1)
        self._depth = self.create_publisher(Image, "depth/image", 1)
        self._depth_info = self.create_publisher(CameraInfo, "depth/camera_info", 1)
        self.create_subscription(CameraInfo, "camera_info", self._on_info, qos_profile_sensor_data)
        self.create_subscription(Image, "image", self._on_image, qos_profile_sensor_data)
        self.create_subscription(PoseStamped, "pose", self._on_pose, qos_profile_sensor_data)

    def _on_info(self, info: Any) -> None:
        self._pairing.info = info

    def _on_image(self, image: Any) -> None:
        self._pairing.images.append(image)
        self._catch_up()

    def _on_pose(self, pose: Any) -> None:
        self._pairing.poses.append(pose)
        self._catch_up()

    def _catch_up(self) -> None:
        try:
            frames = list(self._pairing.ready())
        except WildSplatError as error:
            self.get_logger().warning(str(error))
            return
        for frame in frames:
            self._consider(frame)
        if frames and self._scene is not None:
            header, camera = frames[-1].image.header, frames[-1].camera
            self._depth.publish(depth_image(header, self._scene.depth(camera).depth))
            self._depth_info.publish(pinhole_info(header, camera))

    def _consider(self, frame: Frame) -> None:
        """Keeps a frame that is far enough from the last, and maps when the worker is free."""
        last = self._keyframes[-1].camera.position if self._keyframes else np.inf
        if np.linalg.norm(frame.camera.position - last) >= self._spacing:
            self._keyframes.append(frame)
        if self.mapping and self.mapping.done():
            self.mapping = self.mapping.result()  # None, or whatever went wrong on the thread
        full = len(self._keyframes) == self._keyframes.maxlen
        if full and not self.mapping and self._mapped is not self._keyframes[-1]:
            self._mapped = self._keyframes[-1]
            self.mapping = self._worker.submit(self._map, list(self._keyframes))

    def _map(self, frames: list[Frame]) -> None:
        try:
            self._scene = self._rec.reconstruct(
                [pixels_of(frame.image) for frame in frames],
                cameras=[frame.camera for frame in frames],
                quality="fast",
            )
        except WildSplatError as error:
            self.get_logger().warning(str(error))
            return
        header = Header(stamp=frames[-1].image.header.stamp, frame_id=frames[-1].world)
        self._points.publish(cloud_message(header, self._scene.point_cloud()))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(WildSplatNode())
