"""Plays a real bag into the node. The message types are rosbags', and rclpy is a stand-in."""

import runpy
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera
from wildsplat_sdk.synthetic import Label

FOLDER = Path(__file__).parents[2] / "examples/ros2"
STORE = get_typestore(Stores.ROS2_JAZZY)
PACKAGES = ("builtin_interfaces", "std_msgs", "geometry_msgs", "sensor_msgs")
TYPES = {name: kind for name, kind in STORE.types.items() if name.startswith(PACKAGES)}
MSG = SimpleNamespace(**{name.rpartition("/")[2]: kind for name, kind in TYPES.items()})
# From the place's world, where y is down, to a map where z is up.
TO_MAP = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def over_the_wire(message):
    for name, kind in (("data", np.uint8), ("d", float)):  # rclpy takes any sequence for these
        if hasattr(message, name):
            message = replace(message, **{name: np.asarray(getattr(message, name), kind)})
    name = message.__msgtype__
    return STORE.deserialize_cdr(STORE.serialize_cdr(message, name), name)


class Node:
    def __init__(self, name):
        self.callbacks, self.sent, self.warnings = {}, defaultdict(list), []

    def declare_parameter(self, name, default):
        chosen = {"views": 3, "spacing": 1.5, "pose_frame": "body"}
        return SimpleNamespace(value=chosen.get(name, default))

    def create_subscription(self, kind, topic, callback, qos):
        self.callbacks[f"/{topic}"] = callback

    def create_publisher(self, kind, topic, qos):
        return SimpleNamespace(publish=lambda sent: self.sent[topic].append(over_the_wire(sent)))

    def get_logger(self):
        return SimpleNamespace(warning=self.warnings.append)


@pytest.fixture
def node(monkeypatch):
    ros = SimpleNamespace(Node=Node, qos_profile_sensor_data=None)
    modules = dict.fromkeys(["rclpy", "rclpy.node", "rclpy.qos"], ros)
    modules |= {f"{package}.msg": MSG for package in PACKAGES}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.syspath_prepend(FOLDER)
    return runpy.run_path(str(FOLDER / "node.py"))["WildSplatNode"]()


def header(seconds, frame="camera"):
    return MSG.Header(MSG.Time(*divmod(round((1.7e9 + seconds) * 1e3) * 10**6, 10**9)), frame)


def info_of(camera):
    k = camera.intrinsics - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    lens = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    roi = MSG.RegionOfInterest(0, 0, 0, 0, False)
    return MSG.CameraInfo(header(0), camera.height, camera.width, "plumb_bob", *lens, 0, 0, roi)


def image_of(seconds, rgb, encoding="bgr8"):
    rows = np.pad(rgb[..., ::-1].reshape(len(rgb), -1), ((0, 0), (0, 8)))
    return MSG.Image(header(seconds), *rgb.shape[:2], encoding, 0, rows.shape[1], rows.ravel())


def pose_of(seconds, camera, sign=1):
    right, down, forward, centre = (TO_MAP @ camera.camera_to_world)[:3].T
    turn = sign * Rotation.from_matrix(np.column_stack([forward, -right, -down])).as_quat()
    pose = MSG.Pose(MSG.Point(*centre), MSG.Quaternion(*turn))
    return MSG.PoseStamped(header(seconds, "map"), pose)


def play(node, path, messages):
    with Writer(path, version=9) as bag:
        kinds = {topic: message.__msgtype__ for topic, message in messages}
        topics = {t: bag.add_connection(t, kind, typestore=STORE) for t, kind in kinds.items()}
        for arrival, (topic, message) in enumerate(messages):
            bag.write(topics[topic], arrival, STORE.serialize_cdr(message, kinds[topic]))
    with Reader(path) as bag:
        for connection, _, data in bag.messages():
            node.callbacks[connection.topic](STORE.deserialize_cdr(data, connection.msgtype))
            if node.mapping:
                node.mapping.result()


def test_a_bag_gives_a_cloud_and_depth_in_the_map(node, tmp_path, place, line, moved):
    messages = [("/image", image_of(-1, 255 - line[0].rgb))]  # from before tracking began
    messages.append(("/camera_info", info_of(line[0].camera)))
    for second, shot in enumerate([*line, line[3]]):
        # No pose has an image's stamp, and the nearest is a degree off.
        before = moved(shot.camera, (-0.1, 0, 0), (0, -1, 0))
        after = moved(shot.camera, (0.3, 0, 0), (0, 3, 0))
        messages.append(("/pose", pose_of(second - 0.02, before)))
        messages.append(("/image", image_of(second, shot.rgb)))
        messages.append(("/pose", pose_of(second + 0.06, after, sign=-1)))
    play(node, tmp_path / "bag", messages)
    assert node.warnings == []

    truth, depth, info = line[3], node.sent["depth/image"][-1], node.sent["depth/camera_info"][-1]
    assert (depth.encoding, depth.header, info.header) == ("32FC1", header(5), header(5))
    assert np.allclose(Camera.from_ros(info, np.eye(4)).intrinsics, truth.camera.intrinsics)
    z = depth.data.view("<f4").reshape(depth.height, depth.step // 4)
    assert np.isnan(z[truth.labels == Label.SKY]).mean() > 0.97
    assert np.median(np.fmin(abs(z / truth.depth - 1), 1)[truth.labels == Label.BUILDING]) < 0.02

    (cloud,) = node.sent["points"]
    assert (cloud.header, len(cloud.data)) == (header(4, "map"), cloud.width * cloud.point_step)
    records = cloud.data.reshape(cloud.width, cloud.point_step)
    fields = {f.name: records[:, f.offset : f.offset + 4].copy() for f in cloud.fields}
    points = np.hstack([fields[axis].view("<f4") for axis in "xyz"]) @ TO_MAP[:3, :3]
    pose = truth.camera.world_to_camera
    x, y, z = truth.camera.intrinsics @ (points @ pose[:3, :3].T + pose[:3, 3]).T
    inside = (x > 0) & (y > 0) & (x < z * truth.camera.width) & (y < z * truth.camera.height)
    at = (y / z)[inside].astype(int), (x / z)[inside].astype(int)
    assert inside.sum() > 3000 and np.median(abs(z[inside] / truth.depth[at] - 1)) < 0.02
    colours = fields["rgb"].view("<u4") >> np.array([16, 8, 0]) & 255
    assert abs((colours[inside] - truth.rgb[at]).mean(0)).max() < 4


def test_what_cannot_be_used_is_logged_and_the_node_goes_on(node, tmp_path, line):
    info = info_of(line[0].camera)
    messages = []
    for second, shot in enumerate([line[0], *line[::2]]):
        messages.append(("/camera_info", info if second else replace(info, k=np.zeros(9))))
        messages.append(("/pose", pose_of(second, shot.camera)))
        messages.append(("/image", image_of(second, shot.rgb, "bayer_rggb8")))
    play(node, tmp_path / "bag", messages)
    assert "uncalibrated" in node.warnings[0] and "bayer_rggb8" in node.warnings[1]
    assert not node.sent
