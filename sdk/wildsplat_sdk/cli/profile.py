from argparse import Namespace

from wildsplat_sdk.cli.console import show, wrote
from wildsplat_sdk.cli.outputs import check_output
from wildsplat_sdk.cli.styling import model_options, photos_of
from wildsplat_sdk.profiling import profile
from wildsplat_sdk.profiling.report import FILES
from wildsplat_sdk.progress import Progress

_OPTIONS = (
    "cameras",
    "posed",
    "reference",
    "views",
    "sizes",
    "quality",
    "repeats",
    "calls",
    "fp32",
)


def run(options: Namespace, progress: Progress) -> None:
    for name in FILES if options.output else ():
        check_output(options.output / name, (".json", ".png"))
    chosen = {key: value for key in _OPTIONS if (value := getattr(options, key)) is not None}
    report = profile(
        photos_of(options) or None,
        model=options.model,
        progress=progress,
        **model_options(options),
        **chosen,
    )
    show(report.table())
    for path in report.save(options.output) if options.output else ():
        wrote(path)
