"""Checks of the plain arguments that several calls take."""

import os
from numbers import Integral
from pathlib import Path

from wildsplat_sdk.errors import WildSplatError


def whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral) or abs(int(value)) >= 2**31:
        raise WildSplatError(f"{name} must be a whole number below 2**31, not {value!r}.")
    return int(value)


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise WildSplatError(f"Expected a path as a str or a Path, not {type(value).__name__}.")
    if "\0" in str(value):
        raise WildSplatError(f"{value!r} is not a path: it holds a null character.")
    return Path(os.path.expanduser(value))  # noqa: PTH111  Path.expanduser raises for "~nobody".


def check_choice(name: str, value: object, choices: list[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise WildSplatError(f"{name}={value!r} is not available. Use {' or '.join(choices)}.")
