"""`device`, `backend` and `precision`, and what the SDK says without the export extra."""

import ctypes.util
import subprocess
import sys

import pytest

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.models import open_model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "Use cpu, cuda or cuda:N"),
        ({"device": "cuda:-1"}, "Use cpu, cuda or cuda:N"),
        ({"device": 0}, "Use cpu, cuda or cuda:N"),
        ({"backend": "jax"}, "onnxruntime or tensorrt or torch"),
        ({"precision": "int4"}, "fp32 or fp16"),
        ({"backend": "tensorrt"}, "Add device='cuda'"),
        ({"precision": "bf16"}, "Use backend='torch'"),
        ({"precision": "int8", "device": "cuda"}, "Use backend='tensorrt'"),
        ({"precision": "fp16"}, "is in fp32, not fp16"),
        ({"backend": "torch"}, "Name the model instead"),
        ({"weights": "model.safetensors"}, "Name the model instead"),
    ],
)
def test_never_puts_anything_in_place_of_what_was_named(folder, options, message):
    folder.manifest["precision"] = "fp32"
    with pytest.raises(WildSplatError, match=message):
        open_model(folder.save(), **options)


def test_an_open_model_passes_through_unless_it_would_have_to_change(folder):
    model = open_model(folder.path)
    assert open_model(model) is model
    with pytest.raises(WildSplatError, match="open already"):
        open_model(model, precision="fp16")


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="there is an NVIDIA driver")
@pytest.mark.parametrize("backend", ["onnxruntime", "tensorrt", "torch"])
def test_a_missing_driver_is_named_before_any_download(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("WILDSPLAT_CACHE", str(tmp_path))
    with pytest.raises(WildSplatError, match="needs the NVIDIA driver"):
        open_model("da3-small", device="cuda", backend=backend)
    assert not any(tmp_path.iterdir())


def test_without_torch_help_works_and_the_rest_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("WILDSPLAT_CACHE", str(tmp_path))
    script = """
import contextlib, sys
sys.modules["torch"] = None
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.models import open_model
with contextlib.suppress(SystemExit):
    main(["--help"])
assert "wildsplat_export" not in sys.modules
with contextlib.suppress(SystemExit):
    main(["export", "--help"])
assert main(["export", "compact", "-o", "out"]) == 1
for options in ({}, {"backend": "torch"}):
    try:
        open_model("da3-small", **options)
    except WildSplatError as error:
        print(error, file=sys.stderr)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "--precision" in done.stdout
    assert done.stderr.count('needs torch, which is not installed. Run `pip install "wild') == 3
