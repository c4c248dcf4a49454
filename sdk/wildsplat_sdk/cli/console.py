"""Progress and notes go to stderr, and results and their paths to stdout."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from wildsplat_sdk.progress import Progress, silent

Item = TypeVar("Item")


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress]:
    """A bar for each step on a terminal, and a line for each step in a log."""
    bar: tqdm | None = None
    current = ""

    def report(step: str, done: float) -> None:
        nonlocal bar, current
        if step != current:
            current, title = step, step[:1].upper() + step[1:]
            if bar is not None:
                bar.close()
            layout = "{desc:<28} {percentage:3.0f}% {bar} {elapsed}"
            bar = tqdm(desc=title, total=1, bar_format=layout, leave=False, disable=None)
            if bar.disable:
                note(f"{title}...")
        if bar is not None and not bar.disable:
            bar.update(min(done, 1) - bar.n)

    try:
        yield silent if quiet else report
    finally:
        if bar is not None:
            bar.close()


def counted(items: Sequence[Item], step: str, progress: Progress) -> Iterator[Item]:
    for index, item in enumerate(items):
        progress(step, index / len(items))
        yield item
    progress(step, 1)


def note(text: str) -> None:
    tqdm.write(text, sys.stderr)


def show(text: str) -> None:
    tqdm.write(text, sys.stdout)


def wrote(path: object) -> None:
    show(f"Wrote {path}")
