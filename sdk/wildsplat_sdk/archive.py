"""The container of scene and look files: safetensors, with a JSON header in its metadata."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike, replacing

FORMAT_VERSION = 2
MAX_BYTES = 16 << 30

_SIGNS_OF_DAMAGE = (
    safetensors.SafetensorError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)

Arrays = dict[str, np.ndarray]


def save_archive(path: PathLike, kind: str, header: dict[str, Any], arrays: Arrays) -> None:
    metadata = {"wildsplat": json.dumps({"kind": kind, "format_version": FORMAT_VERSION} | header)}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, metadata))


@contextmanager
def open_archive(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. Whatever the caller finds amiss is reported as damage."""
    try:
        as_path(path).open("rb").close()  # safetensors reports any failure as a missing file
        if as_path(path).stat().st_size > MAX_BYTES:
            raise WildSplatError(f"It is over {MAX_BYTES >> 30} GB, so wildsplat did not write it.")
        with safetensors.safe_open(as_path(path), "numpy") as file:
            header = json.loads(file.metadata()["wildsplat"])
            if header["kind"] != kind:
                raise WildSplatError(f"It holds a {header['kind']}.")
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise WildSplatError(
                    f"Its format version is {version}, and this release reads "
                    f"version {FORMAT_VERSION}. "
                    + ("Upgrade wildsplat_sdk." if version > FORMAT_VERSION else "Make it again.")
                )
            arrays = file.get_tensors()
            for name, array in arrays.items():
                if not (name.endswith("/depth") or np.isfinite(array).all()):  # the sky has NaN
                    raise ValueError(f"{name} is not finite")
            yield header, arrays
    except MemoryError as error:
        raise WildSplatError(f"{path} does not fit in memory. Free some, and try again.") from error
    except (OSError, WildSplatError) as error:
        raise WildSplatError(f"Cannot read a {kind} from {path}: {error}") from error
    except _SIGNS_OF_DAMAGE as error:
        raise WildSplatError(
            f"{path} is damaged, or is not a wildsplat {kind} ({error}). Save it again."
        ) from error


def nested(group: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{group}/{name}": array for name, array in arrays.items()}


def group_of(group: str, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
