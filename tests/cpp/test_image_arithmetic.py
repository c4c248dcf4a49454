"""The vectorised stages of the pipeline, against answers worked out another way."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, uniform_filter

CPP = Path(__file__).parents[2] / "cpp"
SOURCES = ("depth/peak", "depth/volume", "image/resample", "image/segment")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = tmp_path_factory.mktemp("arithmetic") / "program"
    sources = [
        *(CPP / f"src/{name}.cpp" for name in SOURCES),
        CPP.parent / "tests/cpp/image_arithmetic.cpp",
    ]
    flags = ["-std=c++20", "-fsanitize=address", f"-I{CPP}/include", f"-I{CPP}/src"]
    subprocess.run(["c++", *flags, *sources, "-o", program], check=True)

    def call(operation, numbers, *arrays):
        data = b"".join(np.asarray(array, np.float32).tobytes() for array in arrays)
        words = [program, operation, *map(str, numbers)]
        output = subprocess.check_output(words, input=data, env={"ASAN_OPTIONS": "detect_leaks=0"})
        return np.frombuffer(output, np.float32)

    return call


@pytest.fixture
def random():
    return np.random.default_rng(0)


def sweep(size, count):
    """A surface, scales and offsets, for inverse depths from 0 to 1.875."""
    steps = np.linspace(0, 1.875, count)
    return np.ones(size), 0.25 * steps + 1, 0.75 * steps - 1


@pytest.mark.parametrize("size", [(1, 1), (9, 14), (18, 11), (74, 58), (50, 7)])
def test_resizing_agrees_with_pillow(run, random, size):
    planes = random.random((2, 37, 29), np.float32)
    found = run("resize", (37, 29, *size), planes).reshape(2, *size)
    expected = [Image.fromarray(p).resize(size[::-1], Image.Resampling.BILINEAR) for p in planes]
    assert np.allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (6, 4), (3, 5), (12, 37)])
def test_blurring_takes_the_mean_of_what_lies_inside_the_image(run, random, size):
    planes = random.random((2, *size))
    sums, counts = (
        uniform_filter(x, (1, 5, 5), mode="constant") for x in (planes, np.ones_like(planes))
    )
    assert np.allclose(run("blur", (*size, 2), planes), (sums / counts).ravel(), atol=1e-5)


def test_features_ignore_exposure(run, random):
    grey, mask = random.random((20, 30)), np.ones((20, 30))
    ours, theirs = (run("features", grey.shape, image, mask) for image in (grey, 0.1 + 0.4 * grey))
    assert np.allclose(ours, theirs, atol=0.05)
    assert ours.std() == pytest.approx(1, abs=0.1)


def test_scores_are_squared_correlations_that_peak_at_the_walls_depth(run, random):
    height, width = size = 22, 38
    wall = gaussian_filter(random.normal(size=size), 0.7)
    wall /= wall.std()
    reference = wall * (np.arange(width) >= 8)  # as where the sky is masked
    # The source sees a point at inverse depth 1 four pixels to the right.
    source, projection = np.roll(wall, 4, 1), np.eye(3, 4)
    projection[0, 3] = 4 / width
    projection[:2, 2] = 0.25 / width, 0.25 / height  # the middle of a texel
    inputs = (*sweep(size, 16), reference, source, projection)
    scores = run("scores", (*size, 16), *inputs).reshape(height // 2, width // 2, 16)

    texels = Image.fromarray(source.astype(np.float32)).resize((2 * width, 2 * height), 2)
    texels = np.pad(np.array(texels)[1:-1, 1:-1], ((1, 1), (1, 17)))

    def pooled(values):
        return uniform_filter(values, 6, mode="constant")[1::2, 1::2]

    for step in range(16):
        warped = texels[1::2, 1 + step :: 2][:, :width]
        energy = (pooled(reference**2) + 0.02) * (pooled(warped**2) + 0.02)
        expected = pooled(warped * reference).clip(0) ** 2 / energy
        assert np.allclose(scores[:, 4:, step], expected[:, 4:], atol=1e-4)
    assert not scores[:, :3].any()
    assert scores[1:-1, 5:-4].mean((0, 1)).argmax() in (7, 8)  # the texels either side of it
    assert scores[1:-1, 5:-4, [0, 15]].mean() < 0.1


def test_a_broken_projection_stays_within_the_source(run, random):
    size, projection = (8, 8), np.eye(3, 4)
    projection[0, 0], projection[1, 1] = np.nan, np.inf
    features = random.normal(size=size)
    assert not run("scores", (*size, 16), *sweep(size, 16), features, features, projection).any()


@pytest.mark.parametrize("count", [16, 96])
def test_the_peak_overrules_a_lone_outlier_and_keeps_an_edge(run, random, count):
    near, size = count // 3, (42, 30)
    volume = 0.3 * random.random((21, 15, count))
    volume[:, :8, near] += 0.4
    volume[:, 8:, near + 6] += 0.4
    volume[4, 3, 0] = 1
    found = run("peaks", (*size, count), *sweep(size, count), volume).reshape(21, 15)
    depths = np.linspace(0, 1.875, count)
    assert np.abs(found[:, :7] - depths[near]).max() < depths[1]
    assert np.abs(found[:, 9:] - depths[near + 6]).max() < depths[1]


def test_segment_snaps_the_skyline_to_the_colour_edge(run, random):
    image = random.random((3, 112, 112)) * 0.4 + 0.2
    image[:, :51] = np.reshape([0.7, 0.8, 0.95], (3, 1, 1))
    classes = np.zeros((4, 8, 8))
    classes[0, :3], classes[0, 3] = 1, 0.5
    classes[3] = 1 - classes[0]
    sky = run("segment", (112, 112, 8, 8), image, classes).reshape(4, 112, 112)[0] > 0.5
    assert sky[:51].all()
    assert not sky[51:].any()
