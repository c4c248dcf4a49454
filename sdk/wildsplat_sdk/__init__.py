"""3D Gaussian scenes from a few unposed photos, rendered in the look of a reference photo."""

from wildsplat_sdk.adaptation import Adaptation
from wildsplat_sdk.camera import Camera
from wildsplat_sdk.cuda import CudaRenderer
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.lens import Lens
from wildsplat_sdk.look import Look
from wildsplat_sdk.memory import View
from wildsplat_sdk.point_cloud import PointCloud
from wildsplat_sdk.pose_report import PoseReport
from wildsplat_sdk.reconstructor import Reconstructor
from wildsplat_sdk.rendering import Frame
from wildsplat_sdk.scene import Scene
from wildsplat_sdk.surfaces import DepthMap

__all__ = [
    "Adaptation",
    "Camera",
    "CudaRenderer",
    "DepthMap",
    "Frame",
    "Gaussians",
    "Lens",
    "Look",
    "PointCloud",
    "PoseReport",
    "Reconstructor",
    "Scene",
    "View",
    "WildSplatError",
]
