"""Where and how the published files keep each of the network's parameters."""

import re

import torch
from torch import Tensor

from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_export.one_pass.rope import swap_pairing

_PREFIXES = {
    "da3": {
        "trunk.encoder.": "backbone.pretrained.",
        "trunk.": "backbone.pretrained.",
        "camera_encoder.": "cam_enc.",
        "camera_head.": "cam_dec.",
        "depth_head.": "head.",
        "gaussian_head.dpt.": "gs_head.",
    },
    "vggt": {
        "trunk.encoder.": "aggregator.patch_embed.",
        "trunk.": "aggregator.",
        "camera_head.modulation.": "camera_head.poseLN_modulation.1.",
        "gaussian_head.dpt.": "gaussian_param_head.",
    },
}
_ROOTS = {"da3": "model.", "vggt": "", "anysplat": "encoder."}

# DA3's ray branch and metric companion, VGGT's point and track heads, AnySplat's teacher.
_DISCARDED = re.compile(
    r"model\.(da3\.)?head\.scratch\.\w+_aux\.|model\.da3_metric\.|(point|track)_head\."
    r"|(encoder\.)?(aggregator\.patch_embed\.mask_token$|distill_)"
)


def is_discarded(tensor: str) -> bool:
    return bool(_DISCARDED.match(tensor))


def published_name(parameter: str, config: OnePassConfig) -> str:
    def alternating(index: int) -> str:
        if config.is_da3:
            return f"trunk.blocks.{config.encoder_depth + index}"
        return f"trunk.{('frame', 'global')[index % 2]}_blocks.{index // 2}"

    def image_branch(index: int) -> str:
        return f"images_merger.{index - 1}" if config.is_da3 else f"input_merger.{index}"

    name = parameter
    for pattern, rename in {
        r"^trunk\.blocks\.(\d+)": alternating,
        r"image_branch\.(\d)": image_branch,
        r"levels\.(\d)": lambda index: f"scratch.layer{index + 1}_rn",
        r"fusions\.(\d)": lambda index: f"scratch.refinenet{index + 1}",
        r"output_conv(\d)": lambda index: f"scratch.output_conv{index}",
    }.items():
        if found := re.search(pattern, name):
            name = name.replace(found[0], rename(int(found[1])))
    name = name.replace(".lateral.", ".resConfUnit1.").replace(".refine.", ".resConfUnit2.")
    for ours, theirs in _PREFIXES["da3" if config.is_da3 else "vggt"].items():
        if name.startswith(ours):
            name = theirs + name.removeprefix(ours)
    return _ROOTS[config.family] + name


def swap_layout(parameter: str, tensor: Tensor, config: OnePassConfig) -> Tensor:
    """From the file's order of query and key channels to ours, or back."""
    if not re.match(r"trunk\.blocks\.\d+\.attn\.(qkv|q_norm|k_norm)\.", parameter):
        return tensor
    turned, values = tensor[: 2 * config.width], tensor[2 * config.width :]
    return torch.cat([swap_pairing(turned, config.width // config.heads), values])
