"""The encoder, and the blocks that attend in turn within each view and across all of them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from wildsplat_export.dinov2 import PATCH, Dinov2, learned_tokens, stacked_blocks
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.reference_view import select_reference
from wildsplat_export.one_pass.rope import Rope, grid_positions


@dataclass(frozen=True)
class TrunkState:
    """The trunk between two alternating blocks. It can be continued any number of times."""

    tokens: Tensor  # [B, S, special + rows * columns, C]; the camera's is first
    rows: int
    columns: int
    done: int = 0  # alternating blocks that have run
    tapped: tuple[tuple[Tensor, Tensor], ...] = ()  # the input and output of each tap so far

    @property
    def camera_feature(self) -> Tensor:
        """[B, S, 2C], of a finished state."""
        return torch.cat([tokens[:, :, 0] for tokens in self.tapped[-1]], dim=-1)


class Trunk(nn.Module):
    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Dinov2(config.encoder)
        # Index 0 of axis 1 is for the reference view, and index 1 for the others.
        self.camera_token = learned_tokens(1, 2, 1, config.width)
        if config.registers:
            self.register_token = learned_tokens(1, 2, config.registers, config.width)
        self.blocks = stacked_blocks(config.alternating)

    def forward(self, images: Tensor) -> TrunkState:
        return self.advance(self.start(images))

    def start(self, images: Tensor, given: tuple[Tensor, Tensor] | None = None) -> TrunkState:
        """Encode RGB in 0..1, [B, S, 3, H, W].

        `given` holds camera tokens [B, S, C], and a mask [B] of the scenes that are to use them.
        """
        scenes, views, _, height, width = images.shape
        *lower, last = self.encoder.blocks
        tokens = self.encoder.embed(images.flatten(0, 1))
        for block in lower:
            tokens = block(tokens)
        reference = select_reference(
            tokens[:, 0].unflatten(0, (scenes, views)), self.config.reference
        )
        tokens = last(tokens)

        learned: Tensor = self.camera_token
        if not self.config.is_da3:
            tokens = self.encoder.norm(tokens)
            learned = torch.cat([learned, self.register_token], dim=2)
        special = torch.where(reference[..., None, None], learned[:, :1], learned[:, 1:])
        if given:
            special = torch.where(given[1][:, None, None, None], given[0][:, :, None], special)
        patches = tokens[:, special.shape[2] :].unflatten(0, (scenes, views))
        return TrunkState(torch.cat([special, patches], dim=2), height // PATCH, width // PATCH)

    def advance(self, state: TrunkState, stop: int | None = None) -> TrunkState:
        """Run the alternating blocks from `state.done` up to `stop`, by default all the rest."""
        config, tokens, tapped = self.config, state.tokens, state.tapped
        stop = config.depth if stop is None else stop
        positions = grid_positions(state.rows, state.columns, 1 + config.registers, tokens.device)
        # Across views, DA3 tells patches from camera tokens but not from each other.
        across = (positions.clamp(max=1) if config.is_da3 else positions).repeat(tokens.shape[1], 1)
        frame_rope, global_rope = (
            Rope(p, config.width // config.heads) for p in (positions, across)
        )
        for index in range(state.done, stop):
            before = tokens
            if self.is_global(index):
                tokens = self.blocks[index](tokens.flatten(1, 2), global_rope).view_as(before)
            else:
                tokens = self.blocks[index](tokens.flatten(0, 1), frame_rope).view_as(before)
            tapped += ((before, tokens),) * config.taps.count(index)
        return replace(state, tokens=tokens, done=stop, tapped=tapped)

    def is_global(self, index: int) -> bool:
        return (self.config.depth - index) % 2 == 1

    def taps(self, state: TrunkState) -> list[Tensor]:
        """What the dense heads read: four maps [B, S, rows, columns, 2C]."""
        maps = []
        for pair in state.tapped:
            before, after = (tokens[:, :, 1 + self.config.registers :] for tokens in pair)
            after = self.encoder.norm(after) if self.config.is_da3 else after
            maps.append(
                torch.cat([before, after], dim=-1).unflatten(2, (state.rows, state.columns))
            )
        return maps
