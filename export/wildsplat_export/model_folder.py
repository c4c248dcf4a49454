"""Writing the model folders that `wildsplat::Model` opens. docs/models.md gives the format."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.onnx_export import export_graph
from wildsplat_sdk.files import replacing
from wildsplat_sdk.models.cache import MANIFEST, sha256

FORMAT_VERSION = 1


def write_model(
    folder: Path, graphs: Sequence[GraphSpec], *, licence: str, keep: Collection[str] = ()
) -> None:
    """Export `graphs`, except those named in `keep`, which stay as the folder has them.

    Published weights are named in the manifest, not copied.
    """
    kept = json.loads((folder / MANIFEST).read_bytes())["engines"] if keep else {}
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": folder.name,
        "licence": licence,
        "engines": {
            spec.name: kept[spec.name] if spec.name in keep else _write_engine(folder, spec)
            for spec in graphs
        },
    }
    _write(folder / MANIFEST, f"{json.dumps(manifest, indent=1)}\n".encode())


def _write_engine(folder: Path, spec: GraphSpec) -> dict[str, Any]:
    module, inputs = spec.module(), spec.inputs(0)
    stored = {
        f"{role}/{name}": tensor.contiguous().clone()
        for role, tensors in (("input", inputs), ("output", spec.run(module, inputs)))
        for name, tensor in tensors.items()
    }
    graph = _write(folder / f"{spec.name}.onnx", export_graph(spec, module))
    self_test = _write(folder / f"{spec.name}.test.safetensors", safetensors.torch.save(stored))
    return {
        "graph": graph,
        "data": [
            {"file": weights.file, "sha256": weights.sha256, "hub": asdict(weights.hub)}
            for weights in spec.external.values()
        ],
        "self_test": self_test | {"tolerance": spec.tolerance},
        "axes": {
            axis.name: {"min": axis.min, "max": axis.max, "step": axis.step}
            for axes in spec.dynamic.values()
            for axis in axes.values()
        },
        "inputs": {name: _describe_input(spec, name, tensor) for name, tensor in inputs.items()},
        "outputs": spec.outputs,
    } | ({"only_on": "cpu"} if spec.int8 else {})


def _describe_input(spec: GraphSpec, name: str, example: Tensor) -> dict[str, Any]:
    axes = spec.dynamic.get(name, {})
    return {
        "type": example.numpy().dtype.name,
        "shape": [axes[i].name if i in axes else size for i, size in enumerate(example.shape)],
    } | ({"optional": True} if name in spec.defaults else {})


def _write(path: Path, content: bytes) -> dict[str, Any]:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return {"file": path.name, "sha256": sha256(path)}
