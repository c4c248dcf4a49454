"""Fitting adapters to one set of photos and cameras."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from wildsplat_export.adaptation.adapters import for_cameras, whitening, with_adapters
from wildsplat_export.adaptation.cameras import Cameras, camera_loss, rotation_error
from wildsplat_export.adaptation.descent import Descent
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.one_pass.trunk import TrunkState
from wildsplat_export.one_pass.view_loop import each_view
from wildsplat_sdk.adaptation import Adaptation
from wildsplat_sdk.progress import Progress, silent

ACTIVITY = "adapting the network"
_PATIENCE, _GAIN = 5, 0.02  # it stops after this many steps that gain less than this share
_PHOTO_ROOM = 0.05  # about how much agreement a fit can add
_KEPT_FLOATS = 20  # by a block for its backward pass, for each channel of a token
_MOST_KEPT_BYTES = 1 << 30  # beyond this, the backward pass computes them again

Agreement = Callable[[Tensor], Tensor]  # of depth [S, H, W] with the photos, up to 1


@dataclass(frozen=True)
class Tuning:
    """`benchmarks/adaptation.py --tune` measures each against its neighbours."""

    rank: int = 32
    layers: float = 0.5  # the share of the alternating blocks, from the top
    translation: float = 0.01
    intrinsics: float = 0.03
    photometric: float = 0.1
    close_enough: float = 0.1  # degrees


class Fitted(NamedTuple):
    state: TrunkState  # finished
    cameras: Cameras
    error: float  # `rotation_error` of the trusted views
    steps: int = 0
    ending: str = ""


class Fit:
    """Runs the layers below the first adapter once, and the others for each step."""

    @torch.no_grad()
    def __init__(
        self, network: OnePass, images: Tensor, given: Cameras, trusted: Tensor, tuning: Tuning
    ) -> None:
        """`images` is [S, 3, H, W], and `trusted` lists the views whose cameras to fit."""
        self.network, self.images, self.given = network, images, given
        self.trusted, self.tuning = trusted, tuning
        depth = network.config.depth
        encoded = (given.world_to_camera[None], given.intrinsics[None])
        state = network.start(images[None], encoded if network.camera_encoder else None)
        first = depth - max(1, round(tuning.layers * depth))
        self.below = state = network.trunk.advance(state, first)
        downs = []
        for index in range(first, depth):
            norm = network.trunk.blocks[index].get_submodule("norm1")
            downs.append(whitening(norm(state.tokens[0]), tuning.rank))
            state = network.trunk.advance(state, index + 1)
        self.unadapted = self._judged(state)
        kept = 4 * _KEPT_FLOATS * state.tokens.numel() * len(downs)
        self.recompute = kept > _MOST_KEPT_BYTES
        self.twin, self.ups = with_adapters(network, downs, recompute=self.recompute)

    def trust(self, views: Tensor) -> None:
        self.trusted = views
        self.unadapted = self._judged(self.unadapted.state)

    def depth(self, state: TrunkState) -> Tensor:
        """[S, H, W], in the network's units."""

        def head(images: Tensor, *taps: Tensor) -> dict[str, Tensor]:
            return {"depth": self.network.depth_head(taps, images)[:, 0].exp()}

        again = partial(checkpoint, head, use_reentrant=False, preserve_rng_state=False)
        taps = (tap[0] for tap in self.network.trunk.taps(state))
        return each_view(again if self.recompute else head, self.images, *taps)["depth"]

    @torch.no_grad()
    def run(
        self, options: Adaptation, agreement: Agreement | None = None, progress: Progress = silent
    ) -> Fitted:
        """Leaves the best step's adapters in `twin`. `agreement` is for the photometric term."""
        best, steps, ending = self._descend(options, agreement, progress)
        for up, values in zip(self.ups, best, strict=True):
            up.copy_(values)
        fitted = self._judged(self.twin.trunk.advance(self.below))
        return fitted._replace(steps=steps, ending=ending)

    @torch.enable_grad()
    def _descend(
        self, options: Adaptation, agreement: Agreement | None, progress: Progress
    ) -> tuple[list[Tensor], int, str]:
        """The best up-projections, the steps taken, and why there were no more."""
        twin = self.twin if agreement else for_cameras(self.twin, self.below.tokens.shape[2])
        descent, tuning, given = Descent(self.ups), self.tuning, self.given.of(self.trusted)
        best, least, gained = [torch.zeros_like(up) for up in self.ups], torch.inf, 0
        start = time.monotonic()
        for step in range(options.steps + 1):
            progress(ACTIVITY, step / (options.steps + 1))
            now = self._judged(twin.trunk.advance(self.below))
            found = now.cameras.of(self.trusted)
            loss = camera_loss(found, given, tuning.translation, tuning.intrinsics)
            excess = loss.item()
            if agreement:
                loss = loss + tuning.photometric * (1 - agreement(self.depth(now.state)))
                excess += tuning.photometric * _PHOTO_ROOM
            if (value := loss.item()) < least:
                gained = step if least - value > _GAIN * excess else gained
                best, least = [up.detach().clone() for up in self.ups], value
                if not agreement and now.error <= tuning.close_enough:
                    return best, step, "converged"
            if step - gained >= _PATIENCE or not loss.isfinite():
                return best, step, "stopped improving"
            if step == options.steps:
                break
            spent = time.monotonic() - start
            if spent + spent / (step + 1) > options.seconds:
                return best, step, "ran out of time"
            descent.step(loss, excess)
        return best, options.steps, "used all its steps"

    def _judged(self, state: TrunkState) -> Fitted:
        cameras = Cameras(*(x[0] for x in self.network.cameras(state)))
        return Fitted(
            state, cameras, rotation_error(cameras.of(self.trusted), self.given.of(self.trusted))
        )
