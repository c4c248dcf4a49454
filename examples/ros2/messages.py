"""Between ROS 2 messages and the SDK's arrays."""

from array import array
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField, RegionOfInterest

from wildsplat_sdk import Camera, PointCloud, WildSplatError

# Bytes a pixel, and where red, green and blue lie among them.
_ENCODINGS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}


def pixels_of(image: Any) -> np.ndarray:
    if image.encoding not in _ENCODINGS:
        raise WildSplatError(
            f"Cannot read {image.encoding} images. Use a topic in {', '.join(_ENCODINGS)}, "
            "such as image_proc's image_color."
        )
    size, order = _ENCODINGS[image.encoding]
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    return rows[:, : size * image.width].reshape(image.height, image.width, size)[..., order]


def depth_image(header: Any, depth: np.ndarray) -> Image:
    """Metres along the optical axis, with NaN where unknown."""
    height, width = depth.shape
    data = array("B", depth.astype("<f4").tobytes())
    layout = {"encoding": "32FC1", "is_bigendian": 0, "step": 4 * width}
    return Image(header=header, height=height, width=width, data=data, **layout)


def pinhole_info(header: Any, camera: Camera) -> CameraInfo:
    """Rendered depth has no distortion, so it needs a CameraInfo of its own."""
    k = camera.intrinsics.copy()
    k[:2, 2] -= 0.5  # ROS counts from the centre of the first pixel
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=RegionOfInterest(x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )


def cloud_message(header: Any, cloud: PointCloud) -> PointCloud2:
    """With the colour packed into the low 24 bits of `rgb`, as RViz and PCL expect."""
    names = ("x", "y", "z", "rgb", "confidence")
    table = np.zeros((len(cloud), len(names)), "<f4")
    table[:, :3], table[:, 4] = cloud.points, cloud.confidence
    table.view(np.uint8)[:, 12:15] = cloud.colors[:, ::-1]
    return PointCloud2(
        header=header,
        height=1,
        width=len(cloud),
        fields=[
            PointField(name=name, offset=4 * column, datatype=PointField.FLOAT32, count=1)
            for column, name in enumerate(names)
        ],
        is_bigendian=False,
        point_step=4 * len(names),
        row_step=table.nbytes,
        data=array("B", table.tobytes()),
        is_dense=True,
    )
