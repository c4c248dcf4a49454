"""How well photos match when they are carried into each other through depth and cameras."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wildsplat_export.adaptation.cameras import Cameras
from wildsplat_export.one_pass.gaussian_heads import pixel_rays
from wildsplat_export.one_pass.poses import invert

COARSE_AREA, FINE_AREA = 80 * 60, 224 * 168
_NEIGHBOURS = 2
_WINDOW, _STRIDE = 7, 3
_FLAT = 0.02**2  # the variance below which a window shows nothing
_SOFTNESS = 0.002  # agreements this close are a tie
_SHARED_PULL, _OWN_PULL = 0.02, 0.3  # towards the guess, in agreement per squared logarithm


class Warp:
    """Scores by correlation in small windows, so that the photos' light may differ."""

    def __init__(self, images: Tensor, cameras: Cameras, area: int = COARSE_AREA) -> None:
        count, _, height, width = images.shape
        shrink = min(1, (area / (height * width)) ** 0.5)
        self.size = rows, columns = [max(_WINDOW, round(side * shrink)) for side in (height, width)]
        grey = F.interpolate(images.mean(1, keepdim=True), self.size, mode="area")
        apart = torch.cdist(cameras.centres, cameras.centres).fill_diagonal_(torch.inf)
        others = apart.argsort(stable=True)[:, : min(_NEIGHBOURS, count - 1)]

        lens = _to_unit(width, height).to(images) @ cameras.intrinsics
        small = _to_unit(columns, rows).inverse().to(images) @ lens
        relative = cameras.world_to_camera[others] @ invert(cameras.world_to_camera)[:, None]
        projection = lens[others] @ relative[..., :3, :]  # [S, neighbours, 3, 4]
        self._rays = pixel_rays(small, rows, columns)[:, None] @ projection[:, :, None, :, :3].mT
        self._baselines = projection[:, :, None, None, :, 3]
        self._rows, self._columns = (
            torch.eye(side).unfold(0, _WINDOW, _STRIDE).mean(-1).to(images) for side in self.size
        )
        self._own, self._others = grey, grey[others.flatten()]
        self._mean = self._windows(grey)
        self._variance = self._windows(grey * grey) - self._mean**2

    def shrunk(self, depth: Tensor) -> Tensor:
        return 1 / F.interpolate(1 / depth[:, None], self.size, mode="area")[:, 0]

    def agreement(self, depth: Tensor) -> Tensor:
        """From `shrunk` depth: [S, neighbours], about 0 for unrelated photos and at most 1."""
        points = self._rays + self._baselines / depth[:, None, :, :, None]
        grid = points[..., :2] / points[..., 2:].clamp(min=1e-3)
        seen = F.grid_sample(
            self._others, grid.flatten(0, 1), padding_mode="border", align_corners=False
        ).view(grid.shape[:-1])
        inside = (grid[..., 0].abs() < 1) & (grid[..., 1].abs() < 1) & (points[..., 2] > 0)
        planes = torch.stack([seen, seen * seen, seen * self._own, inside.float()])
        mean, square, product, cover = self._windows(planes)
        spread = ((self._variance + _FLAT) * (square - mean * mean + _FLAT)).sqrt()
        return (cover * (product - mean * self._mean) / spread).mean((2, 3))

    def rescaled(self, depth: Tensor, guess: Tensor, reach: float, count: int) -> Tensor:
        """The factor for each view's depth that agrees best, within exp(±`reach`) of `guess`."""
        logs, scores = self.swept(depth, guess, reach, count)
        usual = logs[(scores.mean(1) - _SHARED_PULL * logs**2).argmax()]
        scores = scores - _OWN_PULL * (logs[:, None] - usual) ** 2
        return guess * (logs @ (scores / _SOFTNESS).softmax(0)).exp()

    def roughly_rescaled(self, depth: Tensor, guess: Tensor) -> Tensor:
        """`guess`, times the one factor from 1/e to e that suits all the views best."""
        logs, scores = self.swept(depth, guess, 1, 21)
        return guess * logs[(scores.mean(1) - _SHARED_PULL * logs**2).argmax()].exp()

    def swept(
        self, depth: Tensor, guess: Tensor, reach: float, count: int
    ) -> tuple[Tensor, Tensor]:
        """The logarithms of `count` factors of `guess`, and each view's agreement at each."""
        logs = torch.linspace(-reach, reach, count, device=depth.device)
        depth = self.shrunk(depth) * guess[:, None, None]
        return logs, torch.stack([self.agreement(depth * factor).mean(1) for factor in logs.exp()])

    def _windows(self, planes: Tensor) -> Tensor:
        return self._rows @ (planes @ self._columns.mT)


def _to_unit(width: int, height: int) -> Tensor:
    """From pixels to `grid_sample`'s -1..1."""
    return torch.tensor([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])
