"""The C++ library's GPU paths, against a mock of the driver, TensorRT and the providers."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import save

from wildsplat_sdk.models.runtimes import onnxruntime_library

HERE = Path(__file__).resolve().parent
CUDA = "cuda device_id=1 use_tf32=0 cudnn_conv_algo_search=HEURISTIC arena_extend_strategy=kSameAsRequested"  # noqa: E501
SCRIPT = """
import json, sys, numpy as np
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.models import Model
options = json.loads(sys.argv[2])
try:
    engine = Model(sys.argv[1], **options).engine("tiny")
    given = {"x": np.ones((2, 3), "f"), "ids": np.arange(2)}
    given["x"] = engine.run_keeping(given, {"y"})["y"]
    print(type(given["x"]).__name__, engine.run(given)["y"][1], flush=True)
    if "--then-cpu" in sys.argv:
        Model(sys.argv[1], onnxruntime=options["onnxruntime"]).engine("tiny").run(given)
except WildSplatError as error:
    print(error)
"""
CHAINED = ["keep output=y", "input on gpu", "DeviceArray [1. 4. 9.]"]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    library, cpp = tmp_path_factory.mktemp("mock") / "libmock.so", HERE.parents[2] / "cpp"
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-shared", "-fPIC", "-o", library]
    includes = [f"-I{cpp / part}" for part in ("src", "include")]
    subprocess.run([*compiler, *includes, HERE / "mock_gpu.cpp"], check=True)
    for name in ("libcuda.so.1", "libnvinfer.so.10", "libtensorrt_rtx.so.1"):
        library.with_name(name).symlink_to(library)
    return library


@pytest.fixture
def run(mock, folder):
    def lines(*flags, **options):
        options = json.dumps({"onnxruntime": mock, "gpu": 1} | options, default=str)
        paths = {"LD_LIBRARY_PATH": mock.parent, "REAL_ONNXRUNTIME": onnxruntime_library()}
        command = [sys.executable, "-c", SCRIPT, folder.save(), options, *flags]
        return subprocess.check_output(command, env=os.environ | paths, text=True).splitlines()

    return lines


@pytest.fixture
def plans(folder):
    """Writes plans beside the model's files. The mock runs a plan as an ONNX graph."""

    def write(**changes):
        plan = {
            "graph": folder.add("built.onnx", b"wrapper"),
            "data": [folder.add("built.plan", folder.graph("weights.bin"))],
        }
        digest = hashlib.sha256((folder.save() / "manifest.json").read_bytes()).hexdigest()
        record = {"library": "tensorrt", "version": "10.15.2", "capabilities": [86, 89]}
        record |= {"manifest_sha256": digest, "engines": {"tiny": plan}} | changes
        (folder.path / "plans.json").write_text(json.dumps(record))
        return folder.path

    return write


def test_cuda_gets_its_options_and_a_kept_output_never_leaves_the_gpu(run):
    assert run() == [CUDA, "append cuda", *CHAINED]


def test_the_cpu_makes_no_gpu_call_and_keeps_nothing(run):
    assert run(gpu=None) == ["ndarray [1. 4. 9.]"]


def test_a_cpu_engine_refuses_an_array_on_the_gpu(run):
    assert "kept on another device" in run("--then-cpu")[-1]


def test_tensorrt_loads_the_plan(run, plans):
    assert run(plans=plans()) == ["trt device_id=1", "append trt", "load plan", *CHAINED]


def test_tensorrt_rtx_is_registered_and_given_the_named_gpu(run, plans):
    assert run(plans=plans(library="tensorrt_rtx"), tensorrt_rtx="plugin.so") == [
        "register NvTensorRTRTXExecutionProvider=plugin.so",
        "append rtx 1 enable_cuda_graph=0",
        "load plan",
        *CHAINED,
    ]


def test_an_engine_that_has_no_plan_runs_on_the_cpu(run, plans):
    assert run(plans=plans(engines={"tiny": None})) == ["ndarray [1. 4. 9.]"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "10.3.0"}, "for tensorrt 10.3.0 on compute capabilities [86,89], and this"),
        ({"capabilities": [87]}, "this is tensorrt 10.15.2 on 89. Build them"),
        ({"library": "tensorrt_rtx"}, "for tensorrt_rtx 10.15.2"),
        ({"manifest_sha256": ""}, "built from other weights"),
    ],
)
def test_plans_for_anything_else_are_refused_before_they_are_loaded(run, plans, change, message):
    (line,) = run(plans=plans(**change))
    assert message in line


def test_a_wrong_answer_on_the_gpu_is_refused(run, plans, folder):
    folder.stored["output/y"] *= 1.1
    folder.engine["self_test"] |= folder.add("tiny.test", save(folder.stored))
    for options in ({}, {"plans": plans()}):
        assert "gives wrong answers here" in run(**options)[-1]


def test_nothing_falls_back_to_the_cpu(run, plans, folder):
    assert "no usable GPU 2" in run(gpu=2)[0]
    assert "no TensorRT plans" in run(plans=folder.path)[0]
    if not any(onnxruntime_library().parent.glob("*providers_cuda*")):
        assert "Install onnxruntime-gpu" in run(onnxruntime=onnxruntime_library())[0]
        assert "and TensorRT 10" in run(onnxruntime=onnxruntime_library(), plans=plans())[0]
    folder.engine["only_on"] = "cpu"
    assert "operators that only a CPU has" in run()[0]
    folder.engine["only_on"] = "gpu"
    assert "cannot run on a CPU" in run(gpu=None)[0]
