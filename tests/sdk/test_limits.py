"""Input past a limit, and headers that lie, are refused with little memory to spare."""

import gzip
import json
import struct
import subprocess
import sys
import zlib

import pytest

# Allows 200 MB more than the imports took, and 20 CPU seconds for everything.
LOADER = """if True:
    import json, resource, sys
    import pillow_heif, zstandard
    from wildsplat_sdk import Look, Scene, WildSplatError
    from wildsplat_sdk.camera_files import load_cameras
    from wildsplat_sdk.photos import load_photo

    most = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (200 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    loaders = {"png": load_photo, "json": load_cameras, "bin": load_cameras, "look": Look.load}
    for name in sys.argv[1:]:
        try:
            print(repr(loaders.get(name.rpartition(".")[2], Scene.load)(name)))
        except WildSplatError as error:
            print(repr(error))
"""
PLAIN = [
    "x",
    "y",
    "z",
    "opacity",
    *(f"{n}_{k}" for n in ("f_dc", "scale", "rot") for k in range(3)),
]
PACKED = [f"packed_{word}" for word in ("position", "rotation", "scale", "color")]


def ply(count, names=(*PLAIN, "rot_3")):
    properties = "".join(f"property float {name}\n" for name in names)
    return f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n"


def spz(version, count):
    return struct.pack("<4sIIBBBB", b"NGSP", version, count, 0, 12, 0, 5)


def png(side):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    chunks = [
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c))
        for c in (header, b"IDAT")
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def safetensors(floats):
    header = json.dumps({"a": {"dtype": "F32", "shape": [floats], "data_offsets": [0, 4 * floats]}})
    return struct.pack("<Q", len(header)) + header.encode()


# By name: how the file starts, how many zeros follow (which take no disk), and the cause.
CASES = {
    "lying.ply": (ply(90_000_000).encode(), 56, "holds only 1"),
    "lying compressed.ply": (ply(90_000_000, PACKED).encode(), 16, "holds only 1"),
    "many.ply": (ply(100_000_001).encode(), 56 * 100_000_001, "the limit is 100000000"),
    "large.ply": (ply(50_000_000).encode(), 56 * 50_000_000, "do not fit in memory"),
    "endless.ply": (b"ply\ncomment ", 1 << 32, "header does not end"),
    "lying.spz": (gzip.compress(spz(3, 90_000_000) + bytes(20)), 0, "far more than"),
    "bomb.spz": (gzip.compress(spz(3, 2_000_000) + bytes(40_000_000)), 0, "far more than"),
    "many.spz": (spz(4, 2**32 - 1), 16, "the limit is 100000000"),
    "frames.spz": (spz(4, 1) + struct.pack("<I12xQQ", 32, 2**60, 9), 64, "sizes disagree"),
    "many.splat": (b"", 32 * 100_000_001, "the limit is 100000000"),
    "zeros.splat": (b"", 32 * 90_000_000, "not a .splat"),
    "lying.wildsplat": (safetensors(10**10), 4, "damaged"),
    "header.wildsplat": (struct.pack("<Q", 2**62), 8, "damaged"),
    "large.wildsplat": (safetensors(10**9), 4 * 10**9, "memory"),
    "large.look": (safetensors(10**10), 4 * 10**10, "over 16 GB"),
    "wide.png": (png(60_000), 0, "250 megapixels"),
    "large.png": (png(100), 3 << 30, "over 2 GB"),
    "large.json": (b"{", 1 << 30, "over 256 MB"),
    "deep.json": (b"[" * 1_000_000, 0, "not valid JSON"),
    "cameras.bin": (struct.pack("<Q", 2**60), 8, "cut short"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (start, zeros, _) in CASES.items():
        with (folder / name).open("wb") as file:
            file.truncate(file.write(start) + zeros)
    lines = subprocess.check_output([sys.executable, "-c", LOADER, *CASES], cwd=folder, text=True)
    for name in CASES:
        (folder / name).unlink()
    return dict(zip(CASES, lines.splitlines(), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_with_the_cause(outcomes, name):
    assert outcomes[name].startswith("WildSplatError") and CASES[name][2] in outcomes[name]
