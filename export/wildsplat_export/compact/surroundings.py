"""Outdoors, what a scene knows least of takes its colours from the reference itself.

A reference's sky is not the scene's sky in another light, and nor are its trees and streets the
scene's guessed ones. For those, the reference's colours are a better guess than a change of ours.
"""

import torch
from torch import Tensor, nn

from wildsplat_export.compact.patches import (
    CERTAINTY,
    CONFIRMED,
    GROUND,
    LAYER,
    MEAN,
    ON_BACKDROP,
    SKY,
    STRUCTURE,
    attention,
    transformed,
)

_SKY_SHARE, _GROUND_SHARE, _GUESS_SHARE, _LOST_CONTRAST = 0.25, 0.6, 0.85, 0.3


def with_surroundings(
    transforms: Tensor, colours: Tensor, look: Tensor, matched: Tensor, likeness: Tensor
) -> Tensor:
    """Moves the sky and unconfirmed ground towards the look's, and guesses to its surroundings.

    Those are the look's structures that resemble nothing which stereo confirmed.
    """
    confirmed = (2 * matched[:, 7]).clamp(max=1.0)[None]
    familiar = confirmed * matched[:, 8]
    logits = 20 * look[:, LAYER].T - nn.functional.pad(familiar / 0.08, (0, 0, 2, 0))
    sky, ground, surroundings = (attention(logits, look) @ look[:, MEAN]).split(1)

    outdoors = (20 * look[:, SKY].mean()).clamp(max=1.0)
    unconfirmed = (-colours[:, CONFIRMED] / 0.08).exp()
    doubt = unconfirmed * (1.3 - 2 * colours[:, CERTAINTY]).clamp(0.0, 1.0)
    # A guessed wall of the building that the look shows is no part of the surroundings.
    strange = (1.5 - (likeness * confirmed).amax(1, keepdim=True) / 0.45).clamp(0.0, 1.0)
    guessed = colours[:, STRUCTURE] * (doubt * strange).max(colours[:, ON_BACKDROP])
    guessed = guessed * outdoors * look[:, STRUCTURE].amax(0)

    gain, _, fading = transforms.split([3, 3, 1], 1)
    before = transformed(transforms, colours[:, MEAN])
    after = before + _GUESS_SHARE * guessed * (surroundings - before)
    darkening = ((after + 0.05) / (before.relu() + 0.05)).clamp(0.2, 1.0)
    gain = gain * (1 - _LOST_CONTRAST * guessed) * darkening
    after = after + _SKY_SHARE * outdoors * colours[:, SKY] * (sky - after)
    lying = colours[:, GROUND] * unconfirmed.max(colours[:, ON_BACKDROP])
    lying = _GROUND_SHARE * lying * outdoors * look[:, GROUND].amax(0)
    after, gain = after + lying * (ground - after), gain * (1 - _GROUND_SHARE * lying)
    scaled = transformed(torch.cat([gain, 0 * gain, fading], 1), colours[:, MEAN])
    return torch.cat([gain, after - scaled, fading], 1)
