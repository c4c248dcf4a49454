"""What differs between one-pass models."""

from dataclasses import dataclass, replace
from typing import Literal

from wildsplat_export.dinov2 import Dinov2Config

Family = Literal["da3", "vggt", "anysplat"]
Reference = Literal["first", "middle", "saddle_balanced", "saddle_sim_range"]


@dataclass(frozen=True)
class OnePassConfig:
    """The defaults are VGGT-1B's."""

    family: Family = "vggt"
    width: int = 1024
    heads: int = 16  # the head size must be a multiple of 4
    encoder_depth: int = 24  # blocks before the views meet
    depth: int = 48  # alternating blocks; the last is global
    taps: tuple[int, int, int, int] = (9, 23, 35, 47)  # alternating blocks that the heads read
    swiglu: bool = False
    position_grid: int = 37
    dpt_width: int = 256
    dpt_stages: tuple[int, int, int, int] = (256, 512, 1024, 1024)  # multiples of 4
    camera_depth: int = 4  # of the camera head's or the camera encoder's transformer
    camera_heads: int = 16
    camera_iterations: int = 4
    reference: Reference = "first"  # the view that defines the world frame; only DA3 has a choice
    gaussians: bool = False  # the family's Gaussian head; plain VGGT has none
    area: int = 518 * 392  # pixels of a view at the size that it was trained on

    @property
    def is_da3(self) -> bool:
        return self.family == "da3"

    @property
    def registers(self) -> int:
        return 0 if self.is_da3 else 4

    @property
    def encoder(self) -> Dinov2Config:
        return Dinov2Config(
            width=self.width,
            depth=self.encoder_depth,
            heads=self.heads,
            swiglu=self.swiglu,
            final_eps=1e-5 if self.is_da3 else 1e-6,
            registers=self.registers,
            position_grid=self.position_grid,
            resampling="offset" if self.is_da3 else "antialias",
        )

    @property
    def alternating(self) -> Dinov2Config:
        eps = 1e-6 if self.is_da3 else 1e-5
        return replace(self.encoder, depth=self.depth, qk_norm=True, block_eps=eps)

    def camera_transformer(self, width: int) -> Dinov2Config:
        return Dinov2Config(width, self.camera_depth, self.camera_heads, block_eps=1e-5)


def small_config(family: Family = "da3", *, gaussians: bool = False) -> OnePassConfig:
    """Every part of a family's network, at a size for tests."""
    return OnePassConfig(
        family=family,
        width=32,
        heads=2,
        encoder_depth=1,
        depth=2,
        taps=(0, 1, 1, 1),
        swiglu=family == "da3" and gaussians,
        dpt_width=16,
        dpt_stages=(8, 8, 16, 16),
        camera_depth=1,
        camera_heads=2,
        camera_iterations=2,
        reference="saddle_balanced" if family == "da3" else "first",
        gaussians=gaussians or family == "anysplat",
        area=112 * 84,
    )
