"""`wildsplat evaluate`."""

from argparse import ArgumentParser, Namespace

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.cli.arguments import add_model_options
from wildsplat_sdk.cli.console import note, wrote
from wildsplat_sdk.cli.outputs import check_output
from wildsplat_sdk.cli.styling import open_model
from wildsplat_sdk.progress import Progress


def add_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("scenes", nargs="+", help="folders with images/ and cameras.json, or generated:SEED")
    add("-o", "--output", type=as_path, help="a folder for scores.json and the pictures")
    add("--views", nargs="+", type=int, default=[4, 8, 12], help="how many input photos")
    add(
        "--cameras",
        default="locate",
        help="how held-out photos get theirs: locate (default), align, or given, which gives the "
        "inputs theirs too",
    )
    add("--quality", default="balanced", help="fast, balanced (default) or best")
    add("--size", type=int, default=448, help="the long side of the scored pictures")
    add("--no-lpips", action="store_true", help="skip LPIPS, and its download of 553 MB")
    add_model_options(command)


def run(options: Namespace, progress: Progress) -> None:
    from wildsplat_export.evaluation.protocol import evaluate

    if options.output:
        check_output(options.output / "scores.json", [".json"])
    report = evaluate(
        open_model(options, progress),
        options.scenes,
        views=options.views,
        cameras=options.cameras,
        quality=options.quality,
        size=options.size,
        lpips=not options.no_lpips,
        pictures=options.output,
        progress=progress,
    )
    for score in report.scores:
        for failure in score.failures:
            note(f"{score.scene}, {score.views} views: {failure}")
    print(report.table())
    if options.output:
        report.save(options.output / "scores.json")
        wrote(options.output / "scores.json")
