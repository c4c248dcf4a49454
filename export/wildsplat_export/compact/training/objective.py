"""What compact's pictures are trained for."""

from torch import Tensor

from wildsplat_export.evaluation.likeness import ssim

# Against the logarithm of the squared error, in which 0.23 is a decibel.
SSIM_WEIGHT = 3.0
DETAIL_WEIGHT = 0.5  # or blur would be the safest answer wherever a view is in doubt
LEAST_DETAIL = 0.85  # of the photo's edge strength


def missing_detail(ours: Tensor, theirs: Tensor) -> Tensor:
    """How far mean edge strengths fall short."""
    return (LEAST_DETAIL * theirs - ours).relu() / (theirs + 0.01)


def picture_losses(image: Tensor, photo: Tensor, usual_error: float) -> dict[str, Tensor]:
    """For a part [1, 3, H, W] of a photo whose mean squared error is about `usual_error`."""

    def edges(picture: Tensor) -> Tensor:
        grey = picture.mean(1)
        across, down = grey.diff(dim=2)[:, 1:], grey.diff(dim=1)[:, :, 1:]
        return (across * across + down * down + 1e-6).sqrt().mean()

    # Finishing can blur shapes as well as colours, so its detail counts double.
    return {
        "error": (image - photo).square().mean() / (usual_error + 1e-3),
        "ssim": SSIM_WEIGHT * (1 - ssim(image, photo)).mean(),
        "detail": 2 * DETAIL_WEIGHT * missing_detail(edges(image), edges(photo)),
    }
