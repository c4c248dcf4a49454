"""Between tokens and the pose encoding of poses.py."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wildsplat_export.dinov2 import Mlp, stacked_blocks
from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.poses import encode_cameras, normalise_poses

POSE = 9


class MlpCameraHead(nn.Module):
    """DA3's, which takes each view alone."""

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        width = 2 * config.width
        self.backbone = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.fc_t = nn.Linear(width, 3)
        self.fc_qvec = nn.Linear(width, 4)
        self.fc_fov = nn.Sequential(nn.Linear(width, 2), nn.ReLU())
        _start_near(self.fc_qvec, [0, 0, 0, 1])
        _start_near(self.fc_fov[0], [1, 1])

    def forward(self, feature: Tensor) -> list[Tensor]:
        """[B, S, 2C] to a list of one estimate, [B, S, 9]."""
        hidden = self.backbone(feature)
        return [torch.cat([self.fc_t(hidden), self.fc_qvec(hidden), self.fc_fov(hidden)], dim=-1)]


class IterativeCameraHead(nn.Module):
    """VGGT's: a transformer over the views that corrects its own estimate."""

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        width = 2 * config.width
        self.iterations = config.camera_iterations
        self.token_norm = nn.LayerNorm(width)
        self.empty_pose_tokens = nn.Parameter(torch.zeros(1, 1, POSE))
        self.embed_pose = nn.Linear(POSE, width)
        self.modulation = nn.Linear(width, 3 * width)
        self.trunk = stacked_blocks(config.camera_transformer(width))
        self.trunk_norm = nn.LayerNorm(width)
        self.pose_branch = Mlp(width, width // 2, POSE)
        _start_near(self.pose_branch.fc2, [0] * 6 + [1 / self.iterations] * 3)

    def forward(self, feature: Tensor) -> list[Tensor]:
        """[B, S, 2C] to each iteration's estimate, [B, S, 9]."""
        tokens = self.token_norm(feature)
        plain = F.layer_norm(tokens, tokens.shape[-1:], eps=1e-6)
        poses: list[Tensor] = []
        for _ in range(self.iterations):
            previous = poses[-1].detach() if poses else self.empty_pose_tokens
            shift, scale, gate = self.modulation(F.silu(self.embed_pose(previous))).chunk(3, dim=-1)
            mixed = self.trunk(tokens + gate * (plain * (1 + scale) + shift))
            step = self.pose_branch(self.trunk_norm(mixed))
            poses.append(previous + step if poses else step)
        return [torch.cat([pose[..., :7], pose[..., 7:].relu()], dim=-1) for pose in poses]


class CameraEncoder(nn.Module):
    """DA3's: known cameras to the tokens that take the place of the learned camera tokens."""

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.pose_branch = Mlp(POSE, config.width // 2, config.width)
        self.token_norm = nn.LayerNorm(config.width)
        self.trunk = stacked_blocks(config.camera_transformer(config.width))
        self.trunk_norm = nn.LayerNorm(config.width)

    def forward(
        self, world_to_camera: Tensor, intrinsics: Tensor, height: int, width: int
    ) -> Tensor:
        """[B, S, 4, 4] and [B, S, 3, 3] to [B, S, C]."""
        pose = encode_cameras(normalise_poses(world_to_camera), intrinsics, height, width, "da3")
        return self.trunk_norm(self.trunk(self.token_norm(self.pose_branch(pose))))


@torch.no_grad()
def _start_near(layer: nn.Module, values: list[float]) -> None:
    """An untrained head gives valid cameras, with fields of view clear of the ReLU's dead side."""
    layer.get_parameter("weight").mul_(0.1)
    layer.get_parameter("bias").copy_(torch.tensor(values))
