"""The plug-in: from the `geometry` engine's inputs and the supplied cameras to new outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wildsplat_export.adaptation.cameras import Cameras
from wildsplat_export.adaptation.fitting import ACTIVITY, Fit, Tuning
from wildsplat_export.adaptation.warping import COARSE_AREA, FINE_AREA, Warp
from wildsplat_export.backends.torch_engine import torch_device
from wildsplat_export.one_pass.network import OnePass
from wildsplat_export.one_pass.poses import invert, rigid
from wildsplat_export.one_pass.view_loop import each_view
from wildsplat_export.sources import find_source
from wildsplat_sdk.adaptation import Adaptation, Refitted
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.progress import Progress, silent

# With wildsplat-tiny, right cameras score over 0.2, and flipped or shuffled ones under 0.08.
_CLEAR_AGREEMENT = 0.1
_LEAST_SHARE = 0.5  # of a clear agreement that other cameras reach


def load_refitter(
    name: str, weights: Path | None, gpu: int | None, progress: Progress
) -> "Refitter":
    device = torch_device(gpu)
    with torch.inference_mode(False):
        graphs = {spec.name: spec for spec in find_source(name, weights, progress).own}
        network = graphs["geometry"].module().get_submodule("network")
        assert isinstance(network, OnePass)
        return Refitter(network.eval().requires_grad_(False).to(device))


@dataclass(frozen=True)
class Refitter:
    """Holds nothing of a call, so threads may share one."""

    network: OnePass  # frozen
    tuning: Tuning = field(default_factory=Tuning)

    def __call__(
        self,
        inputs: Mapping[str, np.ndarray],
        trusted: Sequence[int],
        options: Adaptation,
        progress: Progress = silent,
    ) -> Refitted | None:
        """None if the photos do not bear out the supplied cameras."""
        progress(ACTIVITY, 0)
        device = self.network.trunk.camera_token.device
        try:
            with torch.inference_mode(False), torch.no_grad():
                images, *cameras = (
                    torch.tensor(inputs[name], device=device)
                    for name in ("images", "given_world_to_camera", "given_intrinsics")
                )
                views = torch.tensor(trusted, device=device)
                fit = Fit(self.network, images, Cameras(*cameras), views, self.tuning)
                return _refit(fit, options, progress)
        except torch.OutOfMemoryError as error:
            raise WildSplatError(
                f"The LoRA fallback ran out of memory on {device}. "
                'Use fewer photos, a smaller model, or adapt="never".'
            ) from error


def _refit(fit: Fit, options: Adaptation, progress: Progress) -> Refitted | None:
    own, given, trusted = fit.unadapted.cameras, fit.given, fit.trusted
    depth, warp = fit.depth(fit.unadapted.state), Warp(fit.images, given)
    unit = given.of(trusted).spread / own.of(trusted).spread
    # A network that takes a lens to be too long puts the scene too far away by as much.
    zooms = (given.focals / own.focals).prod(1).sqrt()
    scales = warp.rescaled(depth, warp.roughly_rescaled(depth, unit * zooms), 0.24, 17)

    def agreement(depth: Tensor) -> Tensor:
        return warp.agreement(warp.shrunk(depth) * scales[:, None, None])

    supplied = agreement(depth)
    _, by_own = Warp(fit.images, own).swept(depth, torch.ones_like(scales), 0.4, 5)
    if _falls_short(supplied.mean(), by_own.mean(1).max()):
        return None
    if options.when != "always" and supplied.mean() < _CLEAR_AGREEMENT:
        return None
    # A wrong camera spoils its neighbours' match with it too, so each view counts its best.
    matches = supplied.amax(1)
    borne_out = trusted[~_falls_short(matches[trusted], matches.median())]
    if len(borne_out) >= 2:
        fit.trust(borne_out)

    photometric = (
        (lambda found: agreement(found)[fit.trusted].mean()) if options.photometric else None
    )
    fitted = fit.run(options, photometric, progress)
    cameras = _in_network_frame(fit, unit)
    taps = (tap[0] for tap in fit.network.trunk.taps(fitted.state))
    outputs = each_view(fit.network.dense, fit.images, *cameras, *taps)
    scales *= (depth / outputs["depth"]).flatten(1).median(1).values
    scales = warp.rescaled(outputs["depth"], scales, 0.09, 7)
    if depth[0].numel() > COARSE_AREA:
        scales = Warp(fit.images, given, FINE_AREA).rescaled(outputs["depth"], scales, 0.04, 9)
    _stretch(outputs, cameras, scales / unit)
    arrays = {
        name: x.contiguous().cpu().numpy() for name, x in (outputs | cameras._asdict()).items()
    }
    progress(ACTIVITY, 1)
    return Refitted(arrays, fit.unadapted.error, fitted.error, fitted.steps, fitted.ending)


def _falls_short(agreement: Tensor, standard: Tensor) -> Tensor:
    return (standard > _CLEAR_AGREEMENT) & (agreement < _LEAST_SHARE * standard)


def _in_network_frame(fit: Fit, unit: Tensor) -> Cameras:
    """The supplied cameras, so that aligning the outputs to them keeps the photos' scale.

    A view that is not trusted keeps the network's own pose, and so its residual.
    """
    own, given = fit.unadapted.cameras.world_to_camera, fit.given.world_to_camera
    pin = fit.trusted[0]
    relative = given[fit.trusted] @ invert(given[pin])
    moved = rigid(relative[:, :3, :3], relative[:, :3, 3] / unit) @ own[pin]
    return Cameras(own.index_copy(0, fit.trusted, moved), fit.given.intrinsics)


def _stretch(outputs: dict[str, Tensor], cameras: Cameras, factors: Tensor) -> None:
    """Scales what each view sees about its camera."""
    outputs["depth"] *= factors[:, None, None]
    if "means" in outputs:
        centres, factors = cameras.centres[:, None, None], factors[:, None, None, None]
        outputs["means"] = centres + factors * (outputs["means"] - centres)
        outputs["scales"] *= factors
