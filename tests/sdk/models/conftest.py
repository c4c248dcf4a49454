import hashlib
import json

import numpy as np
import pytest
from onnx import TensorProto, helper
from safetensors.numpy import save

SCALES = np.array([1, 2, 3], np.float32)


class Folder:
    """A model whose one engine multiplies `x` by external weights, and casts `ids`."""

    def __init__(self, path):
        self.path, self.engine_name = path, "tiny"
        path.mkdir()
        example = {"input/x": np.ones((2, 3), np.float32), "input/ids": np.arange(2)}
        self.stored = example | {"output/y": np.stack([SCALES, SCALES])}
        self.engine = {
            "graph": self.add("tiny.onnx", self.graph("weights.bin")),
            "data": [self.add("weights.bin", SCALES.tobytes())],
            "self_test": self.add("tiny.test", save(self.stored)) | {"tolerance": 1e-3},
            "axes": {"rows": {"min": 2, "max": 8, "step": 2}},
            "inputs": {
                "x": {"type": "float32", "shape": ["rows", 3]},
                "ids": {"type": "int64", "shape": ["rows"]},
            },
            "outputs": ["y", "int64", "int32", "uint8"],
        }
        self.manifest = {"format_version": 2, "name": "tiny", "licence": "CC0-1.0"}
        self.save()

    @staticmethod
    def graph(weights_location):
        weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3])
        weights.data_location = TensorProto.EXTERNAL
        weights.external_data.add(key="location", value=weights_location)
        types = {name: getattr(TensorProto, name.upper()) for name in ("int64", "int32", "uint8")}
        graph = helper.make_graph(
            [helper.make_node("Mul", ["x", "w"], ["y"])]
            + [helper.make_node("Cast", ["ids"], [name], to=to) for name, to in types.items()],
            "tiny",
            [
                helper.make_tensor_value_info("x", TensorProto.FLOAT, None),
                helper.make_tensor_value_info("ids", TensorProto.INT64, None),
            ],
            [helper.make_empty_tensor_value_info(name) for name in ("y", *types)],
            [weights],
        )
        opsets = [helper.make_opsetid("", 20)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def add(self, name, content):
        (self.path / name).write_bytes(content)
        return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}

    def save(self):
        manifest = self.manifest | {"engines": {self.engine_name: self.engine}}
        (self.path / "manifest.json").write_text(json.dumps(manifest))
        return self.path


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "tiny")
