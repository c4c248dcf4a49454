"""Completing a shipped model folder in the user's cache."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing
from wildsplat_sdk.models.hub import HubFile, download
from wildsplat_sdk.progress import Progress

MANIFEST = "manifest.json"


def cache_root() -> Path:
    import platformdirs

    chosen = os.environ.get("WILDSPLAT_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("wildsplat")


def cached_folder(shipped: Path) -> Path:
    """Where the complete copy of a shipped folder belongs. Each manifest has a place of its own."""
    return cache_root() / f"{shipped.name}-{sha256(shipped / MANIFEST)[:16]}"


def fill(folder: Path, shipped: Path, progress: Progress) -> None:
    """Supply whatever `folder` lacks or holds damaged. Safe to interrupt, and to run at once."""
    with locked(folder):
        for entry in file_entries(json.loads((shipped / MANIFEST).read_bytes())):
            target = folder / entry["file"]
            if "hub" in entry:
                fetch(HubFile(**entry["hub"]), entry["sha256"], target, progress)
            else:
                _copy(shipped / target.name, target)
        _copy(shipped / MANIFEST, folder / MANIFEST)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder of the cache, and be the cache's only downloader."""
    with holding("models", folder):
        folder.mkdir(exist_ok=True)
        for scratch in folder.glob(".*"):  # left by a process that was killed
            scratch.unlink()
        yield


@contextmanager
def holding(lock: str, folder: Path) -> Iterator[None]:
    """Hold the lock of this name, to write `folder`."""
    import filelock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.parent / f"{lock}.lock"):
            yield
    except OSError as error:
        raise WildSplatError(
            f"Cannot keep the model in {folder}: {error.strerror or error}. "
            "Set WILDSPLAT_CACHE to a folder that can be written."
        ) from error


def fetch(source: HubFile, digest: str, target: Path, progress: Progress) -> None:
    """Make `target` a sound copy, shared with another folder of the cache if one has it."""
    if holds(target, digest):
        return
    others = target.parent.parent.glob(f"*/{target.name}")
    twin = next((other for other in others if holds(other, digest)), None)
    with replacing(target) as scratch:
        if twin:
            try:
                scratch.unlink()
                scratch.hardlink_to(twin)
            except OSError:  # a file system without hard links
                shutil.copyfile(twin, scratch)
            return
        download(source, scratch, progress)
        if sha256(scratch) != digest:
            raise WildSplatError(
                f"The download of {source.repository} does not have the expected SHA-256. "
                "Try again, and check any proxy or HF_ENDPOINT mirror."
            )


def file_entries(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        entry
        for engine in manifest["engines"].values()
        for entry in (engine["graph"], *engine["data"], engine["self_test"])
    ]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds(path: Path, digest: str) -> bool:
    return path.is_file() and sha256(path) == digest


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)
