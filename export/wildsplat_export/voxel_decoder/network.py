"""The decoder's three engines. cpp/src/voxel_decoder/clues.h says what `clues` and `moves` hold."""

import torch
from torch import Tensor, nn

from wildsplat_export.compact.finish import CUES, SH_C0
from wildsplat_export.voxel_decoder.unet import SparseUnet, gathered

CLUES = CUES + 25
TOKEN_WIDTH, TOKEN_FEATURES, WIDTH = 384, 4, 16
MOST_SPLITS = 8
_CHANGES = slice(CUES - 9, CUES)  # three changes that could be made to the colour
_ABOVE_VOXEL, _PULLS = CUES + 7, CUES + 14


class Tokens(nn.Module):
    """`voxel_tokens`. It also tells the pipeline which grid the decoder was trained on."""

    grid: Tensor

    def __init__(self, voxel_size: float, splits: int) -> None:
        super().__init__()
        self.project = nn.Linear(TOKEN_WIDTH, TOKEN_FEATURES)
        self.register_buffer("grid", torch.tensor([voxel_size, splits]), persistent=False)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        # Narrow and bounded, since there are few real places, which could be learnt by heart.
        features = (0.1 * self.project(tokens)).tanh()
        # TensorRT wants each output to follow from an input.
        return features, self.grid + 0 * features[0, :2]


class _Readout(nn.Module):
    """Clues from -1 to 1, with the small changes of colour enlarged."""

    gains: Tensor

    def __init__(self) -> None:
        super().__init__()
        gains = torch.full((CLUES,), 1 / 127)
        gains[_CHANGES] *= 5
        self.register_buffer("gains", gains, persistent=False)

    def forward(self, clues: Tensor) -> Tensor:
        return (clues.float() - 128) * self.gains


class Voxels(nn.Module):
    """`voxel_unet`: each voxel's features, from its own clues and tokens and those around it."""

    def __init__(self) -> None:
        super().__init__()
        self.read = _Readout()
        self.stem = nn.Linear(CLUES, WIDTH)
        self.from_tokens = nn.Linear(TOKEN_FEATURES, WIDTH, bias=False)
        self.unet = SparseUnet(WIDTH)

    def forward(
        self,
        clues: Tensor,
        token_features: Tensor,
        taps: Tensor,
        tap_weights: Tensor,
        neighbours0: Tensor,
        neighbours1: Tensor,
        neighbours2: Tensor,
        members0: Tensor,
        members1: Tensor,
        parents0: Tensor,
        parents1: Tensor,
    ) -> Tensor:
        upsampled = (gathered(token_features, taps) * tap_weights[:, :, None]).sum(1)
        features = (3 * self.stem(self.read(clues)) + self.from_tokens(upsampled)).relu()
        neighbours = neighbours0, neighbours1, neighbours2
        return self.unet(features, neighbours, (members0, members1), (parents0, parents1))


def _mlp(hidden: int, outputs: int) -> nn.Sequential:
    first, second = nn.Linear(WIDTH + CLUES, hidden), nn.Linear(hidden, hidden)
    last = nn.Linear(hidden, outputs)
    for layer in (first, second):
        nn.init.kaiming_normal_(layer.weight)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True), last)


class Heads(nn.Module):
    """`voxel_heads`: each of a voxel's Gaussians. Untrained, they keep its closed-form parts."""

    most_growth = 0.6  # of the logarithm of a size, either way
    most_depth = 0.02  # the share of its distance that a Gaussian may move along its ray

    def __init__(self) -> None:
        super().__init__()
        self.read = _Readout()
        self.geometry = _mlp(32, 11)
        self.appearance = _mlp(24, 8)

    def forward(
        self,
        features: Tensor,
        clues: Tensor,
        moves: Tensor,
        means: Tensor,
        quats: Tensor,
        scales: Tensor,
        opacities: Tensor,
        sh: Tensor,
    ) -> tuple[Tensor, ...]:
        """New values of the last five arguments, in the same shapes."""
        known = self.read(clues)
        inputs = torch.cat([features, known], 1)
        # A row for each quantity, so that every operation runs along memory.
        changes = known[:, _CHANGES].T.contiguous().unflatten(0, (3, 3)) / 5
        on_shape, on_colour = known[:, _PULLS : _PULLS + 10].T.contiguous().split([7, 3])

        # An axis has no sign of its own, so the network says how far to follow each gradient.
        steps, free = self.geometry(inputs).T.float().contiguous().split([7, 4])
        slide, nearer, shrink, turn, fainter = (2 * steps * on_shape).split([2, 1, 2, 1, 1])
        growth, farther, boldness = free.split([2, 1, 1])
        shift = torch.cat([-slide.tanh(), self.most_depth * (0.1 * (farther - nearer)).tanh()])
        stretch = (self.most_growth * (growth - shrink).tanh()).exp()
        w, x, y, z = quats.T
        turned = quats.T - 0.3 * turn * torch.stack([-z, y, -x, w])
        odds = (opacities / (1 - opacities).clamp(min=1e-4)).clamp(min=1e-4).log()

        mix, tone = self.appearance(inputs).T.float().contiguous().split([3, 5])
        mending, tinting, contrast, dimming, fading = tone
        colour = sh.T
        mended = mending * on_colour.mean(0) + tinting * on_colour
        change = (mix[:, None] * changes).sum(0) + 0.2 * (
            contrast * known[:, _ABOVE_VOXEL] - mended
        )
        colour = colour + change / SH_C0 + 0.1 * dimming * (colour + 0.5 / SH_C0)
        colour = colour + 0.3 * fading * (colour.mean(0) - colour)
        return (
            means + (shift.T[:, :, None] * moves).sum(1),
            (turned / (1 + 0.09 * turn * turn).sqrt()).T,
            scales * torch.cat([stretch, stretch[1:]]).T,
            (odds + 2 * (boldness - fainter)[0]).sigmoid().clamp(0.002, 0.99),
            colour.T.clamp(-0.5 / SH_C0, 0.5 / SH_C0),
        )


class VoxelDecoder(nn.Module):
    """Its weights fit any grid, so one run can start another with other sizes or splits."""

    def __init__(self, voxel_size: float, splits: int) -> None:
        super().__init__()
        self.tokens, self.voxels, self.heads = Tokens(voxel_size, splits), Voxels(), Heads()
