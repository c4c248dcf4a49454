"""The public checkpoints: their shapes, licences and places on the Hugging Face hub."""

from dataclasses import dataclass, replace

from wildsplat_export.one_pass.config import OnePassConfig
from wildsplat_sdk.errors import WildSplatError


@dataclass(frozen=True)
class Published:
    config: OnePassConfig
    licence: str  # of the weights
    repository: str  # it holds model.safetensors
    sha256: str | None  # as third parties report it; None where nobody does
    size: int  # in bytes; an estimate where there is no hash


_DA3_SMALL = OnePassConfig(
    family="da3",
    width=384,
    heads=6,
    encoder_depth=4,
    depth=8,
    taps=(1, 3, 5, 7),
    dpt_width=64,
    dpt_stages=(48, 96, 192, 384),
    reference="saddle_balanced",
    area=504 * 378,
)
_DA3_LARGE = OnePassConfig(
    family="da3",
    encoder_depth=8,
    depth=16,
    taps=(3, 7, 11, 15),
    reference=_DA3_SMALL.reference,
    area=_DA3_SMALL.area,
)
_NON_COMMERCIAL = "CC-BY-NC-4.0 (no commercial use)"

PUBLISHED = {
    "da3-small": Published(
        _DA3_SMALL,
        "Apache-2.0",
        "depth-anything/DA3-SMALL",
        "364492e38a3a06d221ac75da7f6621ada3f2361cd24fde11ba79091e9f40efcf",
        137_248_940,
    ),
    "da3-base": Published(
        replace(_DA3_SMALL, width=768, heads=12, dpt_width=128, dpt_stages=(96, 192, 384, 768)),
        "Apache-2.0",
        "depth-anything/DA3-BASE",
        "e01067dc1659613083d9145a9a2547ccdbe6ccbbf83c4fe7b3e8a4e2bdae78b5",
        541_518_028,
    ),
    "da3-large": Published(
        _DA3_LARGE,
        _NON_COMMERCIAL,
        "depth-anything/DA3-LARGE-1.1",
        "739905c423cf0d6ccaf9e61a8401d82ba1ac32d7f4d3ee6dca8f92b377633f64",
        1_643_843_860,
    ),
    "da3-giant": Published(
        replace(
            _DA3_LARGE,
            width=1536,
            heads=24,
            encoder_depth=13,
            depth=27,
            taps=(6, 14, 20, 26),
            swiglu=True,
            gaussians=True,
        ),
        _NON_COMMERCIAL,
        "depth-anything/DA3-GIANT-1.1",
        "1e47a08338ca73a6d6a21d37fd060b26b993b672bc6ddf6295fe474df2592001",
        5_422_814_644,
    ),
    "vggt-1b": Published(
        OnePassConfig(),
        _NON_COMMERCIAL,
        "facebook/VGGT-1B",
        "f164acf60724910d8fe1578bb499d800850c7bb0948db7555c413f9fbe60467e",
        5_026_367_224,
    ),
    "anysplat": Published(
        OnePassConfig(family="anysplat", gaussians=True, area=448 * 448),
        "Not established; derived from VGGT-1B, so assume no commercial use",
        "lhjiang/anysplat",
        None,
        2_944_896_024,
    ),
}


def published(name: str) -> Published:
    if name not in PUBLISHED:
        raise WildSplatError(f"'{name}' is no public model. Choose from {', '.join(PUBLISHED)}.")
    return PUBLISHED[name]
