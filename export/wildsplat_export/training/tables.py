"""TOML tables as typed dataclasses."""

import dataclasses
import difflib
import math
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from wildsplat_sdk.errors import WildSplatError

T = TypeVar("T")

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    dict: "a table",
}


def from_table(kind: type[T], table: dict[str, Any], prefix: str = "") -> T:
    """Fields may be scalars, paths, literals, tuples, dataclasses, or any of those or None."""
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for key in table:
        if key not in fields:
            near = difflib.get_close_matches(key, fields, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"Use {', '.join(fields)}."
            raise WildSplatError(f"The config has an unknown key, {prefix}{key}. {remedy}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise WildSplatError(f"The config lacks the key {prefix}{name}. Add it.")
    types = get_type_hints(kind)
    return kind(**{key: _value(types[key], value, prefix + key) for key, value in table.items()})


def require(condition: object, key: str, wanted: str) -> None:
    if not condition:
        raise WildSplatError(f"The config's {key} must be {wanted}.")


def _value(kind: Any, value: Any, key: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):  # X | None, and TOML cannot write None
        return _value(parts[0], value, key)
    if origin is Literal:
        require(value in parts, key, f"one of {', '.join(map(repr, parts))}, not {value!r}")
        return value
    if origin is tuple:
        require(isinstance(value, list), key, f"a list, not {value!r}")
        if parts[-1] is Ellipsis:
            parts = parts[:1] * len(value)
        require(len(value) == len(parts), key, f"a list of {len(parts)}, not {value!r}")
        return tuple(_value(parts[i], item, f"{key}[{i}]") for i, item in enumerate(value))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        require(isinstance(value, dict), key, f"a table, not {value!r}")
        return from_table(kind, value, f"{key}.")
    kind = origin or kind
    accepted = {float: (int, float), Path: (str,)}.get(kind, (kind,))
    require(type(value) in accepted, key, f"{_KINDS[kind]}, not {value!r}")
    require(kind is not float or math.isfinite(value), key, f"finite, not {value!r}")
    return Path(value).expanduser() if kind is Path else kind(value)
