"""Solid depth against the attenuation integrated along true rays, and on awkward Gaussians."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Camera, Gaussians, Scene
from wildsplat_sdk.rendering import instruction_sets, render, render_backward

every_instruction_set = pytest.mark.parametrize("instruction_set", instruction_sets())


def make_camera(focal, side):
    intrinsics = [[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]]
    return Camera(intrinsics=intrinsics, world_to_camera=np.eye(4), width=side, height=side)


def rays_of(camera):
    """[H, W, 3], with a z of 1."""
    rows, columns = np.indices((camera.height, camera.width)) + 0.5
    return np.stack([columns, rows, np.ones_like(rows)], -1) @ np.linalg.inv(camera.intrinsics).T


def grey(means, scales, opacities, turns=(0, 0, 0)):
    shape = np.shape(means)
    return Gaussians(
        means=means,
        quats=Rotation.from_rotvec(np.broadcast_to(turns, shape).copy()).as_quat(scalar_first=True),
        scales=np.broadcast_to(scales, shape),
        opacities=np.broadcast_to(opacities, shape[:1]),
        sh=np.zeros((shape[0], 1, 3)),
    )


def integrated_transmittance(gaussians, ray, z):
    """exp(-integral of |d ln(vacancy)|) through the 3D Gaussians, with no projection or peaks."""
    axes = Rotation.from_quat(gaussians.quats, scalar_first=True).as_matrix()
    local = (z[:, None] * ray - gaussians.means[:, None]) @ axes / gaussians.scales[:, None]
    density = gaussians.opacities[:, None] * np.exp(-(local**2).sum(-1) / 2)
    attenuation = abs(np.gradient(np.log(np.sqrt(1 - density)), z, axis=1)).sum(0)
    return np.exp(-(np.cumsum(attenuation) - attenuation / 2) * (z[1] - z[0]))


def test_depth_and_alpha_are_those_of_the_integrated_attenuation():
    """Through a long lens, and many pixels wide, so that splatting's own approximations vanish."""
    rng = np.random.default_rng(0)
    gaussians = grey(
        means=rng.uniform(-0.7, 0.7, (14, 3)) + np.array([0, 0, 150]),
        scales=rng.uniform(0.1, 0.6, (14, 3)),
        opacities=rng.uniform(0.2, 0.95, 14),
        turns=rng.normal(size=(14, 3)),
    )
    camera, z = make_camera(15_000, 200), np.linspace(146, 154, 2000)
    curves = [
        integrated_transmittance(gaussians, ray, z)
        for ray in rays_of(camera)[5::17, 5::17].reshape(-1, 3)
    ]
    alpha = np.array([1 - curve[-1] for curve in curves])
    levels = np.where(alpha > 0.5, 0.5, 1 - alpha / 2)
    expected = [np.interp(-t, -curve, z) for t, curve in zip(levels, curves, strict=True)]
    clear = (alpha > 0.1) & (abs(alpha - 0.5) > 0.05)
    assert min((alpha[clear] < 0.5).sum(), (alpha[clear] > 0.5).sum()) > 20

    def errors(frame):
        return abs(frame.depth[5::17, 5::17].ravel() - expected)[clear]

    assert np.median(errors(render(gaussians, camera))) > 0.1
    for name in instruction_sets():
        frame = render(gaussians, camera, instruction_set=name, depth="solid")
        np.testing.assert_allclose(frame.alpha[5::17, 5::17].ravel(), alpha, atol=0.015)
        assert np.median(errors(frame)) < 0.003
        assert errors(frame).max() < 0.03


@every_instruction_set
@pytest.mark.parametrize("degrees", [0, 45, 80])
@pytest.mark.parametrize("distance", [0.1, 3, 1e5])
def test_one_large_flat_gaussian_gives_its_plane(degrees, distance, instruction_set):
    angle, camera = np.radians(degrees), make_camera(300, 40)
    wall = grey([[0, 0, distance]], [5 * distance, 5 * distance, 0], 0.99, [0, angle, 0])
    normal = np.array([np.sin(angle), 0, np.cos(angle)])
    expected = distance * normal[2] / (rays_of(camera) @ normal)
    depth = render(wall, camera, depth="solid", instruction_set=instruction_set).depth
    low_pass = 0.5 * np.tan(angle) / 300  # half a pixel of the slope, which thickens the Gaussian
    np.testing.assert_allclose(depth, expected, atol=distance * (1e-4 + low_pass))


def test_a_ball_of_surfels_has_under_half_the_usual_error():
    count, centre = 4000, np.array([0, 0, 4])
    height, azimuth = np.linspace(-0.999, 0.999, count), np.arange(count) * np.pi * (3 - 5**0.5)
    turns = np.column_stack([-np.sin(azimuth), np.cos(azimuth), 0 * azimuth])
    turns *= np.arccos(height)[:, None]
    ball = grey(Rotation.from_rotvec(turns).apply([0, 0, 1]) + centre, [0.04, 0.04, 0], 0.9, turns)
    camera = make_camera(320, 100)
    rays = rays_of(camera)
    lengths = (rays**2).sum(-1)
    expected = (4 - np.sqrt(16 - 15 * lengths)) / lengths
    usual, solid = (
        abs(render(ball, camera, depth=depth).depth - expected).mean()
        for depth in ("median", "solid")
    )
    assert solid < usual / 2


def test_the_gradient_reaches_gaussians_on_both_sides_of_the_median():
    stack = grey(np.outer([2.9, 3, 3.1, 3.2], [0, 0, 1]), 0.2, 0.3)
    camera = make_camera(100, 1)
    frame = render(stack, camera, depth="solid")
    d = render_backward(stack, camera, frame, d_depth=np.ones((1, 1)), depth="solid")
    assert 3 < frame.depth[0, 0] < 3.1
    assert (d.opacities < 0).all()
    assert (d.means[:, 2] > 0).all()
    assert d.means[:, 2].sum() == pytest.approx(1, abs=1e-3)


AWKWARD = {
    "edge-on": (grey([[0, 0, 3]], [0.1, 0.1, 0], 0.9, [0, np.pi / 2, 0]), 2.7, 3.3),
    "a point": (grey([[0, 0, 3]], 0, 1), 2.999, 3.001),
    "a dome behind a veil": (
        grey([[0, 0, 1], [0, 0, 1e6]], [[9, 9, 0], [1e6, 1e6, 1]], [0.4, 1]),
        0.999e6,
        1.001e6,
    ),
    "exactly half": (grey([[0, 0, 2], [0, 0, 5]], [1e4, 1e4, 0.01], [0.5, 0.9]), 2, 5),
    "the median on the peak": (grey([[0, 0, 3]], [1e4, 1e4, 0.1], 0.75), 2.99, 3.01),
    "barely there": (grey([[0, 0, 3]], [9, 9, 0.1], 0.005), 2.98, 3.02),
    "fog around the camera": (grey([[0, 0, 1]], 50, 1), 0.0099, 0.0101),
    "a floor past the horizon": (grey([[0, 0.1, 3]], [9, 0, 9], 1), 0.0099, 13),
    "a needle along the ray": (grey([[0, 0, 3]], [0.1, 0.1, 1e30], 0.9), 0.0099, 2e4),
    "thousands of veils": (
        grey(np.outer(np.linspace(2, 5, 3000), [0, 0, 1]), [99, 99, 0], 0.004),
        2.17,
        2.18,
    ),
}


@every_instruction_set
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_gaussians_get_a_sensible_depth_and_bounded_gradients(case, instruction_set):
    (gaussians, nearest, farthest), camera = AWKWARD[case], make_camera(20, 9)
    options = {"depth": "solid", "instruction_set": instruction_set}
    frame = render(gaussians, camera, **options)
    drawn = frame.alpha > 0
    assert drawn.any()
    assert (np.isfinite(frame.depth) == drawn).all()
    assert nearest <= frame.depth[drawn].min() <= frame.depth[drawn].max() <= farthest
    d = render_backward(gaussians, camera, frame, d_depth=1 / frame.depth, **options)
    assert all(abs(array).max() < 1e5 for array in vars(d).values())


def test_a_loaded_ply_has_solid_depth(tmp_path):
    Scene(grey([[0, 0, 3]], [9, 9, 1e-4], 0.9, [0.5, 0, 0])).save(tmp_path / "wall.ply")
    scene, camera = Scene.load(tmp_path / "wall.ply"), make_camera(30, 12)
    assert np.ptp(scene.render(camera).depth) == 0
    assert (np.diff(scene.render(camera, depth="solid").depth, axis=0) > 0.04).all()
