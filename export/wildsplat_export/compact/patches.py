"""The columns of a patch's `colours`, and what every rule of appearance does with patches.

`colours` are [N, 14]: coverage, three layer flags, six moments, and the patch's standing (height
in its photo, confirmed share, certainty of depth, and whether it lies on the backdrop). A look's
first patch is the whole photo's class token.
"""

from torch import Tensor

from wildsplat_export.compact.anchors import cosines

TOKEN = 384
LAYER, MOMENTS, MEAN, STANDING = slice(1, 4), slice(4, 10), slice(4, 7), slice(10, 14)
SKY, GROUND, STRUCTURE = (slice(i, i + 1) for i in range(1, 4))
HEIGHT, CONFIRMED, CERTAINTY, ON_BACKDROP = (slice(i, i + 1) for i in range(10, 14))


def likeness_of(
    tokens: Tensor, colours: Tensor, other_tokens: Tensor, other_colours: Tensor
) -> Tensor:
    """The cosine of two patches' tokens, less 1 if their layers differ."""
    return cosines(tokens, other_tokens) + colours[:, LAYER] @ other_colours[:, LAYER].T - 1


def attention(logits: Tensor, colours: Tensor) -> Tensor:
    return (logits + colours[:, 0].log()).softmax(1)


def transformed(transforms: Tensor, colours: Tensor) -> Tensor:
    """What restyling does to `colours` [..., 3], before it clamps them."""
    gain, bias, fading = transforms.split([3, 3, 1], -1)
    return gain * (colours + fading * (colours.mean(-1, keepdim=True) - colours)) + bias
