"""The `guess` engine: a depth for each token, from everything short of a stereo match.

It sees tokens only through their cosines, so what it learns on generated scenes carries over to
photos. cpp/src/depth/{guess,testimony} say what `cells` and `testimony` hold.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wildsplat_export.compact.anchors import cosines, influence, plane_depths
from wildsplat_export.compact.filters import shifted

HYPOTHESES = 48
CELL_WIDTH, TESTIMONY_WIDTH = 11, 12
_KERNELS = ((0.08, 0.06), (0.04, 0.25), (0.15, 0.5), (1.0, 0.03))  # temperature, radius
_VOXEL_CUES, _CELL_CUES, _POOLS = 33, 12, 4


class Cues(NamedTuple):
    """The fixed part of the work, which training caches."""

    voxels: Tensor  # [N, D, _VOXEL_CUES]
    cells: Tensor  # [N, _CELL_CUES]
    places: Tensor  # [N, 2]
    likeness: Tensor  # [N, N]


def rank_among(levels: Tensor, values: Tensor) -> Tensor:
    """The fractional index of each of `values` in rising `levels`."""
    return ((values[:, None] - levels[:-1]) / (levels[1:] - levels[:-1])).clamp(0, 1).sum(1)


def _ranks(levels: Tensor) -> Tensor:
    return torch.ones_like(levels).cumsum(0) - 1


def _log(values: Tensor) -> Tensor:
    return values.clamp(min=1e-20).log()


def cues_of(
    tokens: Tensor,
    cells: Tensor,
    hypotheses: Tensor,
    testimony: Tensor,
    anchors: Tensor,
    anchor_tokens: Tensor,
) -> Cues:
    u, v, known, sky, ground, transient, floor, centre, descent, measured, zoom = cells.T
    levels, ranks = hypotheses.log(), _ranks(hypotheses)
    counts, sums, rest = testimony.split([5, 3, 4], 2)
    planes = [counts.log1p(), 2 * sums / (counts[..., 4:] + 0.2), 2 * rest.clamp(min=1e-12).sqrt()]

    likeness = cosines(tokens, anchor_tokens) - 1
    homes = (1 - (rank_among(levels, anchors[:, 2].log())[:, None] - ranks).abs()).relu()
    voxels, masses = [], []
    for index, kernel in enumerate(_KERNELS):
        say = influence(u, v, likeness, anchors, *kernel)
        density = say @ homes
        mass = density.sum(1, keepdim=True).clamp(min=1e-20)
        voxels += [
            2 * (density / mass).clamp(min=1e-12).sqrt(),
            0.15 * _log(density).clamp(min=-20) + 1.5,
        ]
        masses.append(0.2 * mass[:, 0].log() + 1)
        if index < 3:
            offset = ranks - rank_among(levels, _log(plane_depths(u, v, say, anchors)))[:, None]
            voxels += [(offset / 4).tanh(), 2 / (1 + offset * offset)]

    under = floor[:, None] / hypotheses  # above 1, the point is under the ground
    nearer = levels - centre.log()[:, None]
    previous, following = shifted(levels, 0)
    step = (following - previous).expand_as(nearer)
    voxels += [under.clamp(max=2), (10 * (under - 1)).tanh(), 2 / (1 + ((under - 1) / step) ** 2)]
    voxels += [nearer, (5 * nearer).tanh(), nearer.abs(), 0.7 * step.log() + 1.5]
    return Cues(
        torch.cat([*planes, torch.stack(voxels, 2)], 2),
        torch.stack([v, known, sky, ground, transient, 4 * descent, measured, zoom, *masses], 1),
        cells[:, :2],
        cosines(tokens, tokens),
    )


class Round(nn.Module):
    """Each token hears which depths its neighbours, its likes, its column and its row favour."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vote = nn.Linear(width, _POOLS)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(3 * _POOLS, width, bias=False)
        self.context = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, state: Tensor, pools: Tensor) -> Tensor:
        votes = pools @ self.vote(state).permute(2, 0, 1).softmax(2)
        previous, following = shifted(votes, 2)
        heard = torch.cat([4 * votes, 2 * (previous + following), votes.cumsum(2)]).permute(1, 2, 0)
        context = self.context(state.mean(1, keepdim=True))
        return state + self.out((self.own(state) + self.heard(heard) + context).relu())


class Guess(nn.Module):
    tolerance = 0.1  # in log depth; beyond it, the cost of an error grows ever more slowly
    too_near = 1.5  # such an error costs more, since the surface then hides others

    def __init__(self, width: int = 24, rounds: int = 3) -> None:
        super().__init__()
        self.voxel = nn.Linear(_VOXEL_CUES, width)
        self.cell = nn.Sequential(nn.Linear(_CELL_CUES, width), nn.ReLU(), nn.Linear(width, width))
        self.rounds = nn.ModuleList(Round(width) for _ in range(rounds))
        self.score = nn.Linear(width, 1)
        # For each pool, the logarithms of the weights of likeness, and of distance across and down.
        self.pools = nn.Parameter(
            torch.tensor([[6.0, 300, 300], [15, 10, 10], [4, 1000, 20], [6, 20, 1000]]).log()
        )

    def forward(
        self,
        tokens: Tensor,
        cells: Tensor,
        hypotheses: Tensor,
        testimony: Tensor,
        anchors: Tensor,
        anchor_tokens: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The inverse depth of each of N tokens, and how sure it is, from 0 to 1."""
        cues = cues_of(tokens, cells, hypotheses, testimony, anchors, anchor_tokens)
        return self.decide(self.logits(cues).softmax(1), hypotheses)

    def logits(self, cues: Cues) -> Tensor:
        du, dv = ((axis[:, None] - axis) for axis in cues.places.T)
        terms = torch.stack([cues.likeness - 1, -du * du, -dv * dv])
        pools = torch.tensordot(self.pools.exp(), terms, 1).clamp(min=-40).softmax(2)
        state = (self.voxel(cues.voxels) + self.cell(cues.cells)[:, None]).relu()
        for step in self.rounds:
            state = step(state, pools)
        return self.score(state)[..., 0]

    def costs(self, errors: Tensor) -> Tensor:
        """Of errors in log inverse depth."""
        cost = (errors.abs() / self.tolerance).log1p()
        return cost * (1 + (self.too_near - 1) * (errors > 0))

    def decide(self, belief: Tensor, hypotheses: Tensor) -> tuple[Tensor, Tensor]:
        """The depth of least expected cost, refined by the belief next to it."""
        levels, ranks = hypotheses.log(), _ranks(hypotheses)
        expected = belief @ self.costs(levels - levels[:, None])
        near = (2 - (ranks - expected.argmin(1, keepdim=True)).abs()).clamp(0, 1)
        weights = functional.normalize(near * (belief + 1e-6), p=1, dim=1)
        return (weights @ levels).exp(), (-expected.amin(1)).exp()
