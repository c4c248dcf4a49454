"""What holds the columns of a .spz: one gzip stream up to version 3, then a zstd frame for each."""

import gzip
import math
import struct
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from typing import BinaryIO, NamedTuple

import numpy as np

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.splat_files.blocks import in_blocks
from wildsplat_sdk.splat_files.limits import check_count

_MAGIC = b"NGSP"
_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, degree, bits, flags, zstd frames
_VERSION_4_HEADER = struct.Struct("<I12x")  # where the table of frames starts
_PAIR_OF_SIZES, _EXTENSION = struct.Struct("<QQ"), struct.Struct("<II")
_HAS_EXTENSIONS = 2
_AXES_EXTENSION, _Y_UP = 0xADBE0003, {0: True, 4: True, 6: False}  # unspecified, RUB and RDF
_MOST_EXTENSIONS = 1000
# Real files unpack to under ten times their size. A small one may be as regular as it likes.
_MOST_EXPANSION, _ALWAYS_ALLOWED = 100, 32 << 20
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"  # deflate, with no name, date or system
_LEVEL, _PIECE_BYTES = 4, 1 << 19  # higher levels save under 1%


class Packed(NamedTuple):
    """The columns, in the file's order, are uint8 [G, bytes]."""

    positions: np.ndarray
    alphas: np.ndarray
    colours: np.ndarray
    scales: np.ndarray
    rotations: np.ndarray
    sh: np.ndarray
    fractional_bits: int
    y_up: bool = True


def to_gzip(packed: Packed) -> bytes:
    """Version 3, which more viewers read than version 4."""
    count, degree = len(packed.sh), math.isqrt(packed.sh.shape[1] // 3 + 1) - 1
    header = _HEADER.pack(_MAGIC, 3, count, degree, packed.fractional_bits, 0, 0)
    content = memoryview(b"".join([header, *(np.ascontiguousarray(c).data for c in packed[:6])]))

    # Each piece ends on a byte, so together they are one stream.
    def deflate(piece: slice) -> bytes:
        stream = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
        ending = zlib.Z_FINISH if piece.stop >= len(content) else zlib.Z_SYNC_FLUSH
        return stream.compress(content[piece]) + stream.flush(ending)

    trailer = struct.pack("<II", zlib.crc32(content), len(content) % 2**32)
    return b"".join([_GZIP_HEADER, *in_blocks(deflate, len(content), _PIECE_BYTES), trailer])


def read_packed(file: BinaryIO, size: int) -> Packed:
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if zipped else file
    magic, version, count, degree, bits, flags, frames = _unpack(_HEADER, stream)
    if magic != _MAGIC:
        raise WildSplatError("it is not a .spz file. Check its extension.")
    if version not in ((2, 3) if zipped else (4,)):
        raise WildSplatError(f"its version is {version}. Export it as version 2, 3 or 4.")
    if degree > 4 or bits > 30:
        raise WildSplatError("its header is damaged. Export it again.")
    check_count(count)
    widths = (9, 1, 3, 3, 3 if version == 2 else 4, 3 * degree * (degree + 2))
    if count * sum(widths) > max(_ALWAYS_ALLOWED, _MOST_EXPANSION * size):
        raise WildSplatError(
            f"its header declares {count} Gaussians, far more than {size} bytes hold, so it is "
            "cut off or damaged. Copy or export it again."
        )
    lengths = [count * width for width in widths]
    if zipped:
        columns = [_exactly(stream, length) for length in lengths]
        # Reading to the end also checks the CRC.
        rest = stream.read(_ALWAYS_ALLOWED if flags & _HAS_EXTENSIONS else 1)
        if rest and not flags & _HAS_EXTENSIONS:
            raise WildSplatError("it holds more than its header declares. Export it again.")
    else:
        (table,) = _unpack(_VERSION_4_HEADER, file)
        if not file.tell() <= table <= size or frames != np.count_nonzero(lengths):
            raise WildSplatError("its header is damaged. Export it again.")
        rest = file.read(table - file.tell())
        columns = list(_zstd_columns(file, size, lengths))
    positions, alphas, colours, scales, rotations, sh = (
        np.frombuffer(column, np.uint8).reshape(count, width)
        for column, width in zip(columns, widths, strict=True)
    )
    y_up = _y_up(rest) if flags & _HAS_EXTENSIONS else True
    return Packed(positions, alphas, colours, scales, rotations, sh, bits, y_up)


def _exactly(stream: BinaryIO | BufferedIOBase, length: int) -> bytes:
    if len(content := stream.read(length)) < length:
        raise EOFError("it ends early")
    return content


def _unpack(layout: struct.Struct, stream: BinaryIO | BufferedIOBase) -> tuple:
    return layout.unpack(_exactly(stream, layout.size))


def _zstd_columns(file: BinaryIO, size: int, lengths: list[int]) -> Iterator[bytes]:
    import zstandard

    table = [_unpack(_PAIR_OF_SIZES, file) if length else (0, 0) for length in lengths]
    stored, unpacked = zip(*table, strict=True)
    if list(unpacked) != lengths or file.tell() + sum(stored) != size:
        raise EOFError("its sizes disagree with its header")
    for taken, length in table:
        try:
            yield _exactly(zstandard.ZstdDecompressor().stream_reader(file.read(taken)), length)
        except zstandard.ZstdError as error:
            raise EOFError(error) from error


def _y_up(extensions: bytes) -> bool:
    """Of all the extensions, only the one that names the axes changes what the columns mean."""
    start = 0
    for _ in range(_MOST_EXTENSIONS):
        if start + _EXTENSION.size > len(extensions):
            break
        kind, length = _EXTENSION.unpack_from(extensions, start)
        start += _EXTENSION.size
        if kind == _AXES_EXTENSION:
            if (axes := int.from_bytes(extensions[start : start + 4], "little")) not in _Y_UP:
                raise WildSplatError("its axes are neither RUB nor RDF. Export it in one of those.")
            return _Y_UP[axes]
        start += length
    return True
