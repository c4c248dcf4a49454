"""The rasteriser and its gradients, against a plain float64 renderer written here."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from wildsplat_sdk import Camera, Gaussians, WildSplatError
from wildsplat_sdk.ply import load_ply
from wildsplat_sdk.rendering import instruction_sets, render, render_backward

FIELDS = ("means", "quats", "scales", "opacities", "sh")
BACKGROUND = (0.1, 0.5, 0.3)
every_instruction_set = pytest.mark.parametrize("instruction_set", instruction_sets())


def make_camera(width, height):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([0.1, -0.15, 0.2]).as_matrix()
    pose[:3, 3] = 0.1, -0.2, 3
    side = max(width, height)
    intrinsics = [[1.1 * side, 0, 0.47 * width], [0, side, 0.52 * height], [0, 0, 1]]
    return Camera(intrinsics=intrinsics, world_to_camera=pose, width=width, height=height)


def make_gaussians(count, degree=0, largest=0.3):
    """Thin and round, faint and opaque, over-bright and negative, in view and beside it."""
    rng = np.random.default_rng(count + degree)
    sh = rng.normal(0, 0.25, (count, (degree + 1) ** 2, 3))
    sh[:, 0] *= 5
    return Gaussians(
        means=rng.uniform(-1.7, 1.7, (count, 3)),
        quats=rng.normal(size=(count, 4)),
        scales=largest * 10 ** rng.uniform(-1.5, 0, (count, 3)),
        opacities=rng.uniform(0, 1.15, count).clip(max=1),
        sh=sh,
    )


def inputs(gaussians, camera):
    arrays = {name: getattr(gaussians, name).astype(float) for name in FIELDS}
    return arrays | {"intrinsics": camera.intrinsics, "world_to_camera": camera.world_to_camera}


def real_harmonics(rays, bands):
    polar = np.arccos(rays[:, 2] / np.linalg.norm(rays, axis=1))
    azimuth = np.arctan2(rays[:, 1], rays[:, 0])
    for degree in range(round(bands**0.5)):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), polar, azimuth)
            yield (value.imag if order < 0 else value.real) * (2**0.5 if order else 1)


def plain_solid(covariance, z, offset):
    """The peak's z at each pixel, and the width, from the covariance of (u, v, z)."""
    slope = np.linalg.solve(covariance[:2, :2], covariance[:2, 2])
    width = np.sqrt(covariance[2, 2] - slope @ covariance[:2, 2] + (1e-4 * z) ** 2)
    return z / np.maximum(1 - offset @ slope / z, 0.25), np.full(offset.shape[:2], width)


def plain_median(alphas, peaks, widths):
    through = np.prod(1 - alphas, 0)
    level = np.where(through < 0.5, 0.5, (1 + through) / 2)
    near, far = np.full_like(level, 0.01), np.full_like(level, 64)
    for _ in range(55):
        z = (near + far) / 2
        vacancy = np.sqrt(1 - alphas * np.exp(-(((z - peaks) / widths).clip(-9, 9) ** 2) / 2))
        before = np.where(z < peaks, vacancy, (1 - alphas) / vacancy).prod(0) > level
        near, far = np.where(before, z, near), np.where(before, far, z)
    return np.where(through < 1, near, np.nan)


def plain_render(
    size, means, quats, scales, opacities, sh, intrinsics, world_to_camera, depth="mean"
):
    """Every Gaussian on every pixel. Returns rgb, depth and alpha."""
    rotation, translation = world_to_camera[:3, :3], world_to_camera[:3, 3]
    focal, principal = np.diag(intrinsics)[:2], intrinsics[:2, 2]
    basis = np.array(list(real_harmonics(means + translation @ rotation, sh.shape[1])))
    colors = np.maximum(np.einsum("bg,gbc->gc", basis, sh) + 0.5, 0)
    axes = Rotation.from_quat(quats, scalar_first=True).as_matrix() * scales[:, None]
    points = means @ rotation.T + translation
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), -1) + 0.5
    limits = (np.outer([-0.15, 1.15], size) - principal) / focal
    total, through = np.zeros((*size[::-1], 4)), np.ones(size[::-1])
    layers = []
    for g in np.argsort(points[:, 2], kind="stable"):
        z, plane = points[g, 2], points[g, :2] / points[g, 2]
        jacobian = np.column_stack([np.diag(focal), -focal * plane.clip(*limits)]) / z
        factor = np.vstack([jacobian, [0, 0, 1]]) @ rotation @ axes[g]
        covariance = factor @ factor.T + np.diag([0.3, 0.3, 0])
        offset = pixels - (plane * focal + principal)
        distance = (offset @ np.linalg.inv(covariance[:2, :2]) * offset).sum(-1)
        alpha = np.minimum(opacities[g] * np.exp(-distance / 2), 0.999)
        weight = alpha * through * ((alpha >= 1 / 255) & (through > 1e-4) & (z > 0.01))
        total += weight[..., None] * [*colors[g], z]
        if depth == "solid":
            layers.append((alpha * (weight > 0), *plain_solid(covariance, z, offset)))
        through -= weight
    rgb = np.minimum(total[..., :3] + through[..., None] * BACKGROUND, 1)
    if depth == "solid":
        return rgb, plain_median(*np.stack(layers, 1)), 1 - through
    return rgb, total[..., 3] / np.where(through < 1, 1 - through, np.nan), 1 - through


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-20)


@pytest.mark.parametrize(
    ("degree", "size"),
    [(0, (270, 141)), (1, (64, 32)), (2, (17, 13)), (3, (1, 1)), (3, (3, 135)), (4, (50, 40))],
)
def test_every_instruction_set_draws_the_plain_image(degree, size):
    gaussians, camera = make_gaussians(203, degree, largest=0.6), make_camera(*size)
    rgb, depth, alpha = plain_render(size, **inputs(gaussians, camera))
    assert alpha.max() > 0.5
    for name in instruction_sets():
        frame = render(gaussians, camera, background=BACKGROUND, instruction_set=name, depth="mean")
        assert psnr(frame.rgb, rgb) > 85
        assert psnr(frame.alpha, alpha) > 85
        assert np.isclose(frame.depth, depth, rtol=1e-3, equal_nan=True).mean() > 0.999


@pytest.mark.parametrize(("largest", "size"), [(0.6, (135, 9)), (0.1, (50, 40)), (3, (17, 13))])
def test_every_instruction_set_finds_the_plain_solid_depth_and_changes_nothing_else(largest, size):
    gaussians, camera = make_gaussians(150, largest=largest), make_camera(*size)
    expected = plain_render(size, **inputs(gaussians, camera), depth="solid")[1]
    for name in instruction_sets():
        usual = render(gaussians, camera, instruction_set=name)
        frame = render(gaussians, camera, instruction_set=name, depth="solid")
        assert np.isclose(frame.depth, expected, rtol=2e-5, equal_nan=True).mean() > 0.995
        assert (frame.rgb == usual.rgb).all()
        assert (frame.alpha == usual.alpha).all()


@pytest.mark.parametrize(
    ("veil", "wall", "expected"), [(0.2, 0.9, 5), (0.6, 0.9, 2), (0.1, 0.1, 500)]
)
def test_depth_is_that_of_the_surface_that_mostly_hides_the_rest(veil, wall, expected):
    depths = np.array([2.0, 5.0, 500.0])
    layers = Gaussians(
        means=np.outer(depths, [0, 0, 1]),
        quats=np.tile([1, 0, 0, 0], (3, 1)),
        scales=np.outer(depths, [10, 10, 0.01]),
        opacities=[veil, wall, 0.99],
        sh=np.zeros((3, 1, 3)),
    )
    camera = Camera(
        intrinsics=[[9, 0, 4], [0, 9, 4], [0, 0, 1]], world_to_camera=np.eye(4), width=8, height=8
    )
    for name in instruction_sets():
        assert (render(layers, camera, instruction_set=name).depth == expected).all()


def test_a_trained_scene_matches_an_outside_renderer(shared):
    outside = runpy.run_path(shared / "tools/reference_render.py")
    path = shared / "splats/donut.ply"
    gaussians = load_ply(path)
    centre, extent = gaussians.means.mean(0), gaussians.means.std(0).max()
    position = centre + extent * np.array([2, 3, 4])
    camera = Camera.looking_at(centre, position=position, focal=300, width=300, height=200)
    expected = outside["render"](
        outside["read_ply"](path), camera.intrinsics, camera.world_to_camera, 300, 200
    )
    assert expected.std() > 0.05
    assert psnr(render(gaussians, camera).rgb, expected) > 60


def test_a_needle_across_the_image_keeps_its_width():
    needle = Gaussians(
        means=[[0, 0, 0]],
        quats=[[1, 0, 0, 0.3]],
        scales=[[500, 1e-4, 1e-4]],
        opacities=[0.9],
        sh=[[[1, 1, 1]]],
    )
    camera = make_camera(200, 150)
    expected = plain_render((200, 150), **inputs(needle, camera))[2]
    np.testing.assert_allclose(render(needle, camera).alpha, expected, atol=5e-3)


def test_far_coordinates_are_drawn_from_the_origin():
    gaussians, camera = make_gaussians(100, 2), make_camera(64, 48)
    origin = np.array([691_234.56, 5_334_567.89, 520.1])
    pose = camera.world_to_camera.copy()
    pose[:3, 3] -= pose[:3, :3] @ origin
    far = render(replace(gaussians, origin=origin), replace(camera, world_to_camera=pose))
    assert psnr(far.rgb, render(gaussians, camera).rgb) > 90


@pytest.mark.parametrize("depth", ["median", "solid"])
def test_threads_change_no_bit_of_the_image_or_its_gradients(depth):
    gaussians = make_gaussians(20_000, largest=0.03)
    cameras = [make_camera(300, 200), make_camera(150, 280)] * 3

    def draw(camera, threads):
        frame = render(gaussians, camera, threads=threads, depth=depth)
        upstream = {"d_rgb": frame.rgb - 0.5, "d_depth": frame.alpha if depth == "solid" else None}
        d = render_backward(gaussians, camera, frame, **upstream, threads=threads, depth=depth)
        return [array.tobytes() for array in (*vars(frame).values(), *vars(d).values())]

    alone = [draw(camera, 1) for camera in cameras[:2]] * 3
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(draw, cameras, [2, 3, 1, 5, 4, 2])) == alone


@pytest.mark.parametrize(
    ("degree", "size", "depth"),
    [
        (0, (141, 20), "mean"),
        (2, (37, 30), "mean"),
        (4, (30, 37), "mean"),
        (0, (133, 2), "solid"),
        (1, (15, 18), "solid"),
    ],
)
def test_gradients_match_finite_differences(degree, size, depth):
    gaussians, camera = make_gaussians(37, degree, largest=0.9), make_camera(*size)
    gaussians = replace(gaussians, origin=[0.1, 0.2, -0.1])
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=(*size[::-1], *tail)) for tail in ((3,), (), ())]
    start = inputs(gaussians, camera)
    to_world = np.eye(4)
    to_world[:3, 3] = gaussians.origin

    def planes(name, change):
        moved = start | {name: start[name] + change}
        pose = moved["world_to_camera"] @ to_world
        return plain_render(size, **moved | {"world_to_camera": pose}, depth=depth)

    def loss(name, change):
        pairs = zip(planes(name, change), weights, strict=True)
        return sum(np.nansum(plane * weight) for plane, weight in pairs)

    if depth == "solid":  # leave out the few pixels where its gradient is steep, and so damped
        nudges = 1e-9 * rng.normal(size=(4, 37)) * start["opacities"]
        depths = [planes("opacities", nudge)[1] for nudge in nudges]
        steep = np.std(depths, axis=0) > 3e-9
        assert steep.mean() < 0.1
        weights[1][steep] = 0

    found = []
    for name in instruction_sets():
        frame = render(gaussians, camera, background=BACKGROUND, instruction_set=name, depth=depth)
        upstream = dict(zip(("d_rgb", "d_depth", "d_alpha"), weights, strict=True))
        found.append(
            render_backward(gaussians, camera, frame, **upstream, instruction_set=name, depth=depth)
        )
    for name, value in start.items():
        for _ in range(4):
            direction = rng.normal(size=value.shape)
            expected = (loss(name, 1e-9 * direction) - loss(name, -1e-9 * direction)) / 2e-9
            for gradients in found:
                terms = getattr(gradients, name) * direction
                assert terms.sum() == pytest.approx(expected, abs=1e-3 * np.linalg.norm(terms)), (
                    name
                )


def test_a_gradient_of_the_wrong_shape_or_of_median_depth_is_refused():
    gaussians, camera = make_gaussians(5), make_camera(8, 6)
    with pytest.raises(WildSplatError, match=r"\[6, 8, 3\], not \[8, 6, 3\]"):
        render_backward(gaussians, camera, render(gaussians, camera), d_rgb=np.ones((8, 6, 3)))
    with pytest.raises(WildSplatError, match="mean or solid depth"):
        render_backward(gaussians, camera, render(gaussians, camera), d_depth=np.ones((6, 8)))


@every_instruction_set
@pytest.mark.parametrize("case", ["empty", "behind", "faint"])
def test_nothing_to_draw_gives_the_background(case, instruction_set):
    gaussians = make_gaussians(0 if case == "empty" else 100)
    if case == "behind":
        gaussians = replace(gaussians, means=gaussians.means - [0, 0, 10])
    if case == "faint":
        gaussians = replace(gaussians, opacities=np.linspace(-1, 0.0039, 100))
    camera = make_camera(17, 13)
    frame = render(gaussians, camera, background=BACKGROUND, instruction_set=instruction_set)
    assert (frame.rgb == np.float32(BACKGROUND)).all()
    assert np.isnan(frame.depth).all()
    assert not frame.alpha.any()
    assert not render_backward(gaussians, camera, frame, d_rgb=frame.rgb).means.any()


@every_instruction_set
@pytest.mark.parametrize(
    ("name", "value"),
    [("quats", 0)] + [(name, value) for name in FIELDS for value in (np.nan, np.inf, -np.inf)],
)
def test_broken_gaussians_are_left_out(name, value, instruction_set):
    gaussians, camera = make_gaussians(90, 1), make_camera(40, 30)
    broken = getattr(gaussians, name).copy()
    rows = broken.reshape(90, -1)
    for index in range(0, 90, 3):
        rows[index, slice(None) if value == 0 else index // 3 % rows.shape[1]] = value
    sound = np.arange(90) % 3 > 0
    expected = Gaussians(**{field: getattr(gaussians, field)[sound] for field in FIELDS})
    gaussians = replace(gaussians, **{name: broken})

    frame = render(gaussians, camera, instruction_set=instruction_set)
    assert (frame.rgb == render(expected, camera, instruction_set=instruction_set).rgb).all()
    d = render_backward(gaussians, camera, frame, d_rgb=frame.rgb, instruction_set=instruction_set)
    assert all(np.isfinite(array).all() for array in vars(d).values())
    assert not getattr(d, name)[~sound].any()


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        ((20_000, 10), {}, "from 1 to 16384"),
        ((8, 8), {"background": (0, np.nan, 0)}, "background"),
        ((8, 8), {"background": (255, 255, 255)}, "background"),
        ((8, 8), {"background": 1}, "background"),
        ((8, 8), {"depth": "sharp"}, "depth='sharp' .* median or mean or solid"),
        ((8, 8), {"depth": True}, "depth=True"),
        ((8, 8), {"threads": -1}, "threads"),
        ((8, 8), {"instruction_set": "mmx"}, "baseline"),
    ],
)
def test_bad_requests_are_refused(size, options, message):
    with pytest.raises(WildSplatError, match=message):
        render(make_gaussians(3), make_camera(*size), **options)
