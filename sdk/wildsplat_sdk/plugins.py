"""What the package's extras add, some through entry points. Nothing is looked up until named."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from wildsplat_sdk.errors import WildSplatError

EXTRAS = {"export": ("torch", "onnx", "onnx_ir", "onnxscript", "tensorboard"), "viewer": ("viser",)}
# By module. PyAV is installed by default, but may be left out for its codecs' licences.
_REQUIREMENTS = {"av": "av", "wildsplat_export": "wildsplat_sdk[export]"} | {
    module: f"wildsplat_sdk[{extra}]" for extra, modules in EXTRAS.items() for module in modules
}


def load(kind: str, name: str, purpose: str) -> Any:
    """The entry point `name` of the group `wildsplat.KIND`. `purpose` starts any error message."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=f"wildsplat.{kind}", name=name):
        with needing_packages(purpose):
            return entry.load()
    raise WildSplatError(_needs(purpose, "wildsplat_export"))


@contextmanager
def needing_packages(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _REQUIREMENTS:
            raise
        raise WildSplatError(_needs(purpose, error.name)) from error


def lacking(extra: str, purpose: str) -> str | None:
    """What to tell the user, unless the extra is installed."""
    return next((_needs(purpose, m) for m in EXTRAS[extra] if not find_spec(m)), None)


def _needs(purpose: str, module: str) -> str:
    install = f'pip install "{_REQUIREMENTS[module]}"'
    return f"{purpose} needs {module}, which is not installed. Run `{install}`."
