"""The `encoder` engine: frozen DINOv2-small, and the probe on its tokens."""

import torch
from torch import Tensor, nn

from wildsplat_export.checkpoint import Checkpoint
from wildsplat_export.dinov2 import PATCH, Dinov2, Dinov2Config, transformers_keys
from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.probe.network import trained_probe
from wildsplat_sdk.models.hub import HubFile

DINOV2_SMALL = Checkpoint(
    file="dinov2-small.safetensors",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    hub=HubFile(
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        path="model.safetensors",
        size=88_249_960,
    ),
    keys=transformers_keys,
)


def pretrained_backbone() -> Dinov2:
    with torch.device("meta"):
        backbone = Dinov2(Dinov2Config())
    DINOV2_SMALL.load_into(backbone)
    return backbone.requires_grad_(False).eval()


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = pretrained_backbone()
        self.probe = trained_probe()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """RGB [1, 3, 14h, 14w] in 0..1 to tokens [h, w, 384], summary [384], classes [4, h, w]."""
        encoded = self.backbone(image)[0]
        tokens = encoded[1:].unflatten(0, (image.shape[2] // PATCH, image.shape[3] // PATCH))
        return tokens, encoded[0], self.probe(tokens)


def _example(variant: int) -> dict[str, Tensor]:
    rows, columns = [(2, 3), (9, 5), (1, 40)][variant]
    return {"image": torch.rand(1, 3, rows * PATCH, columns * PATCH)}


ENCODER = GraphSpec(
    name="encoder",
    module=Encoder,
    example=_example,
    dynamic={
        "image": {
            2: Axis("height", min=PATCH, max=74 * PATCH, step=PATCH),
            3: Axis("width", min=PATCH, max=74 * PATCH, step=PATCH),
        }
    },
    outputs=("tokens", "summary", "classes"),
    tolerance=0.25,  # INT8 is about 0.1 from the source
    exact=("probe",),
    external={"backbone": DINOV2_SMALL},
    # The four linear layers left out would do more harm in INT8 than all of these together.
    int8=tuple(
        f"backbone.blocks.{part}"
        for part in ("0.attn.qkv", 1, "2.attn", "2.mlp.fc1", *range(3, Dinov2Config.depth))
    ),
)
