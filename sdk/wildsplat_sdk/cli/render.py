from argparse import Namespace
from pathlib import PurePath

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.cli.console import counted, wrote
from wildsplat_sdk.cli.outputs import check_output, known_cameras, orbit_cameras, save_picture
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.flythrough import FRAME_RATE, camera_path, to_bytes, write_video
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.scene import Scene

_STILLS = (".png", ".jpg", ".jpeg", ".webp")
_VIDEOS = (".mp4", ".mov", ".mkv")


def run(options: Namespace, progress: Progress) -> None:
    check_output(options.output, _STILLS + _VIDEOS)
    still = options.output.suffix.lower() in _STILLS
    if options.view is not None and not still:
        raise WildSplatError("--view picks the camera of a still. Leave it out for a video.")
    scene = Scene.load(options.scene)
    cameras = known_cameras(scene, options.scene, options.cameras) or orbit_cameras(scene)
    if still:
        camera = _chosen(cameras, options.view)
        scale = options.size / max(camera.width, camera.height) if options.size else 1
        camera = camera.resized(*(max(1, round(s * scale)) for s in (camera.width, camera.height)))
        save_picture(to_bytes(scene.render(camera).rgb), options.output)
    else:
        frames = round(options.seconds * FRAME_RATE)
        path = camera_path(list(cameras.values()), frames, options.size or 960)
        write_video(
            options.output, (scene.render(c).rgb for c in counted(path, "rendering", progress))
        )
    wrote(options.output)


def _chosen(cameras: dict[str, Camera], view: str | None) -> Camera:
    """By default, the camera that faces most as the others do."""
    if view is None:
        common = sum(camera.world_to_camera[2, :3] for camera in cameras.values())
        return max(cameras.values(), key=lambda camera: camera.world_to_camera[2, :3] @ common)
    names = list(cameras)
    if view in map(str, range(len(names))):
        return cameras[names[int(view)]]
    for spelling in (str, lambda name: PurePath(name).name, lambda name: PurePath(name).stem):
        if len(found := [name for name in names if spelling(name) == view]) == 1:
            return cameras[found[0]]
    raise WildSplatError(
        f"There is no view {view!r}. Give a number from 0 to {len(names) - 1}, "
        f"or a name such as {names[0]!r}."
    )
