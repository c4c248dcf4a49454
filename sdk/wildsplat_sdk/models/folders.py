"""Reading a model folder's manifest, and replacing a folder whole."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import MANIFEST, file_entries, holds, sha256
from wildsplat_sdk.models.placement import PLANS, PLANS_FOLDER


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if any(Path(entry["file"]).name != entry["file"] for entry in file_entries(manifest)):
            raise ValueError("it names a file elsewhere")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise WildSplatError(
            f"{folder} has a missing or damaged manifest ({error}). Give a complete model folder."
        ) from error
    return manifest


def file_entry(path: Path) -> dict[str, Any]:
    return {"file": path.name, "sha256": sha256(path)}


def damaged_files(folder: Path) -> list[str]:
    try:
        entries = file_entries(read_manifest(folder))
    except WildSplatError:
        return [MANIFEST]
    return [
        entry["file"] for entry in entries if not holds(folder / entry["file"], entry["sha256"])
    ]


def check_replaceable(folder: Path) -> None:
    """Refuse to write over anything but a model's own files."""
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise WildSplatError(f"{folder} is a file. Give a folder for the model.")
    own = {MANIFEST, PLANS_FOLDER} if (folder / PLANS_FOLDER / PLANS).is_file() else {MANIFEST}
    if (folder / MANIFEST).exists():
        own |= {entry["file"] for entry in file_entries(read_manifest(folder))}
    if others := sorted({path.name for path in folder.iterdir()} - own):
        raise WildSplatError(
            f"{folder} holds {others[0]}, which is no part of a model. Give a new or empty folder."
        )


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of the model folder `folder` on success."""
    target = Path(os.path.realpath(folder))
    scratch = target.with_name(f".{target.name[:100]}-{uuid.uuid4().hex[:12]}")
    old = scratch.with_name(f"{scratch.name}-old")
    try:
        check_replaceable(target)
        scratch.mkdir(parents=True)
        yield scratch
        check_replaceable(target)
        if target.exists():
            target.rename(old)
        scratch.rename(target)
    except OSError as error:
        raise WildSplatError(
            f"Cannot write {folder}: {error.strerror or error}. Choose another place."
        ) from error
    finally:
        if os.path.lexists(old) and not target.exists():
            old.rename(target)
        for leftover in (scratch, old):
            shutil.rmtree(leftover, ignore_errors=True)
