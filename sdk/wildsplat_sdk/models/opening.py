import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from wildsplat_sdk import _core, plugins
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.models import first_use, runtimes
from wildsplat_sdk.models.cache import MANIFEST, cached_folder, fill
from wildsplat_sdk.models.described import FolderModel
from wildsplat_sdk.models.folders import damaged_files, read_manifest
from wildsplat_sdk.models.placement import Placement, check_placement
from wildsplat_sdk.progress import Progress, silent

# Model folders that lack only the files which their manifests place on the hub.
SHIPPED = {"compact": Path(__file__).with_name("compact")}


def open_model(
    model: PathLike | _core.Model,
    *,
    device: str = "cpu",
    backend: str = "onnxruntime",
    precision: str | None = None,
    weights: PathLike | None = None,
    threads: int = 0,
    progress: Progress = silent,
) -> _core.Model:
    """Open a model folder, or a model by name, whose first use downloads or exports it.

    `weights` is a named model's checkpoint, in place of the hub's. Long steps report to
    `progress`. Left at its default, a download shows a bar if stderr is a terminal.
    """
    placement = check_placement(device, backend, precision)
    threads = _core.resolve_threads(threads)
    plain = placement == Placement(None, "onnxruntime", None) and weights is None
    if isinstance(model, _core.Model):
        if not plain:
            raise WildSplatError("This model is open already. Give its options to open_model.")
        return model
    if plain and isinstance(model, str) and model in SHIPPED:
        return _open_shipped(SHIPPED[model], placement, threads, progress)

    if not _is_name(model, wants_source=backend == "torch" or weights is not None):
        _check_folder(as_path(model), placement, weights)
        return _open_folder(as_path(model), placement, threads, progress)
    name = str(model)
    checkpoint = None if weights is None else as_path(weights)
    if backend == "torch":
        open_source = plugins.load("backends", "torch", "The torch backend")
        source = _sources(name).find_source(name, checkpoint, progress)
        return open_source(source, placement.gpu, placement.precision_to_make)
    if (model, precision, placement.gpu, weights) == ("compact", "int8", None, None):
        return _open_shipped(SHIPPED[name], placement, threads, progress)
    return _open_exported(name, checkpoint, placement, threads, progress)


def _sources(model: PathLike) -> Any:
    return plugins.load("exporters", "sources", f"Looking up the model '{model}'")


def _is_name(model: PathLike, *, wants_source: bool) -> bool:
    """An export often has its model's name. It is meant, unless the call needs the source."""
    path = as_path(model)
    if isinstance(model, str) and model in SHIPPED:
        return True
    if os.path.isfile(path / MANIFEST) and not wants_source:  # noqa: PTH113
        return False
    names = _sources(model).SOURCES
    if isinstance(model, str) and model in names:
        return True
    if os.path.isdir(path):  # noqa: PTH112  Path raises on a long name.
        return False
    raise WildSplatError(
        f"There is no model '{model}'. Give a model folder, or one of: {', '.join(names)}."
    )


def _check_folder(folder: Path, placement: Placement, weights: PathLike | None) -> None:
    if placement.backend == "torch" or weights is not None:
        raise WildSplatError(
            f"{folder} holds exported graphs, which take neither weights= nor the torch backend. "
            "Name the model instead."
        )
    if placement.precision or placement.backend == "tensorrt":
        # The shipped model records none, and has INT8 wherever it can.
        exported = read_manifest(folder).get("precision", "int8")
        if placement.precision not in (None, exported):
            raise WildSplatError(
                f"The model in {folder} is in {exported}, not {placement.precision}. "
                "Leave out the precision, or export the model in it."
            )


def _open_folder(
    folder: Path, placement: Placement, threads: int, progress: Progress
) -> _core.Model:
    plans = plugin = None
    if placement.gpu is not None and placement.backend == "tensorrt":
        plugin = runtimes.preload_tensorrt()
        target = _core.tensorrt_target(placement.gpu, plugin)
        plans = first_use.plans_for(folder, placement.gpu, target, progress)
    elif placement.gpu is not None:
        runtimes.preload_cuda()
    return FolderModel(
        folder,
        onnxruntime=runtimes.onnxruntime_library(),
        threads=threads,
        gpu=placement.gpu,
        plans=plans,
        tensorrt_rtx=plugin,
    )


def _open_shipped(
    shipped: Path, placement: Placement, threads: int, progress: Progress
) -> _core.Model:
    folder = cached_folder(shipped)
    # A missing or damaged folder is mended below. Any other failure comes up again after that.
    with suppress(WildSplatError):
        return _open_folder(folder, placement, threads, progress)
    fill(folder, shipped, progress)
    return _open_folder(folder, placement, threads, progress)


def _open_exported(
    name: str, weights: Path | None, placement: Placement, threads: int, progress: Progress
) -> _core.Model:
    folder = first_use.export_place(name, weights, placement, SHIPPED["compact"])
    first_use.ensure_export(folder, name, weights, placement, progress)
    try:
        return _open_folder(folder, placement, threads, progress)
    except WildSplatError:
        if not damaged_files(folder):
            raise
    (folder / MANIFEST).unlink(missing_ok=True)
    first_use.ensure_export(folder, name, weights, placement, progress)
    return _open_folder(folder, placement, threads, progress)
