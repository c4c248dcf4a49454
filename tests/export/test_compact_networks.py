"""The arithmetic of each network, against answers worked out another way."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from wildsplat_export.compact import examples
from wildsplat_export.compact.appearance import Appearance, Arithmetic, Match
from wildsplat_export.compact.completion import Completion
from wildsplat_export.compact.filters import Fill, pixel_centres
from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.graphs import GRAPHS
from wildsplat_export.compact.guess import HYPOTHESES, Guess
from wildsplat_export.compact.patches import transformed
from wildsplat_export.compact.surfels import Lift, Merge, Splat
from wildsplat_export.compact.surroundings import with_surroundings

SPECS = {spec.name: spec for spec in GRAPHS}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "argument"),
    [("completion", "tokens"), ("merge", "surfels"),
     ("splat", "surfels"), ("lift", "pixels"), ("appearance", "look_tokens")],
)  # fmt: skip
def test_gradients_reach_the_inputs_that_training_will_learn(name, argument):
    inputs = SPECS[name].inputs(0)
    inputs[argument].requires_grad_()
    outputs = SPECS[name].module()(**inputs)
    sum((output * torch.rand_like(output)).sum() for output in outputs).backward()
    assert inputs[argument].grad.isfinite().all()
    assert inputs[argument].grad.abs().max() > 0


def test_fill_keeps_what_is_known_and_continues_it():
    values, weight = torch.rand(2, 40, 50), torch.zeros(40, 50)
    values[1, :, :10], weight[:, :10] = 0.25, 1
    filled = Fill()(values, weight)
    assert torch.allclose(filled[:, :, :10], values[:, :, :10], atol=1e-6)
    assert torch.allclose(filled[1], torch.tensor(0.25), atol=1e-5)


@pytest.mark.parametrize("guess", [0, 1.03])
def test_completion_continues_a_slanted_wall_and_lays_ground_on_the_floor(guess):
    u, v = (axis[0, 0] for axis in pixel_centres(torch.empty(1, 1, 60, 80)))
    wall, floor = 1 + 0.3 * u, (12 * (v - 0.6)).clamp(min=0)
    ground = (floor > wall).float()
    known = (1 - ground) * ((u - 0.5).abs() > 0.15)
    anchors = torch.stack([u, v, wall, known], -1)[2::5, 2::5].flatten(0, 1)
    tokens = torch.ones(12, 16, 384)
    dense, slopes = Completion()(
        wall * known, known, guess * wall, ground, floor, tokens, anchors, torch.ones(192, 384)
    )
    assert (dense / wall.max(floor) - 1).abs().max() < 0.01
    assert slopes[0, 10, 40] == pytest.approx(0.3 / 80, rel=0.1)


def test_lifted_surfels_span_their_pixels_on_the_surface():
    pixels = torch.tensor([[20.5, 7.5, 0.5, 0.002, -0.003]], dtype=torch.float64).T
    unproject = torch.randn(3, 4, dtype=torch.float64)

    def point(dx, dy):
        x, y, inverse_depth, slope_x, slope_y = pixels[:, 0].tolist()
        z = 1 / (inverse_depth + dx * slope_x + dy * slope_y)
        return unproject @ unproject.new_tensor([(x + dx) * z, (y + dy) * z, z, 1])

    expected = [point(0, 0), point(0.5, 0) - point(-0.5, 0), point(0, 0.5) - point(0, -0.5)]
    assert torch.allclose(Lift()(pixels, unproject)[:, 0], torch.cat(expected), atol=1e-4)


def test_a_gaussian_has_the_shape_of_its_surfel():
    surfels = torch.randn(9, 200)
    surfels[3:, :3] = torch.tensor([[1.0, 0, 0, 0, 1, 0], [0, 1, 0, 1, 0, 0], [0, 0, 2, 0, 1, 0]]).T
    means, quats, scales = (array.numpy() for array in Splat()(surfels))
    axes = (Rotation.from_quat(quats, scalar_first=True).as_matrix() * scales[:, None])[..., :2]
    spans = Splat.spread * surfels[3:].T.reshape(-1, 2, 3).numpy()
    np.testing.assert_array_equal(means, surfels[:3].T)
    np.testing.assert_allclose(axes @ axes.mT, spans.mT @ spans, atol=1e-3)


def test_merging_a_square_of_surfels_gives_one_of_twice_the_side():
    centres = torch.tensor([[0.0, 0, 5], [1, 0, 5], [0, 1, 5], [1, 1, 5], [9, 9, 9]])
    surfels = torch.cat([centres, torch.tensor([1.0, 0, 0, 0, 1, 0]).expand(5, 6)], 1).T
    colours = torch.rand(3, 5)
    merged, mixed = Merge()(surfels, colours, torch.tensor([0, 0, 0, 0, 1]), torch.tensor([0, 4]))
    assert torch.allclose(merged[:3].T, torch.tensor([[0.5, 0.5, 5], [9, 9, 9]]))
    assert torch.allclose(merged[3:].view(2, 3, 2).norm(dim=1), torch.tensor([2.0, 1]), atol=1e-3)
    assert torch.allclose(mixed[:, 0], colours[:, :4].mean(1))


def test_completion_keeps_a_guess_that_lies_far_behind_what_is_known():
    inputs = examples.completion(1)
    known = torch.zeros_like(inputs["weight"])
    known[:, :15] = 1
    inputs["anchors"][:, 2] = 1
    inputs |= {
        "inverse_depth": known,
        "weight": known,
        "guess": 0.3 + 0 * known,
        "ground": 0 * known,
    }
    dense, _ = Completion()(**inputs)
    assert torch.allclose(dense, 0.3 + 0.7 * known, atol=1e-4)


def test_a_guess_takes_one_of_two_surfaces_and_in_doubt_the_far_one():
    hypotheses = torch.linspace(-1, 1, HYPOTHESES).exp()
    belief = torch.zeros(3, HYPOTHESES)
    belief[:, 10], belief[:, 40] = torch.tensor([[0, 0.2, 0.5], [1, 0.8, 0.5]])
    found, certainty = Guess().decide(belief, hypotheses)
    assert torch.allclose(found, hypotheses[[40, 40, 10]], rtol=1e-4)
    assert certainty[0] == 1 > certainty[1] > certainty[2]


def test_finishing_leaves_the_backdrop_alone_and_starts_by_changing_nothing():
    inputs = examples.finish(0)
    inputs["cues"][:10, 0], inputs["cues"][10:, 0] = 128, 255
    before = [inputs[name] for name in ("scales", "opacities", "sh")]
    outputs = zip(before, Finish()(**inputs), SPECS["finish"].module()(**inputs), strict=True)
    for given, untrained, trained in outputs:
        assert torch.allclose(untrained, given, atol=1e-5)
        assert torch.allclose(trained[:10], given[:10], atol=1e-5)
        assert not torch.allclose(trained[10:], given[10:], atol=1e-3)


@pytest.mark.parametrize("network", [Arithmetic, Appearance])
def test_untrained_appearance_carries_each_patchs_own_change_indoors(network):
    scene = examples.match(0)
    solid = scene["colours"][:, 1] == 0
    tokens, colours = scene["tokens"][solid], scene["colours"][solid]
    change = torch.rand(len(tokens), 1) + 0.3
    lit = colours.clone()
    lit[:, 4:7] *= change
    lit[:, 7:10] *= change**2
    look = [torch.cat([rows[:1], rows]) for rows in (tokens, lit)]  # after the class token
    transforms = network()(tokens, colours, *look, Match()(tokens, colours, *look))
    assert torch.allclose(transformed(transforms, colours[:, 4:7]), lit[:, 4:7], atol=1e-3)


@pytest.mark.parametrize("outdoors", [True, False])
def test_only_doubtful_guesses_outdoors_take_the_references_surroundings(outdoors):
    def patch(layer, grey, confirmed=0.0, certainty=0.0):
        flags = [float(layer == index) for index in range(3)]
        return [1, *flags, *[grey] * 3, *[grey * grey] * 3, 0.5, confirmed, certainty, 0]

    # A confirmed wall, a guessed wall, a guessed tree, and a tree whose depth is fairly sure.
    scene = torch.tensor([patch(2, 0.7, 1, 1), patch(2, 0.7), patch(2, 0.7), patch(2, 0.7, 0, 0.8)])
    look = torch.tensor([patch(2, 0.8), patch(2, 0.1), patch(0 if outdoors else 1, 0.9)])
    likeness = torch.tensor([[0.9, 0.1, -1], [0.8, 0.1, -1], [0.1, 0.6, -1], [0.1, 0.6, -1]])
    matched = torch.zeros(3, 9)
    matched[:, 7:] = torch.tensor([[1, 0.9], [0, 0.6], [0, 0.5]])
    unchanged = torch.tensor([[1.0, 1, 1, 0, 0, 0, 0]]).expand(4, -1)
    found = with_surroundings(unchanged, scene, look, matched, likeness)
    greys = transformed(found, scene[:, 4:7])[:, 0]
    assert greys[[0, 1, 3]].tolist() == pytest.approx([0.7] * 3, abs=1e-4)
    assert greys[2] < 0.25 if outdoors else greys[2] == pytest.approx(0.7)
