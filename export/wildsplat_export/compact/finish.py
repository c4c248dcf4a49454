"""The `finish` engine: each Gaussian's opacity, size and colour, from the evidence for it.

cpp/src/building/{surfels.h,finish.cpp} say what `cues` and `feedback` hold.
"""

import torch
from torch import Tensor, nn

CUES, FEEDBACK = 26, 8
SH_C0 = 0.28209479177387814
_FACTS = 17  # the cues before the three changes of colour


class Finish(nn.Module):
    """Changes nothing until it is trained."""

    most_growth = 0.4  # of the logarithm of a size, either way; more turns every guess into fog

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(_FACTS + 19, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.head = nn.Linear(width, 7)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, cues: Tensor, feedback: Tensor, scales: Tensor, opacities: Tensor, sh: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """New scales [N, 3], opacities [N] and constant harmonics [N, 3]."""
        # A row for each quantity, so that every operation runs along memory.
        facts, changes = ((cues.float().T - 128) / 127).split([_FACTS, CUES - _FACTS])
        changes = changes.unflatten(0, (3, 3))
        pixels, most, sums, views = feedback.T.split([1, 1, 5, 1])
        means = sums / (pixels + 0.05)
        error, odds = means[:1], (opacities / (1 - opacities).clamp(min=1e-4)).log()[None]
        squashed = torch.cat(
            [15 * means[:2], 150 * means[2:], 8 * changes.mean(1), 10 * changes.abs().mean(1)]
        )
        seen = [
            0.5 * (pixels + 0.02).log(),
            most / (pixels + 0.02),
            views / (views + 2),
            (pixels > 0).float(),
        ]
        colour = sh.T
        tone = [
            0.5 * colour.mean(0, keepdim=True),
            colour[2:] - colour[:1],
            0.3 * odds,
            error.abs().sqrt(),
        ]
        inputs = torch.cat([2 * facts, 3 * squashed / (1 + squashed.abs()), *seen, *tone])

        outputs = self.head(self.layers(inputs.T)).T.float() * facts[:1]
        growth, boldness, mix, mending, dimming = outputs.split([1, 1, 3, 1, 1])
        change = (mix[:, None] * changes).sum(0) - mending * error
        colour = colour + change / SH_C0 + 0.1 * dimming * (colour + 0.5 / SH_C0)
        return (
            scales * (self.most_growth * growth.T.tanh()).exp(),
            (odds + 2 * boldness).sigmoid()[0].clamp(0.002, 0.99),
            colour.T.clamp(-0.5 / SH_C0, 0.5 / SH_C0),
        )
