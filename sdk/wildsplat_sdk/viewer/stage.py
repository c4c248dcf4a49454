"""What the page draws: the Gaussians, and the cameras with their thumbnails."""

import threading
from collections.abc import Sequence

import numpy as np
import viser
from viser.transforms import SO3

from wildsplat_sdk.camera import Camera
from wildsplat_sdk.decoding import reduced_size
from wildsplat_sdk.far_field import drawn_in
from wildsplat_sdk.flythrough import to_bytes
from wildsplat_sdk.gaussians import Gaussians, bulk_of, colour_bytes, unit_quats
from wildsplat_sdk.matrices import quaternion_of
from wildsplat_sdk.scene import Scene
from wildsplat_sdk.similarity import Similarity

# viser holds covariances as float16 and sorts depths in 16 bits. So, whatever the scene's units,
# the page's put the first camera this far from its subject, and the sky is drawn in.
_DISTANCE = 10
_MAX_SCALE, _MAX_DISTANCE = 250, 30 * _DISTANCE
_FRUSTUM = 0.02 * _DISTANCE
_THUMBNAIL = 128


class Stage:
    def __init__(
        self,
        server: viser.ViserServer,
        scene: Scene,
        cameras: Sequence[Camera],
        *,
        show_cameras: bool,
    ) -> None:
        self._server, self.show_cameras = server, show_cameras
        first, distance = cameras[0], _subject_distance(scene, cameras[0])
        subject = first.position + distance * first.camera_to_world[:3, 2]
        scale = _DISTANCE / distance
        to_page = Similarity(np.eye(3), -scale * subject, scale)
        self._cameras = [to_page.camera(camera) for camera in cameras]
        self._up = _up(self._cameras)
        server.scene.set_up_direction(tuple(self._up))
        self._aim(server.initial_camera, self._cameras[0])
        server.initial_camera.far = 10 * _MAX_DISTANCE

        self._drawable = _drawable(scene.gaussians)
        gaussians = to_page.gaussians(_rows(scene.gaussians, self._drawable))
        self._splats = _add_splats(server.scene, gaussians)
        self._thumbnails = [_thumbnail(scene, camera) for camera in cameras if show_cameras]
        # Each visitor has their own, since one that they stand in would fill their view.
        self._frusta: dict[int, list[viser.CameraFrustumHandle]] = {}
        self._lock = threading.Lock()
        server.on_client_connect(self._welcome)
        server.on_client_disconnect(self._forget)

    def recolour(self, scene: Scene) -> None:
        self._splats.rgbs = colour_bytes(scene.gaussians.sh)[self._drawable]

    def go_to(self, client: viser.ClientHandle, index: int) -> None:
        with client.atomic():
            self._aim(client.camera, self._cameras[index])
            client.camera.up_direction = self._up

    def refresh_cameras(self) -> None:
        for client in self._server.get_clients().values():
            self._refresh(client)

    def _aim(self, eye: viser.CameraHandle | viser.InitialCameraConfig, camera: Camera) -> None:
        forward = camera.camera_to_world[:3, 2]
        eye.position = camera.position
        eye.look_at = camera.position + max(-camera.position @ forward, _DISTANCE / 4) * forward
        eye.fov = _field_of_view(camera)

    def _welcome(self, client: viser.ClientHandle) -> None:
        frusta = [self._add_frustum(client, index) for index in range(len(self._thumbnails))]
        self._frusta[client.client_id] = frusta
        client.camera.on_update(lambda _: self._refresh(client))
        self._refresh(client)

    def _forget(self, client: viser.ClientHandle) -> None:
        self._frusta.pop(client.client_id, None)

    def _add_frustum(self, client: viser.ClientHandle, index: int) -> viser.CameraFrustumHandle:
        camera = self._cameras[index]
        frustum = client.scene.add_camera_frustum(
            f"/cameras/{index}",
            _field_of_view(camera),
            camera.width / camera.height,
            scale=_FRUSTUM,
            thickness=_FRUSTUM / 17,
            color=(255, 170, 0),
            image=self._thumbnails[index],
            wxyz=quaternion_of(camera.camera_to_world[:3, :3]),
            position=camera.position,
            visible=False,
        )
        frustum.on_click(lambda _: self.go_to(client, index))
        return frustum

    def _refresh(self, client: viser.ClientHandle) -> None:
        with self._lock:
            for frustum in self._frusta.get(client.client_id, []):
                away = np.linalg.norm(frustum.position - client.camera.position) > 15 * _FRUSTUM
                frustum.visible = bool(self.show_cameras and away)


def _subject_distance(scene: Scene, camera: Camera) -> float:
    """To the nearer things in the middle of the picture, or else to the bulk of the scene."""
    depths = scene.render(camera.resized(64, 64)).depth[16:48, 16:48]
    centre, size = bulk_of(scene.gaussians)
    beyond = float(np.linalg.norm(centre + scene.origin - camera.position)) + 2 * size
    depths = depths[depths < beyond]
    return float(np.median(depths)) if depths.size else beyond / 2 or 1


def _up(cameras: Sequence[Camera]) -> np.ndarray:
    """People tilt a camera far more than they roll it, so up is square to the cameras' x axes."""
    rights, downs = (np.array([c.world_to_camera[axis, :3] for c in cameras]) for axis in (0, 1))
    down = downs.mean(0) if np.linalg.norm(downs.mean(0)) > 0.1 else downs[0]
    up = -np.linalg.solve(rights.T @ rights / len(cameras) + 0.01 * np.eye(3), down)
    return up / np.linalg.norm(up)


def _field_of_view(camera: Camera) -> float:
    return float(2 * np.arctan(camera.height / 2 / camera.intrinsics[1, 1]))


def _thumbnail(scene: Scene, camera: Camera) -> np.ndarray:
    """A scene keeps no photos, so this is the scene as the photo's camera sees it."""
    size = reduced_size(camera.width, camera.height, _THUMBNAIL)
    return to_bytes(scene.render(camera.resized(*size)).rgb)


def _drawable(gaussians: Gaussians) -> np.ndarray:
    g = gaussians
    return np.isfinite(np.column_stack([g.means, g.quats, g.scales, g.opacities, g.sh[:, 0]])).all(
        1
    )


def _rows(gaussians: Gaussians, rows: np.ndarray) -> Gaussians:
    """With one colour each, which is all that viser draws."""
    arrays = {name: getattr(gaussians, name)[rows] for name in ("means", "quats", "scales")}
    return Gaussians(
        **arrays,
        opacities=gaussians.opacities[rows],
        sh=gaussians.sh[rows, :1],
        origin=gaussians.origin,
    )


def _add_splats(api: viser.SceneApi, gaussians: Gaussians) -> viser.GaussianSplatHandle:
    near = drawn_in(gaussians, max_scale=_MAX_SCALE, max_distance=_MAX_DISTANCE)
    axes = SO3(unit_quats(near.quats)).as_matrix() * near.scales.clip(0, _MAX_SCALE)[:, None]
    return api.add_gaussian_splats(
        "/scene",
        near.means + near.origin,
        axes @ axes.transpose(0, 2, 1),
        colour_bytes(near.sh),
        near.opacities[:, None],
    )
