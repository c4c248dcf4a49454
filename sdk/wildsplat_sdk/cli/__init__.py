"""The `wildsplat` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from wildsplat_sdk.cli.arguments import parser
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.plugins import needing_packages


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status."""
    try:
        options = parser().parse_args(arguments)
        from wildsplat_sdk.cli.console import progress_bars

        with (
            needing_packages(f"`wildsplat {options.command}`"),
            progress_bars(options.quiet) as progress,
        ):
            plugin = getattr(options, "plugin", None)
            (plugin or import_module(f"{__name__}.{options.command}")).run(options, progress)
    except WildSplatError as error:
        print(f"wildsplat: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wildsplat: interrupted", file=sys.stderr)
        return 130
    return 0
