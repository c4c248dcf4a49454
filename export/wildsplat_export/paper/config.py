"""The sizes of the paper's model."""

from dataclasses import dataclass

from wildsplat_export.dinov2 import Dinov2Config
from wildsplat_export.injector import InjectorConfig
from wildsplat_export.one_pass.config import OnePassConfig


@dataclass(frozen=True)
class PaperConfig:
    backbone: OnePassConfig
    reference: Dinov2Config
    injector: InjectorConfig
    sh_degree: int
    head_width: int  # of the last layer of the attribute and colour heads


MODELS = {
    "wildsplat": PaperConfig(
        backbone=OnePassConfig(area=448 * 448),
        reference=Dinov2Config(width=768, heads=12),
        injector=InjectorConfig(width=1024, reference_width=768, heads=16),
        sh_degree=4,
        head_width=128,
    ),
    "wildsplat-tiny": PaperConfig(
        backbone=OnePassConfig(
            width=96,
            heads=3,
            encoder_depth=2,
            depth=4,
            taps=(0, 1, 2, 3),
            position_grid=5,
            dpt_width=16,
            dpt_stages=(16, 16, 32, 32),
            camera_depth=1,
            camera_heads=4,
            camera_iterations=1,
            area=70 * 56,
        ),
        reference=Dinov2Config(width=48, depth=1, heads=3, position_grid=5),
        injector=InjectorConfig(width=48, reference_width=48, heads=3, depth=2, mlp_ratio=2),
        sh_degree=1,
        head_width=16,
    ),
}
