import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from skimage.transform import SimilarityTransform

from wildsplat_export.evaluation import poses
from wildsplat_export.evaluation.likeness import psnr, ssim
from wildsplat_export.evaluation.lpips import Lpips


@pytest.fixture
def pair():
    y, x = torch.meshgrid(torch.arange(40.0), torch.arange(56.0), indexing="ij")
    image = torch.stack([x / 5, y / 3, (x + y) / 7]).sin()[None] / 2 + 0.5
    return image, 0.8 * image.roll(2, 3)


def test_psnr_and_ssim_agree_with_scikit_image(pair):
    a, b = (image[0].numpy() for image in pair)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0}
    with torch.autocast("cpu", torch.bfloat16):
        assert psnr(*pair).item() == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-4)
        expected = structural_similarity(a, b, data_range=1, **options)
        assert ssim(*pair).item() == pytest.approx(expected, abs=1e-4)


def test_lpips_agrees_with_its_authors_package(pair):
    lpips, (image, other) = Lpips(), pair
    assert lpips(image, image).item() == 0
    distance = lpips(image.requires_grad_(), other)
    assert distance.item() == pytest.approx(0.1081, abs=2e-4)  # from lpips 0.1.4, net="vgg"
    distance.backward()
    assert lpips(image - 0.005 * image.grad.sign(), other) < distance


def posed(rotations, centres):
    matrices = np.tile(np.eye(4), (len(centres), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations.as_matrix(), centres
    return np.linalg.inv(matrices)


def test_poses_are_judged_whatever_their_frame_and_scale():
    rotations, centres = Rotation.random(5, rng=0), np.random.default_rng(0).normal(size=(5, 3))
    turn = Rotation.random(rng=1)
    true, found = posed(rotations, centres), posed(turn * rotations, 3 * turn.apply(centres) + 7)
    assert np.max(poses.pair_errors(found, true)) < 1e-6
    assert poses.trajectory_error(found, true) < 1e-6
    assert poses.scale_between(found, true) == pytest.approx(3)


def test_pair_errors_are_angles():
    true = posed(Rotation.identity(2), [[0, 0, 0], [1, 0, 0]])
    found = posed(Rotation.from_euler("z", [[0], [4]], degrees=True), [[0, 0, 0], [1, 1, 0]])
    assert np.ravel(poses.pair_errors(found, true)) == pytest.approx([4, 41])
    assert poses.pair_errors(true[[0, 0]], true)[1] == 180
    assert poses.areas_under_curve(np.array([0, 5, 180])) == pytest.approx(
        {"auc5": 1 / 3, "auc10": 1 / 2, "auc30": 11 / 18}
    )


def test_trajectory_error_allows_no_mirror():
    centres = np.random.default_rng(0).normal(size=(6, 3))
    mirrored, upright = centres * [-2, 2, 2], Rotation.identity(6)
    aligned = SimilarityTransform.from_estimate(mirrored, centres)(mirrored)
    expected = np.sqrt(np.square(aligned - centres).sum(1).mean())
    error = poses.trajectory_error(posed(upright, mirrored), posed(upright, centres))
    assert error == pytest.approx(expected)
    assert error > 0.1
