"""Writing the model folders that `wildsplat::Model` opens. docs/models.md gives the format."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx_ir as ir
import safetensors.torch
from torch import Tensor, nn

from wildsplat_export.graph_spec import GraphSpec
from wildsplat_export.onnx_export import save_graph, trace
from wildsplat_sdk.files import replacing
from wildsplat_sdk.models.cache import MANIFEST
from wildsplat_sdk.models.folders import file_entry, read_manifest

FORMAT_VERSION = 2


Entry = dict[str, Any]  # what a manifest holds for one engine


def write_model(
    folder: Path, graphs: Sequence[GraphSpec], *, licence: str, keep: Collection[str] = ()
) -> None:
    """Export `graphs`, except those named in `keep`, which stay as the folder has them.

    Published weights are named in the manifest, not copied.
    """
    engines = read_manifest(folder)["engines"] if keep else {}
    for spec in graphs:
        if spec.name not in keep:
            module = spec.module()
            engines[spec.name] = write_engine(folder, spec, module, trace(spec, module))
    ordered = {spec.name: engines[spec.name] for spec in graphs}
    write_manifest(folder, name=folder.name, licence=licence, engines=ordered)


def write_manifest(folder: Path, **fields: Any) -> None:
    manifest = {"format_version": FORMAT_VERSION} | fields
    _write(folder / MANIFEST, f"{json.dumps(manifest, indent=1)}\n".encode())


def write_engine(folder: Path, spec: GraphSpec, module: nn.Module, model: ir.Model) -> Entry:
    """Write `model`, and as its self-test what `module` gives."""
    inputs = spec.inputs(0)
    stored = {
        f"{role}/{name}": tensor.contiguous().clone()
        for role, tensors in (("input", inputs), ("output", spec.run(module, inputs)))
        for name, tensor in tensors.items()
    }
    graph = folder / f"{spec.name}.onnx"
    data = [file_entry(path) for path in save_graph(model, graph)] + [
        {"file": weights.file, "sha256": weights.sha256, "hub": asdict(weights.hub)}
        for weights in spec.external.values()
    ]
    self_test = _write(folder / f"{spec.name}.test.safetensors", safetensors.torch.save(stored))
    return {
        "graph": file_entry(graph),
        "data": data,
        "self_test": self_test | {"tolerance": spec.tolerance},
        **signature(spec),
        "outputs": spec.outputs,
    } | ({"only_on": "cpu"} if spec.int8 else {})


def signature(spec: GraphSpec) -> Entry:
    return {
        "axes": {
            axis.name: {"min": axis.min, "max": axis.max, "step": axis.step}
            for axes in spec.dynamic.values()
            for axis in axes.values()
        },
        "inputs": {name: _describe_input(spec, name, x) for name, x in spec.inputs(0).items()},
    }


def _describe_input(spec: GraphSpec, name: str, example: Tensor) -> dict[str, Any]:
    axes = spec.dynamic.get(name, {})
    return {
        "type": example.numpy().dtype.name,
        "shape": [axes[i].name if i in axes else size for i, size in enumerate(example.shape)],
    } | ({"optional": True} if name in spec.defaults else {})


def _write(path: Path, content: bytes) -> dict[str, Any]:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return file_entry(path)
