"""Exports and TensorRT plans that are made on first use, and that processes share in the cache."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from wildsplat_sdk import plugins
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import MANIFEST, cache_root, holding, sha256
from wildsplat_sdk.models.folders import replacing_folder
from wildsplat_sdk.models.placement import PLANS, PLANS_FOLDER, Placement
from wildsplat_sdk.progress import Progress


def export_place(name: str, weights: Path | None, placement: Placement, shipped: Path) -> Path:
    """Where the export belongs. It holds graphs of `shipped`, and so depends on them."""
    from importlib.metadata import version

    precision = placement.precision_to_make
    try:
        digest = weights and sha256(weights / "model.safetensors" if weights.is_dir() else weights)
    except OSError as error:
        raise WildSplatError(
            f"Cannot read {weights} ({error.strerror}). Give the model's checkpoint."
        ) from error
    for_tensorrt = placement.backend == "tensorrt"
    key = _key(version("wildsplat_sdk"), sha256(shipped / MANIFEST), digest, for_tensorrt)
    return cache_root() / f"{name}-{precision}-{key}"


def ensure_export(
    folder: Path, name: str, weights: Path | None, placement: Placement, progress: Progress
) -> None:
    def export() -> None:
        purpose = f"Exporting {name} in {placement.precision_to_make} for its first use"
        tensorrt = placement.backend == "tensorrt"
        plugins.load("exporters", "model", purpose)(
            name,
            folder,
            weights=weights,
            precision=placement.precision_to_make,
            tensorrt=tensorrt,
            progress=progress,
        )

    _make_once(folder, MANIFEST, export)


def plans_for(folder: Path, gpu: int, target: tuple[str, str, int], progress: Progress) -> Path:
    """The folder's own plans if they suit `target`, and otherwise ones built from its graphs."""
    library, version, capability = target
    source = sha256(folder / MANIFEST)
    own: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError):
        own = dict(json.loads((folder / PLANS_FOLDER / PLANS).read_bytes()))
        built_with = [own.get(key) for key in ("library", "version", "manifest_sha256")]
        if built_with == [library, version, source] and capability in own.get("capabilities", ()):
            return folder / PLANS_FOLDER
    limits = {"max_views": own["max_views"]} if "max_views" in own else {}
    plans = cache_root() / f"{library}-{version}-sm{capability}-{_key(source, limits)}"

    def build() -> None:
        builder = plugins.load("exporters", "plans", "Building TensorRT plans for this machine")(
            library=library, capabilities=(capability,), gpu=gpu, **limits
        )
        if builder.version != version:
            raise WildSplatError(
                f"ONNX Runtime runs {library} {version}, but its Python package is "
                f"{builder.version}. Install the same version of both."
            )
        with replacing_folder(plans) as scratch:
            builder.build(folder, scratch, progress)

    _make_once(plans, PLANS, build)
    return plans


def _make_once(folder: Path, last_file: str, make: Callable[[], None]) -> None:
    """Of processes that start together, one makes the folder and the others wait for it."""
    if (folder / last_file).is_file():
        return
    # Not the cache's own lock, which `make` may need for a download.
    with holding(folder.name, folder):
        if not (folder / last_file).is_file():
            for leftover in (folder, *folder.parent.glob(f".{folder.name}-*")):
                shutil.rmtree(leftover, ignore_errors=True)
            make()


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
