from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Lens, WildSplatError
from wildsplat_sdk.solver import complete_cameras
from wildsplat_sdk.synthetic import Label

UTM = np.array([4e5, 90, 5.4e6])


def degrees_between(a, b):
    return np.degrees(Rotation.from_matrix(a[:3, :3] @ b[:3, :3].T).magnitude())


def completed(shots, given):
    return complete_cameras([s.rgb for s in shots], given, focal_priors=[None] * len(shots))


def test_a_lens_alone_is_kept_and_sharpens_the_poses(reconstructor, off_centre):
    photos, lens = [shot.rgb for shot in off_centre], Lens.of(off_centre[0].camera)
    scene = reconstructor.reconstruct(photos, cameras=lens, quality="fast")
    assert all(np.array_equal(camera.intrinsics, lens.intrinsics) for camera in scene.cameras)

    def bearing_error(cameras):
        ours, true = (
            side[-1].world_to_camera @ side[0].camera_to_world
            for side in (cameras, [shot.camera for shot in off_centre])
        )
        u, v = ours[:3, 3], true[:3, 3]
        return np.degrees(np.arctan2(np.linalg.norm(np.cross(u, v)), u @ v))

    helped, alone = bearing_error(scene.cameras), bearing_error(completed(off_centre, [None] * 4))
    print(f"The baseline is {helped:.2f} degrees off with the lens, and {alone:.2f} without")
    assert helped < min(1, alone / 2)


def test_two_poses_put_the_whole_scene_in_their_frame(reconstructor, shots, moved):
    true = [moved(shot.camera, UTM) for shot in shots[:4]]
    photos = [*(shot.rgb for shot in shots[:4]), np.zeros_like(shots[0].rgb)]
    given = [true[0], None, Lens.of(true[2]), true[3], None]
    scene = reconstructor.reconstruct(photos, cameras=given, quality="fast")
    assert [view.used for view in scene.views] == [True] * 4 + [False]
    assert "no detail" in scene.views[4].reason
    assert np.array_equal(scene.cameras[3].world_to_camera, true[3].world_to_camera)
    for index in (1, 2):
        found, shot = scene.cameras[index], shots[index]
        building = shot.labels == Label.BUILDING
        assert degrees_between(found.world_to_camera, true[index].world_to_camera) < 0.5
        miss = np.linalg.norm(found.position - true[index].position)
        assert miss < 0.03 * np.median(shot.depth[building])
        assert np.median(abs(scene.render(true[index]).depth / shot.depth - 1)[building]) < 0.02


def test_one_pose_fixes_all_but_the_scale(off_centre):
    true = [shot.camera for shot in off_centre]
    found = completed(off_centre, [Lens.of(true[0])] * 3 + [true[3]])
    assert degrees_between(found[0].world_to_camera, true[0].world_to_camera) < 0.3
    ours, theirs = (cameras[0].position - true[3].position for cameras in (found, true))
    assert ours @ theirs > 0.999 * np.linalg.norm(ours) * np.linalg.norm(theirs)


def test_a_wrong_pose_does_not_drag_the_others(off_centre, moved):
    true = [shot.camera for shot in off_centre]
    wrong = moved(true[2], (0, 0, 3), (0, 10, 0))
    found = completed(off_centre, [true[0], Lens.of(true[1]), wrong, true[3]])
    assert degrees_between(found[1].world_to_camera, true[1].world_to_camera) < 0.3
    assert np.linalg.norm(found[1].position - true[1].position) < 0.2

    with pytest.raises(WildSplatError, match="poses contradict them"):
        completed(off_centre[:3], [true[0], None, wrong])


def test_a_lens_is_checked_as_a_camera_is(reconstructor, line):
    lens = Lens.of(line[0].camera)
    with pytest.raises(WildSplatError, match="intrinsics is transposed"):
        replace(lens, intrinsics=lens.intrinsics.T)
    with pytest.raises(WildSplatError, match="another aspect ratio"):
        reconstructor.reconstruct([s.rgb for s in line], cameras=replace(lens, width=999))
