"""A parser that adds a command's options only when it is named, so that plug-ins cost nothing."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any, NoReturn

from wildsplat_sdk import plugins

AddOptions = Callable[[ArgumentParser], None]


class Parser(ArgumentParser):
    def __init__(self, *, add_options: AddOptions | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._add_options = add_options

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        add_options, self._add_options = self._add_options, None
        if add_options:
            add_options(self)
            self.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _plugged(name: str, summary: str) -> tuple[str, str, AddOptions]:
    """The entry point is a module with `add_options(parser)` and `run(options, progress)`."""

    def add_options(command: ArgumentParser) -> None:
        module = plugins.load("commands", name, f"`wildsplat {name}`")
        module.add_options(command)
        command.set_defaults(plugin=module)

    return name, summary, add_options


PLUGGED = [
    _plugged("export", "Write a model folder, at a chosen precision."),
    _plugged("evaluate", "Score a model on held-out photos."),
    _plugged("train", "Train a model from a TOML config, or resume."),
]
