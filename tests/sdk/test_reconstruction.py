import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Camera, Reconstructor, WildSplatError
from wildsplat_sdk.camera_files import save_cameras
from wildsplat_sdk.synthetic import Label, generate_place
from wildsplat_sdk.synthetic.accuracy import measure


def photos_and_cameras(shots):
    return [shot.rgb for shot in shots], [shot.camera for shot in shots]


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


def moved(camera, shift=(0, 0, 0), scale=1.0):
    """The same view in a world that is scaled, then shifted."""
    pose = camera.world_to_camera.copy()
    pose[:3, 3] = scale * pose[:3, 3] - pose[:3, :3] @ shift
    return replace(camera, world_to_camera=pose)


@pytest.fixture(scope="module")
def quick(reconstructor, shots):
    photos, cameras = photos_and_cameras(shots[:3])

    def reconstruct(**options):
        return reconstructor.reconstruct(
            photos, **{"cameras": cameras, "quality": "fast"} | options
        )

    return reconstruct


@pytest.fixture(scope="module")
def small(quick):
    return quick()


def test_unposed_photos_give_true_geometry_without_passers_by(reconstructor):
    place, stranger = generate_place(41), generate_place(42).tourist_photos(1)[0]
    shots = place.tourist_photos(8)
    steps = []
    scene = reconstructor.reconstruct(
        [*(shot.rgb for shot in shots), stranger.rgb, b"not a photo"],
        progress=lambda step, done: steps.append((step, done)),
    )
    assert [view.used for view in scene.views] == [True] * 8 + [False] * 2
    assert all(view.reason for view in scene.views[8:])
    assert scene.cameras[8:] == [None, None]
    assert all(0 <= done <= 1 for _, done in steps)
    assert {"decode", "cameras", "encode", "depth", "build"} <= scene.timings.keys()

    scene = replace(scene, cameras=scene.cameras[:8])
    found = measure(reconstructor, scene, place, shots, place.cameras(3, seed=1))
    assert found["building"] > 0.85
    assert found["ground"] > 0.7
    assert found["shell"] < 0.05
    assert found["occluders"] < 0.1
    assert found["holes"] == 0


def test_a_posed_scene_is_in_the_cameras_frame_and_units(scene, shots):
    for shot, view, camera in zip(shots, scene.views, scene.cameras, strict=True):
        np.testing.assert_allclose(camera.world_to_camera, shot.camera.world_to_camera)
        rows, columns = (
            ((np.arange(ours) + 0.5) * theirs / ours).astype(int)
            for ours, theirs in zip(view.depth.shape, shot.depth.shape, strict=True)
        )
        truth, labels = (plane[np.ix_(rows, columns)] for plane in (shot.depth, shot.labels))
        assert np.nanmedian(np.abs(view.depth / truth - 1)[labels == Label.BUILDING]) < 0.01
        assert np.isnan(view.depth[labels == Label.SKY]).mean() > 0.97
        assert (view.confidence[labels == Label.OCCLUDER] > 0).mean() < 0.1
    assert not scene.origin.any()


def test_gaussians_are_valid_and_lie_along_the_surfaces(scene):
    gaussians = scene.gaussians
    assert all(np.isfinite(array).all() for array in vars(gaussians).values())
    assert (gaussians.scales > 0).all()
    np.testing.assert_allclose(np.linalg.norm(gaussians.quats, axis=1), 1, atol=1e-5)
    _, x, y, z = gaussians.quats.T
    downward = np.abs(2 * (y * z - gaussians.quats[:, 0] * x))  # of the thin axis
    heights, near = -gaussians.means[:, 1], np.linalg.norm(gaussians.means, axis=1) < 100
    assert np.median(downward[near & (np.abs(heights) < 0.2)]) > 0.99
    assert np.median(downward[near & (heights > 3) & (heights < 10)]) < 0.3


@pytest.mark.parametrize("turn", [0.6, 2.0, np.pi])
def test_no_direction_is_black_from_an_input_viewpoint(scene, shots, turn):
    cos, sin = np.cos(turn), np.sin(turn)
    for rotation in (
        [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]],
        [[1, 0, 0], [0, cos, sin], [0, -sin, cos]],
    ):
        camera = shots[0].camera.resized(112, 84)
        frame = scene.render(replace(camera, world_to_camera=rotation @ camera.world_to_camera[:3]))
        assert frame.alpha.min() > 0.95
        assert frame.rgb.max(2).min() > 0.02


def test_no_gaussian_is_large_enough_to_smear_across_a_camera_near_the_ground(reconstructor, place):
    cameras = [moved(c, (0, -c.position[1] - 0.4, 0)) for c in place.cameras(4, size=320)]
    photos = [place.photograph(camera).rgb for camera in cameras]
    gaussians = reconstructor.reconstruct(photos, cameras=cameras, quality="fast").gaussians
    for camera in cameras:
        distances = np.linalg.norm(gaussians.means - camera.position, axis=1)
        assert (gaussians.scales.max(1) < 0.25 * distances).all()


def test_locate_places_a_further_photo(reconstructor, scene, place):
    truth = place.cameras(1, seed=7, size=500)[0]
    found = reconstructor.locate(scene, place.photograph(truth, "sunset", occluders=2).rgb)
    assert (found.width, found.height) == (truth.width, truth.height)
    assert np.linalg.norm(found.position - truth.position) < 0.03 * np.linalg.norm(truth.position)
    assert np.trace(found.world_to_camera[:3, :3] @ truth.world_to_camera[:3, :3].T) > 3 - 3e-4
    with pytest.raises(WildSplatError):
        reconstructor.locate(scene, generate_place(42).tourist_photos(1, size=448)[0].rgb)


@pytest.mark.parametrize(("budget", "least"), [(60_000, 25), (1000, 15)])
def test_a_budget_merges_gaussians_and_keeps_the_picture(
    reconstructor, quick, small, shots, budget, least
):
    merged = quick(max_gaussians=budget)
    assert 0.7 * budget < len(merged) <= budget < len(small)
    heights = -merged.gaussians.means[:, 1]
    assert ((heights > 1) & (heights < 60)).mean() > 0.25  # the building keeps its share
    camera = shots[0].camera.resized(112, 84)
    assert merged.render(camera).alpha.min() > 0.5
    pictures = [reconstructor.restyle(s, shots[4].rgb).render(camera).rgb for s in (merged, small)]
    assert psnr(*pictures) > least


@pytest.mark.parametrize("threads", [1, 8])
def test_the_result_does_not_depend_on_the_threads(reconstructor, small, shots, threads):
    photos, cameras = photos_and_cameras(shots[:3])
    # One open model, since ONNX Runtime's own threads can change its rounding.
    again = Reconstructor(reconstructor.model, threads=threads).reconstruct(
        photos, cameras=cameras, quality="fast"
    )
    for name, array in vars(small.gaussians).items():
        np.testing.assert_array_equal(getattr(again.gaussians, name), array)


@pytest.mark.parametrize(("shift", "scale"), [((4e5, 90, 5.4e6), 1), ((0, 0, 0), 1000)])
def test_map_coordinates_and_millimetres_give_the_same_picture(quick, small, shots, shift, scale):
    cameras = [moved(shot.camera, shift, scale) for shot in shots[:3]]
    scene = quick(cameras=cameras)
    assert scene.origin.any() == any(shift)
    assert psnr(scene.render(cameras[0]).rgb, small.render(shots[0].camera).rgb) > 35


def test_cameras_from_a_file_skip_the_solver(reconstructor, small, shots, tmp_path):

    for index, shot in enumerate(shots[:3]):
        Image.fromarray(shot.rgb).save(tmp_path / f"{index}.png")
    named = {f"{index}.png": shot.camera for index, shot in enumerate(shots[:3])}
    save_cameras(tmp_path / "transforms.json", named)
    scene = reconstructor.reconstruct(
        tmp_path, cameras=tmp_path / "transforms.json", quality="fast"
    )
    assert [view.name for view in scene.views if view.used] == list(named)
    assert psnr(scene.render(shots[0].camera).rgb, small.render(shots[0].camera).rgb) > 35


def test_a_posed_photo_of_something_else_is_left_out(reconstructor, shots):
    photos, cameras = photos_and_cameras(shots[:5])
    photos[1], photos[3] = np.zeros_like(photos[1]), photos[3][::-1].copy()
    scene = reconstructor.reconstruct(photos, cameras=cameras, quality="fast")
    assert [view.used for view in scene.views] == [True, False, True, False, True]
    assert "no other photo" in scene.views[3].reason
    assert scene.cameras[3] is None


def test_a_wild_pose_is_left_out_and_costs_the_rest_nothing(reconstructor, small, shots):
    photos, cameras = photos_and_cameras(shots[:4])
    cameras[:3] = [moved(camera, (4e5, 90, 5.4e6)) for camera in cameras[:3]]
    scene = reconstructor.reconstruct(photos, cameras=cameras, quality="fast")
    assert [view.used for view in scene.views] == [True, True, True, False]
    assert psnr(scene.render(cameras[0]).rgb, small.render(shots[0].camera).rgb) > 30


@pytest.mark.parametrize("mistake", ["opengl", "inverted", "shifted"])
def test_cameras_that_are_not_the_photos_are_refused(quick, shots, mistake):
    poses = [shot.camera.world_to_camera for shot in shots[:3]]
    wrong = {
        "opengl": [np.diag([1, -1, -1, 1]) @ pose for pose in poses],
        "inverted": [np.linalg.inv(pose) for pose in poses],
        "shifted": poses[1:] + poses[:1],
    }[mistake]
    cameras = [replace(s.camera, world_to_camera=p) for s, p in zip(shots, wrong, strict=False)]
    with pytest.raises(WildSplatError, match="OpenCV axes"):
        quick(cameras=cameras)


@pytest.mark.parametrize("turns", [(1, 1, 1), (0, 3, 2)])
def test_sideways_frames_give_the_upright_scene(reconstructor, small, shots, turns):
    photos, cameras = photos_and_cameras(shots[:3])
    for index, count in enumerate(turns):
        for _ in range(count):
            camera = cameras[index]
            (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
            photos[index] = np.rot90(photos[index])
            cameras[index] = Camera(
                intrinsics=[[fy, 0, cy], [0, fx, camera.width - cx], [0, 0, 1]],
                world_to_camera=[[0, 1, 0], [-1, 0, 0], [0, 0, 1]] @ camera.world_to_camera[:3],
                width=camera.height,
                height=camera.width,
            )
    scene = reconstructor.reconstruct(photos, cameras=cameras, quality="fast")
    assert psnr(*(s.render(shots[0].camera).rgb for s in (scene, small))) > 35
    ours, upright = scene.views[1].depth, np.rot90(small.views[1].depth, turns[1])
    assert np.nanmedian(np.abs(ours / upright - 1)) < 0.01


def test_best_quality_is_closer_to_a_new_photo_and_stays_restylable(reconstructor, place):
    *photos, truth = (place.photograph(camera) for camera in place.cameras(5, size=320))
    images, cameras = photos_and_cameras(photos)
    plain, best = (
        reconstructor.reconstruct(images, cameras=cameras, quality=q) for q in ("balanced", "best")
    )
    building = truth.labels == Label.BUILDING
    before, after = (
        psnr(s.render(truth.camera).rgb[building], truth.rgb[building] / 255) for s in (plain, best)
    )
    assert after > before + 0.3
    night = reconstructor.restyle(best, place.photograph(truth.camera, "night").rgb)
    assert night.render(truth.camera).rgb.mean() < 0.7 * truth.rgb.mean() / 255


def test_cancelling_reaches_the_threads_that_draw_other_views(reconstructor, shots):
    def cancel(step, done):
        if "building" in step and done > 0.7:
            raise KeyboardInterrupt

    photos, cameras = photos_and_cameras(shots[:4])
    with pytest.raises(KeyboardInterrupt):
        Reconstructor(reconstructor.model, threads=8).reconstruct(
            photos, cameras=cameras, quality="fast", progress=cancel
        )


def test_an_exception_from_progress_cancels_and_the_next_call_works(quick, small):
    def cancel(step, done):
        if "depth" in step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick(progress=cancel)
    assert len(quick()) == len(small)


def test_progress_may_render_while_the_scene_is_being_built(quick, small):
    """The rasteriser has one set of buffers a thread, and building a scene uses it too."""
    camera, latest, repeated_at = small.cameras[0].resized(64, 48), None, 0.0

    def preview(step, done):
        nonlocal latest, repeated_at
        if (step, done) == latest:
            small.render(camera)
            repeated_at = time.monotonic()
        elif step == "building the scene" and done > 0.6:
            # Reports repeat every 0.2 s, so the next one falls due just inside the coming work.
            time.sleep(max(0, repeated_at + 0.19 - time.monotonic()))
        latest = step, done

    np.testing.assert_array_equal(quick(progress=preview).gaussians.sh, small.gaussians.sh)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quality": "ultra"}, "fast or balanced or best"),
        ({"max_gaussians": 10}, "at least 1000"),
        ({"max_gaussians": 1e5}, "whole number"),
        ({"reference": "missing.jpg"}, r"missing\.jpg"),
        ({"cameras": [None]}, "1 cameras were given for 3 photos"),
    ],
)
def test_bad_options_are_refused_by_name(quick, options, message):
    with pytest.raises(WildSplatError, match=message):
        quick(**options)


def test_photos_that_hold_no_scene_are_refused_with_the_cause(reconstructor, shots):
    photos, cameras = photos_and_cameras(shots[:2])
    noise = [np.random.default_rng(i).integers(0, 256, photos[i].shape, np.uint8) for i in (0, 1)]
    for images, given, message in [
        (photos[:1], None, "at least 2 usable photos"),
        ([photos[0], photos[1][:8, :8]], None, "it is 8x8"),
        (noise, None, "(?i)no two"),
        (noise, cameras, "No two photos agree"),
        (photos[:1] * 2, cameras[:1] * 2, "one point"),
    ]:
        with pytest.raises(WildSplatError, match=message):
            reconstructor.reconstruct(images, cameras=given, quality="fast")


@pytest.mark.parametrize(
    "options", [{"device": "tpu"}, {"backend": "tensorrt"}, {"precision": "bf16"}, {"threads": -1}]
)
def test_a_runtime_that_is_not_there_is_never_replaced_by_another(options):
    with pytest.raises(WildSplatError, match=next(iter(options))):
        Reconstructor(**options)


def test_the_sdk_imports_no_heavy_library_and_prints_nothing():
    program = """if True:
        import sys, numpy, wildsplat_sdk
        assert not {"cv2", "av", "huggingface_hub"} & sys.modules.keys()
        wildsplat_sdk.Reconstructor().look(numpy.full((40, 60, 3), 90, numpy.uint8))
        assert "torch" not in sys.modules
    """
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
