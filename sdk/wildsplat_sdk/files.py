"""Writing files so that a failure never damages what was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import wildsplat_sdk._core as _core
from wildsplat_sdk.arguments import as_path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which takes the place of `path` on success."""
    file = _core.ReplacingFile(as_path(path))
    try:
        yield file.scratch
        file.commit()
    except OSError as error:
        file.fail(os.fsencode(error.strerror or str(error)))  # type: ignore[arg-type]
    finally:
        file.discard()
