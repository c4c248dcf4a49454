"""3D Gaussian scenes from a few unposed photos, rendered in the look of a reference photo."""

from importlib import import_module
from typing import TYPE_CHECKING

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

# Each name's module is imported on first use, so that `wildsplat --help` loads not even NumPy.
if TYPE_CHECKING:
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
else:
    _MODULES = {
        "Adaptation": "adaptation",
        "Camera": "camera",
        "CudaRenderer": "cuda",
        "DepthMap": "surfaces",
        "Frame": "rendering",
        "Gaussians": "gaussians",
        "Lens": "lens",
        "Look": "look",
        "PointCloud": "point_cloud",
        "PoseReport": "pose_report",
        "Reconstructor": "reconstructor",
        "Scene": "scene",
        "View": "memory",
        "WildSplatError": "errors",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
