"""Building a model folder's TensorRT plans, from its ONNX graphs alone."""

import json
import math
import shutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnx_ir as ir

from wildsplat_export.backends import tensorrt_graphs
from wildsplat_sdk import _core
from wildsplat_sdk.arguments import check_choice, whole_number
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.models.cache import MANIFEST, file_entries, sha256
from wildsplat_sdk.models.folders import damaged_files, file_entry, read_manifest, replacing_folder
from wildsplat_sdk.models.placement import FIRST_WITH_FP8, PLANS, PLANS_FOLDER
from wildsplat_sdk.progress import Progress

# Compute capabilities that TensorRT-RTX builds for without a GPU: GeForce RTX 30, 40 and 50.
RTX_CAPABILITIES = (86, 89, 120)
LONGEST_SIDE = 1.6  # times a square view's, which allows views of 2.5 to 1


class Builder:
    """TensorRT-RTX builds for `capabilities`, with no GPU. TensorRT builds on and for `gpu`.

    The first is used where both are installed, unless `library` says otherwise.
    """

    def __init__(
        self,
        *,
        library: str | None = None,
        capabilities: tuple[int, ...] | None = None,
        gpu: int = 0,
        max_views: int = 32,
        optimisation: int = 3,
    ) -> None:
        libraries = list(tensorrt_graphs.PROVIDERS)
        self.library = library or next(filter(find_spec, libraries), libraries[0])
        check_choice("library", self.library, libraries)
        if not find_spec(self.library):
            raise WildSplatError(
                'Building plans needs TensorRT. Run `pip install "wildsplat_sdk[tensorrt]"`, or on '
                "a Jetson or a data-centre GPU install TensorRT 10's Python package."
            )
        if whole_number("max_views", max_views) < 1:
            raise WildSplatError(f"max_views must be at least 1, not {max_views}.")
        self.portable = self.library == "tensorrt_rtx"
        self.capabilities = capabilities if self.portable else (_core.compute_capability(gpu),)
        self.max_views, self.optimisation = max_views, optimisation
        self.trt: Any = import_module(self.library)
        self.version = ".".join(self.trt.__version__.split(".")[:3])

    def check(self, precision: str | None) -> list[int]:
        """The capabilities that plans of this precision are built for."""
        least = FIRST_WITH_FP8 if precision == "fp8" else 0
        chosen = list(self.capabilities or (x for x in RTX_CAPABILITIES if x >= least))
        for capability in chosen:
            if capability < least:
                raise WildSplatError(
                    f"A GPU of compute capability {capability / 10} has no FP8. Use fp16 or int8."
                )
            if self.portable and not hasattr(self.trt.ComputeCapability, f"SM{capability}"):
                raise WildSplatError(
                    f"TensorRT-RTX does not support compute capability {capability / 10}. "
                    "Uninstall it and use TensorRT 10, or use another backend."
                )
        return chosen

    def build(self, folder: Path, output: Path, progress: Progress) -> None:
        """Write the plans of the model in `folder` into the new folder `output`."""
        manifest = read_manifest(folder)
        capabilities = self.check(manifest.get("precision"))
        if damaged := damaged_files(folder):
            raise WildSplatError(f"{folder / damaged[0]} is damaged. Export the model again.")
        if any(entry.get("only_on") == "cpu" for entry in manifest["engines"].values()):
            raise WildSplatError(
                f"The model in {folder} uses INT8 operators that only a CPU has. "
                "Export it again by name, with --tensorrt."
            )
        output.mkdir(exist_ok=True)
        engines = {}
        for index, (name, entry) in enumerate(manifest["engines"].items()):
            progress("Building TensorRT plans", index / len(manifest["engines"]))
            limited = entry | {"axes": self._limited(entry["axes"], manifest.get("one_pass"), name)}
            engines[name] = self._build_engine(folder, output / name, limited, capabilities)
        record = {
            "library": self.library,
            "version": self.version,
            "capabilities": capabilities,
            "manifest_sha256": sha256(folder / MANIFEST),
            "max_views": self.max_views,
            "engines": engines,
        }
        (output / PLANS).write_text(json.dumps(record, indent=1) + "\n")

    def _limited(self, axes: dict[str, Any], one_pass: Any, engine: str) -> dict[str, Any]:
        """TensorRT sets memory aside for the largest input, so a one-pass model's is kept small."""
        if not one_pass or engine not in ("geometry", "reference", "colours"):
            return axes
        side = math.ceil(LONGEST_SIDE * math.sqrt(one_pass["area"]))
        limits = {"views": self.max_views, "height": side, "width": side}
        cells = math.ceil(side / axes["height"]["step"])
        limits |= {"rows": cells, "columns": cells, "tokens": 1 + cells * cells}
        return {
            name: axis | {"max": min(axis["max"], _up_to_step(limits.get(name, axis["max"]), axis))}
            for name, axis in axes.items()
        }

    def _build_engine(
        self, folder: Path, stem: Path, entry: dict[str, Any], capabilities: list[int]
    ) -> dict[str, Any] | None:
        graph, plan = folder / entry["graph"]["file"], stem.with_suffix(".plan")
        model, trt = ir.load(graph), self.trt
        if tensorrt_graphs.needs_plugin(model):
            return None
        if any(node.op_type == "Scan" for node in model.graph):
            raise WildSplatError(
                f"The {stem.name} engine in {folder} loops over the views, which TensorRT cannot. "
                "Export the model again by name, with --tensorrt."
            )
        wrapper = tensorrt_graphs.wrapper(model, plan.name, self.library, self.version)
        ir.save(wrapper, stem.with_suffix(".onnx"))
        tensorrt_graphs.standardise(model)
        if not self.portable:
            tensorrt_graphs.spell_out(model)

        log = _error_log(trt)
        builder = trt.Builder(log)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, log)
        config = builder.create_builder_config()
        config.builder_optimization_level = self.optimisation
        config.clear_flag(trt.BuilderFlag.TF32)
        config.add_optimization_profile(_profile(builder, entry))
        if self.portable:
            config.num_compute_capabilities = len(capabilities)
            for index, capability in enumerate(capabilities):
                config.set_compute_capability(
                    getattr(trt.ComputeCapability, f"SM{capability}"), index
                )
        log.errors.clear()
        parsed = parser.parse(ir.to_proto(model).SerializeToString(), str(graph))
        if not parsed:
            log.errors[:] = [str(parser.get_error(0))]
        for layer in map(network.get_layer, range(network.num_layers)):
            if layer.type.name == "ATTENTION_INPUT":
                # TensorRT fuses attention wherever it has a kernel, and has none in FP32.
                layer.__class__ = trt.IAttentionInputLayer
                layer.attention.decomposable = True
        built = builder.build_serialized_network(network, config) if parsed else None
        if built is None:
            raise WildSplatError(
                f"TensorRT {self.version} cannot build the {stem.name} engine "
                f"({' '.join(log.errors)[:600]}). Try another precision, or fewer views."
            )
        plan.write_bytes(built)
        files = {"graph": file_entry(stem.with_suffix(".onnx")), "data": [file_entry(plan)]}
        return files | {"axes": entry["axes"]}


def add_plans(folder: Path, output: Path, builder: Builder, progress: Progress) -> dict[str, Any]:
    """Make `output` the model in `folder` with new plans. They may be the same folder."""
    manifest = read_manifest(folder)
    with replacing_folder(output) as scratch:
        builder.build(folder, scratch / PLANS_FOLDER, progress)
        for name in {MANIFEST, *(entry["file"] for entry in file_entries(manifest))}:
            shutil.copyfile(folder / name, scratch / name)
    return manifest


def _up_to_step(size: int, axis: dict[str, int]) -> int:
    return size + (axis["min"] - size) % axis["step"]


def _profile(builder: Any, entry: dict[str, Any]) -> Any:
    """Kernels are chosen for a size well inside each range."""
    sizes = {
        name: (
            axis["min"],
            _up_to_step(max(axis["min"], min(axis["max"] * 5 // 8, 448)), axis),
            axis["max"],
        )
        for name, axis in entry["axes"].items()
    }
    profile = builder.create_optimization_profile()
    for name, described in entry["inputs"].items():
        spans = [sizes.get(axis, (axis,) * 3) for axis in described["shape"]]
        profile.set_shape(name, *([span[index] for span in spans] for index in range(3)))
    return profile


@cache
def _error_log(trt: Any) -> Any:
    """TensorRT's own logger prints, and a process keeps the first logger that it is given."""

    class Log(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.errors.append(message)

    return Log()
