"""The `completion` engine: depth for the pixels that stereo could not confirm."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wildsplat_export.compact.anchors import cosines, influence, plane_depths
from wildsplat_export.compact.filters import box, diffuse, pixel_centres, resized_like, shifted


class Completion(nn.Module):
    edge = 0.04  # a change of depth over five pixels that is a step, not a slant
    same = 0.05  # depths this close belong to one surface

    def forward(
        self,
        inverse_depth: Tensor,
        weight: Tensor,
        guess: Tensor,
        ground: Tensor,
        floor: Tensor,
        tokens: Tensor,
        anchors: Tensor,
        anchor_tokens: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Dense inverse depth, and its slopes per pixel along x and y, [2, H, W].

        `inverse_depth` counts by `weight`, and `guess` is 0 where there is none. `ground` is 1 on
        ground pixels, and `floor` is the inverse depth of the ground plane, 0 above its horizon.
        All are [H, W].
        """
        known, weight, guess, ground, floor = (
            x[None, None] for x in (inverse_depth, weight, guess, ground, floor)
        )
        standing = weight * (1 - ground)
        # The guess picks the surface. Planes and known pixels that agree with it are more precise.
        planes = resized_like(self._planes(tokens, anchors, anchor_tokens), known)
        guess = torch.where(guess > 0, guess, planes)
        guess = guess + self._agreement(planes, guess) * (planes - guess)
        pull = self._agreement(known, guess) * (known - guess)
        guess = (guess + diffuse(pull, standing, 4, fade=True)).clamp(min=0.3 * guess)
        guess = self._without_ramps(torch.where(standing > 0, known, guess))
        # Ground that the plane would put far behind the structure is a slope or a misreading.
        lying = floor * (1 + diffuse(known / (floor + 1e-6) - 1, weight * ground, 3, fade=True))
        on_plane = ground * (floor > 0.5 * guess)
        guess = on_plane * lying.clamp(0.5 * floor, 4 * floor) + (1 - on_plane) * guess
        dense = torch.where(weight > 0, known, guess)
        slopes = torch.cat([self._slope(dense, axis) for axis in (3, 2)], 1)
        return dense[0, 0], slopes[0]

    def _planes(self, tokens: Tensor, anchors: Tensor, anchor_tokens: Tensor) -> Tensor:
        """For each token, the depth of a plane through the nearby anchors that look like it."""
        grid = tokens[None, None, :, :, 0]
        u, v = (axis.flatten() for axis in pixel_centres(grid))
        say = influence(u, v, cosines(tokens.flatten(0, 1), anchor_tokens), anchors, 0.08, 0.06)
        return plane_depths(u, v, say, anchors).view_as(grid)

    def _agreement(self, depth: Tensor, guess: Tensor) -> Tensor:
        return (2 - (depth / guess - 1).abs() / self.same).clamp(0, 1)

    def _without_ramps(self, guess: Tensor) -> Tensor:
        """Interpolation drapes a sheet between near and far surfaces. Snap it to one of them.

        Far is preferred: a surface put too far away hides nothing.
        """
        for _ in range(3):
            near, far = (s * functional.max_pool2d(s * guess, 5, 1, 2) for s in (1, -1))
            snapped = torch.where(guess > 0.3 * far + 0.7 * near, near, far)
            guess = torch.where(near > (1 + self.edge) * far, snapped, guess)
        return guess

    def _slope(self, dense: Tensor, axis: int) -> Tensor:
        """The gentler one-sided difference, so that a depth edge is not taken for a slant."""
        previous, following = shifted(dense, axis)
        back, forth = dense - previous, following - dense
        return box(back.min(forth).clamp(min=0) + back.max(forth).clamp(max=0))
