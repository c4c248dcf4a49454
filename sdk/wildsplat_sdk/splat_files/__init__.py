"""The files that viewers open, which hold Gaussians alone. docs/formats.md describes them."""

import zlib

import wildsplat_sdk._core as _core
from wildsplat_sdk.arguments import as_path, whole_number
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.ply import load_ply, save_ply
from wildsplat_sdk.splat_files import splat, spz

_PACKED = {".spz": spz, ".splat": splat}
SUFFIXES = (".ply", *_PACKED)


def save_splats(gaussians: Gaussians, path: PathLike, max_sh_degree: int) -> None:
    """`path` ends in one of `SUFFIXES`."""
    max_sh_degree = whole_number("max_sh_degree", max_sh_degree)
    if (form := _PACKED.get(as_path(path).suffix.lower())) is None:
        save_ply(gaussians, path, max_sh_degree=max_sh_degree)
        return
    content = form.encode(gaussians, _core.bands_to_save(gaussians, max_sh_degree))
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_splats(path: PathLike) -> Gaussians:
    """`path` ends in one of `SUFFIXES`."""
    source = as_path(path)
    if (form := _PACKED.get(source.suffix.lower())) is None:
        return load_ply(source)
    try:
        size = source.stat().st_size
        with source.open("rb") as file:
            return form.decode(file, size)
    except (EOFError, zlib.error, OSError) as error:
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({error})"
        raise WildSplatError(f"Cannot load {path}: {cause}. Name a whole scene file.") from error
    except MemoryError as error:
        raise WildSplatError(
            f"Cannot load {path}: it does not fit in memory. Split or decimate the scene."
        ) from error
    except WildSplatError as error:
        raise WildSplatError(f"Cannot load {path}: {error}") from error
