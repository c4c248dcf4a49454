"""Which files of a folder are photos, their order, and what to call them."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from wildsplat_sdk import decoding
from wildsplat_sdk.errors import WildSplatError

# Files that their owner may expect to be used, and why they are not.
UNREAD = {
    suffix: reason
    for suffixes, reason in (
        (
            ".arw .cr2 .cr3 .dng .nef .orf .pef .raf .rw2 .srw",
            "it is camera RAW; develop it to JPEG",
        ),
        (".exr .hdr .jxl .psd .tga", "its format is not read; save it as JPEG or PNG"),
        (".avi .m4v .mkv .mov .mp4 .webm", "it is a video; pass it by itself"),
    )
    for suffix in suffixes.split()
}


def images_in(folder: Path, *, unread: bool = False) -> list[Path]:
    """The visible image files, in natural name order.

    With `unread`, also those of `UNREAD`, unless a photo has the same name, as the JPEG of a RAW
    file or the still of a Live Photo does.
    """
    try:
        visible = [p for p in folder.iterdir() if not (p.name.startswith(".") or p.is_dir())]
    except OSError as error:
        raise WildSplatError(f"Cannot list {folder}: {error.strerror}.") from error
    images = [path for path in visible if path.suffix.lower() in decoding.SUFFIXES]
    stems = {path.stem for path in images}
    others = sorted(p for p in visible if p.suffix.lower() in UNREAD and p.stem not in stems)
    if not images:
        remedy = "Name the folder that holds them."
        if (folder / "images").is_dir():
            remedy = f"Did you mean {folder / 'images'}?"
        elif others:
            remedy = f"{others[0].name} is not used: {UNREAD[others[0].suffix.lower()]}."
        raise WildSplatError(f"{folder} holds no photos, such as JPEG, PNG or HEIC. {remedy}")
    return sorted(images + others if unread else images, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """File names, with only the folders that tell them apart, since scenes are passed around."""
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.name].append(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        common = os.path.commonpath([os.path.abspath(path.parent) for path in group])  # noqa: PTH100
        names |= {path: os.path.relpath(path, common) for path in group}
    return names
