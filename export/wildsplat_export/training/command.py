"""`wildsplat train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wildsplat_sdk.cli.console import note, wrote
from wildsplat_sdk.progress import Progress


def add_options(command: ArgumentParser) -> None:
    command.add_argument("config", type=Path, help="a TOML file; a stopped run resumes")
    command.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a line of TOML that overrides the file, such as settings.batch=4",
    )
    command.add_argument("--until", type=int, metavar="STEP", help="stop early, with a checkpoint")


def run(options: Namespace, progress: Progress) -> None:
    from wildsplat_export.training.config import load_config
    from wildsplat_export.training.loop import train
    from wildsplat_export.training.processes import is_first
    from wildsplat_export.training.state import WEIGHTS

    def report(step: int, figures: dict[str, float]) -> None:
        shown = "  ".join(f"{name} {value:.4g}" for name, value in figures.items())
        note(f"{step}/{config.steps}  {shown}")

    config = load_config(options.config, options.set)
    train(config, until=options.until, report=None if options.quiet else report)
    if is_first():
        wrote(config.output / WEIGHTS)
