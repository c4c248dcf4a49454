"""Valid inputs for each fuzzer to start from, and the parsers that are written in Python.

Each parser takes bytes and a scratch folder, and may raise only WildSplatError.
"""

import gzip
import io
import json
import os
import struct
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
import zstandard
from plyfile import PlyData, PlyElement

from wildsplat_sdk import Gaussians, Scene, WildSplatError
from wildsplat_sdk.camera_files import load_cameras, save_cameras

COLMAP = Path(__file__).parents[1] / "sdk/data/colmap"
PARTITION = b"|-|"  # between the two files of a COLMAP model


def parse_splats(data, folder):
    """The first byte picks the form. Mutating gzip's output would only ever break its CRC."""
    form, content = data[:1], data[1:]
    path = folder / ("in.splat" if form == b"s" else "in.spz")
    path.write_bytes(gzip.compress(content, 1) if form == b"g" else content)
    Scene.load(path).save(folder / "out.spz")
    return Scene.load(folder / "out.spz")


def parse_cameras(data, folder):
    form, content = data[:1], data[1:]
    if suffix := {b"t": ".txt", b"b": ".bin"}.get(form):
        path = folder / f"images{suffix}"
        lenses, _, content = content.partition(PARTITION)
        path.with_stem("cameras").write_bytes(lenses)
    else:
        path = folder / "transforms.json"
    path.write_bytes(content)
    return load_cameras(path)


PARSERS = {"splats": parse_splats, "cameras": parse_cameras}


def saved(folder, suffix):
    rng = np.random.default_rng(0)
    shapes = {"means": (3,), "quats": (4,), "scales": (3,), "opacities": (), "sh": (4, 3)}
    arrays = {name: rng.uniform(0.1, 1, (2, *shape)) for name, shape in shapes.items()}
    Scene(Gaussians(**arrays, origin=[1e6, 0, 2])).save(folder / f"seed{suffix}")
    return (folder / f"seed{suffix}").read_bytes()


def ply_seeds(folder):
    parts = ("x", "y", "z", "scale_x", "scale_y", "scale_z", "r", "g", "b")
    words = ("position", "rotation", "scale", "color")
    tables = {
        "chunk": np.ones(1, [(f"{end}_{part}", "f4") for part in parts for end in ("min", "max")]),
        "vertex": np.ones(2, [(f"packed_{word}", "u4") for word in words]),
        "sh": np.ones(2, [(f"f_rest_{k}", "u1") for k in range(9)]),
    }
    compressed = io.BytesIO()
    PlyData([PlyElement.describe(rows, name) for name, rows in tables.items()]).write(compressed)
    return [saved(folder, ".ply"), compressed.getvalue()]


def model_folder_seeds(_folder):
    file = {"file": "test", "sha256": ""}
    engine = {
        "graph": file,
        "data": [file],
        "self_test": file | {"tolerance": 0.001},
        "axes": {"n": {"min": 1, "max": 8, "step": 1}},
        "inputs": {"x": {"type": "float32", "shape": ["n", 3], "optional": True}},
        "outputs": ["x"],
    }
    manifest = {"format_version": 2, "name": "a", "licence": "b", "engines": {"geometry": engine}}
    manifest["one_pass"] = {"area": 100, "bytes_per_pixel": 5}
    stored = {name: np.ones((2, 3), np.float32) for name in ("input/x", "output/x")}
    return [json.dumps(manifest).encode() + b"\0" + safetensors.numpy.save(stored)]


def splats_seeds(folder):
    plain = gzip.decompress(saved(folder, ".spz"))
    columns = np.split(np.frombuffer(plain[16:], np.uint8), 2 * np.cumsum([9, 1, 3, 3, 4]))
    frames = [zstandard.compress(column.tobytes()) for column in columns]
    sizes = [size for pair in zip(frames, columns, strict=True) for size in map(len, pair)]
    header = struct.pack("<4sIIBBBBI12x", b"NGSP", 4, 2, 1, 22, 2, 6, 44)
    version_4 = header + struct.pack("<III12Q", 0xADBE0003, 4, 6, *sizes) + b"".join(frames)
    return [b"g" + plain, b"r" + version_4, b"s" + saved(folder, ".splat")]


def cameras_seeds(folder):
    save_cameras(folder / "seed.json", dict([*load_cameras(COLMAP / "text").items()][:4]))
    blender = {
        "camera_angle_x": 0.7,
        "w": 80,
        "h": 60,
        "distortion_params": [0.1, 0, 0, 0, 0, 0],
        "frames": [{"file_path": "./r_0", "transform_matrix": np.eye(4).tolist()}],
    }
    models = [
        form[:1].encode() + PARTITION.join(p.read_bytes() for p in sorted(COLMAP.glob(f"{form}/*")))
        for form in ("text", "binary")
    ]
    ours = json.loads((folder / "seed.json").read_text())
    return models + [b"j" + json.dumps(top).encode() for top in (ours, blender)]


SEEDS = {
    "ply": ply_seeds,
    "model_folder": model_folder_seeds,
    "splats": splats_seeds,
    "cameras": cameras_seeds,
}


def try_parsing(name, data, folder):
    """A warning would be printed, so it counts as a failure too."""
    with warnings.catch_warnings(action="error"), suppress(WildSplatError):
        PARSERS[name](data, folder)


def main(name, corpus, *flags):
    """Fills `corpus` with seeds. With libFuzzer's flags, fuzzes a Python parser from them."""
    folder = Path(os.environ["FUZZ_SCRATCH"])
    for index, seed in enumerate(SEEDS[name](folder)):
        Path(corpus, f"seed{index}").write_bytes(seed)
    if flags:
        import atheris

        for module in [m for key, m in sys.modules.items() if key.startswith("wildsplat_sdk.")]:
            for value in vars(module).values():
                if getattr(value, "__module__", "") == module.__name__ and hasattr(
                    value, "__code__"
                ):
                    atheris.instrument_func(value)
        atheris.Setup([name, corpus, *flags], lambda data: try_parsing(name, data, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
