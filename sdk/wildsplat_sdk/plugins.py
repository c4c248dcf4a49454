"""What `wildsplat_export` adds through entry points. Nothing is looked up until it is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wildsplat_sdk.errors import WildSplatError

EXPORT_EXTRA = ("torch", "onnx", "onnx_ir", "onnxscript", "tensorboard")
INSTALL = 'Run `pip install "wildsplat_sdk[export]"`.'


def load(kind: str, name: str, purpose: str) -> Any:
    """The entry point `name` of the group `wildsplat.KIND`. `purpose` starts any error message."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=f"wildsplat.{kind}", name=name):
        with needing_export_extra(purpose):
            return entry.load()
    raise WildSplatError(f"{purpose} needs wildsplat_export, which is not installed. {INSTALL}")


@contextmanager
def needing_export_extra(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in EXPORT_EXTRA:
            raise
        raise WildSplatError(
            f"{purpose} needs {error.name}, which is not installed. {INSTALL}"
        ) from error
