"""`wildsplat export`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from wildsplat_export.sources import SOURCES
from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.cli.console import note, wrote
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.placement import PRECISIONS
from wildsplat_sdk.progress import Progress


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"{', '.join(SOURCES)}; or a model folder, with --tensorrt")
    add("-o", "--output", type=as_path, required=True, metavar="DIR", help="the folder to write")
    add("--weights", type=as_path, metavar="FILE", help="the checkpoint (default: from the hub)")
    add("--decoder", type=as_path, metavar="FILE", help="a trained voxel decoder to add")
    add("--precision", choices=PRECISIONS, help="default: fp32, or bf16 with --tensorrt")
    add(
        "--photos",
        type=as_path,
        metavar="PHOTOS",
        help="a folder or video to calibrate and measure on (default: generated photos)",
    )
    add("--tensorrt", action="store_true", help="also build TensorRT plans")
    add(
        "--max-views",
        type=int,
        metavar="N",
        help="the most views that the plans take (default: 32)",
    )


def run(options: Namespace, progress: Progress) -> None:
    from wildsplat_export.backends.plans import Builder, add_plans
    from wildsplat_export.exporting import export_model

    if options.max_views is not None and not options.tensorrt:
        raise WildSplatError("--max-views limits only TensorRT plans. Add --tensorrt.")
    limits = {} if options.max_views is None else {"max_views": options.max_views}
    builder = Builder(**limits) if options.tensorrt else None
    if options.model not in SOURCES and as_path(options.model).is_dir():
        if not builder or any(
            (options.weights, options.decoder, options.precision, options.photos)
        ):
            raise WildSplatError(
                "An exported folder can only be given plans. Use --tensorrt alone, or name a model."
            )
        manifest = add_plans(as_path(options.model), options.output, builder, progress)
    else:
        manifest = export_model(
            options.model,
            options.output,
            weights=options.weights,
            decoder=options.decoder,
            precision=options.precision,
            photos=options.photos,
            tensorrt=builder or False,
            progress=progress,
        )
        if options.photos is None and options.precision in ("fp8", "int8"):
            note("Calibrated without your photos. Give --photos to calibrate on them.")
    print("\n".join(_report(manifest)))
    wrote(options.output)


def _report(manifest: dict[str, Any]) -> list[str]:
    lines = [f"{manifest['name']}, licence: {manifest['licence']}"]
    for name, entry in manifest["engines"].items():
        errors = [f"{output} {100 * x:.2g}%" for output, x in entry.get("errors", {}).items()]
        detail = f"error against FP32: {', '.join(errors)}" if errors else "as shipped"
        if "layers_in_8_bits" in entry:
            detail += "; {} of {} layers in 8 bits".format(*entry["layers_in_8_bits"])
        lines.append(f"  {name:<12} {entry.get('precision', ''):<5} {detail}")
    return lines
