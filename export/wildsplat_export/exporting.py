"""A model's source to a complete folder, at a precision and with TensorRT plans if wanted."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from wildsplat_export.backends.plans import Builder
from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.model_folder import Entry, write_manifest
from wildsplat_export.precision.engine import BrokenEngine, Target, write_at_precision
from wildsplat_export.precision.samples import sample_photos
from wildsplat_export.sources import Source, find_source
from wildsplat_sdk.arguments import as_path, check_choice
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.models.cache import file_entries
from wildsplat_sdk.models.folders import check_replaceable, read_manifest, replacing_folder
from wildsplat_sdk.models.opening import SHIPPED, open_model
from wildsplat_sdk.models.placement import PLANS_FOLDER, PRECISIONS
from wildsplat_sdk.photos import PhotoSource
from wildsplat_sdk.progress import Progress, or_silent

ENCODER_AREA = 448 * 336


def export_model(
    model: str | Source,
    folder: PathLike,
    *,
    weights: PathLike | None = None,
    decoder: PathLike | None = None,
    precision: str | None = None,
    photos: PathLike | Iterable[PhotoSource] | None = None,
    tensorrt: bool | Builder = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a model folder, whole or not at all, and return its manifest.

    `precision` is fp32 by default, and bf16 with `tensorrt`. fp8 and int8 calibrate on half of
    `photos`, and all but fp32 are measured on the other half. Without any, generated ones serve.
    `decoder` is a voxel decoder's weights, and the folder then makes its Gaussians with that.
    """
    progress = or_silent(progress)
    precision = ("bf16" if tensorrt else "fp32") if precision is None else precision
    check_choice("precision", precision, PRECISIONS)
    check_replaceable(as_path(folder))
    builder = Builder() if tensorrt is True else tensorrt or None
    if builder:
        builder.check(precision)
    samples = cache(lambda: sample_photos(photos))
    if photos is not None:
        samples()
    if not isinstance(model, Source):
        model = find_source(model, None if weights is None else as_path(weights), progress)
    if decoder is not None:
        model = model.with_decoder(as_path(decoder))

    target = Target(precision, builder is not None, samples, ENCODER_AREA)
    own = [*model.own, *model.decoder]
    specs = [*own, *model.borrowed]
    with replacing_folder(as_path(folder)) as scratch:
        engines = {}
        for index, spec in enumerate(specs):
            progress(f"Exporting {model.name}", index / len(specs))
            if index >= len(own):
                engines[spec.name] = _borrow(scratch, spec, target, calibrate=photos is not None)
            else:
                sized = replace(target, area=model.one_pass["area"]) if model.one_pass else target
                engines[spec.name] = write_at_precision(scratch, spec, spec.module(), sized)
        fields = {"one_pass": dict(model.one_pass)} if model.one_pass else {}
        write_manifest(
            scratch,
            name=model.name,
            licence=model.licence,
            precision=precision,
            **fields,
            engines=engines,
        )
        manifest = read_manifest(scratch)
        for unused in {path.name for path in scratch.glob("*.weights")} - {
            entry["file"] for entry in file_entries(manifest)
        }:
            (scratch / unused).unlink()
        if not any(entry.get("only_on") == "gpu" for entry in engines.values()):
            open_model(scratch)
        if builder:
            builder.build(scratch, scratch / PLANS_FOLDER, progress)
    return manifest


def _borrow(folder: Path, spec: GraphSpec, target: Target, *, calibrate: bool) -> Entry:
    """One of compact's engines, copied as it is shipped if that is what tracing would give."""
    module = spec.module()
    precision, shipped = target.precision_of(spec, module), "int8" if spec.int8 else "fp32"
    same = precision == shipped and (not spec.int8 or (target.cpu_int8 and not calibrate))
    if same or precision == "fp32":
        for weights in spec.external.values():
            shutil.copyfile(weights.path(), folder / weights.file)
    if not same:
        # The small engines do geometry, and keep FP32 where they need it.
        with suppress(*(() if spec.photo_input else (BrokenEngine,))):
            return write_at_precision(folder, spec, module, target)
    entry = read_manifest(SHIPPED["compact"])["engines"][spec.name]
    for name in (entry["graph"]["file"], entry["self_test"]["file"]):
        shutil.copyfile(SHIPPED["compact"] / name, folder / name)
    return entry | {"precision": shipped}
