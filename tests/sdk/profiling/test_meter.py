import json
import mmap
import os
import subprocess
import sys
import time

import numpy as np

from wildsplat_sdk.profiling.figures import Timing
from wildsplat_sdk.profiling.meter import Meter, Usage

# A GPU of 8 GB, which takes `pending` microseconds to finish its work.
DRIVER = """
#include <string.h>
#include <unistd.h>
extern "C" {
size_t used = 500e6;
unsigned pending = 0;
int retained = 0;
thread_local int current = 0;
int cuInit(unsigned) { return 0; }
int cuDeviceGet(int* device, int index) { return *device = index, index ? 101 : 0; }
int cuDeviceGetAttribute(int* value, int which, int) { return *value = which == 75 ? 8 : 7, 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t* size, int) { return *size = 8e9, 0; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &used, ++retained, 0; }
int cuDevicePrimaryCtxRelease_v2(int) { return --retained, 0; }
int cuCtxPushCurrent_v2(void* context) { return ++current, context == &used ? 0 : 201; }
int cuCtxPopCurrent_v2(void**) { return --current, 0; }
int cuCtxSynchronize() { return usleep(pending), pending = 0, current ? 0 : 201; }
int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return *total = 8e9, *free = *total - used, current ? 0 : 201;
}
}
"""
ON_THE_MOCK = """
import ctypes, json
from wildsplat_sdk.cli import main
from wildsplat_sdk.profiling.meter import Meter

driver = ctypes.CDLL("libcuda.so.1")
pending = ctypes.c_uint.in_dll(driver, "pending")

def launch():
    pending.value = 1000
    meter.end_of_stage("stage", 1)
    assert not pending.value
    pending.value = 50_000
    ctypes.c_size_t.in_dll(driver, "used").value += 300_000_000

with Meter() as meter:
    meter.watch(0)
    usage = meter.usage(meter.measure("launch", launch)[1])
assert usage.seconds >= 0.05 and usage.gpu_peak_bytes == 300e6, usage
assert ctypes.c_int.in_dll(driver, "retained").value == 0
main(["info", "--json"])
"""


def test_percentiles_leave_out_the_first_call():
    timing = Timing.of([Usage(s, 2 * s, s, None) for s in (1000, *range(40, 0, -1))])
    assert (timing.first, timing.p50, timing.p95, timing.cpu) == (1000, 20.5, 38, 41)
    assert timing.peak_bytes == 1000


def test_a_peak_is_charged_to_its_own_call_and_waiting_costs_no_cpu():
    def hold():
        # Mapped, since the heap may still hold that much from earlier tests.
        with mmap.mmap(-1, 200_000_000) as held:
            np.frombuffer(held, np.uint8).fill(1)
            meter.end_of_stage("holding", 1)

    with Meter() as meter:
        spans = [meter.measure("", call)[1] for call in (hold, lambda: time.sleep(0.2))]
        holding, waiting = map(meter.usage, spans)
    assert holding.peak_bytes - waiting.peak_bytes > 190e6
    assert waiting.seconds >= 0.2 > 2 * waiting.cpu_seconds


def test_a_gpu_is_waited_for_measured_and_listed(tmp_path):
    compiler = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    result = subprocess.run(
        [sys.executable, "-c", ON_THE_MOCK],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    info = json.loads(result.stdout)
    assert info["machine"]["gpus"] == ["Mock, 8 GB, capability 8.7"]
    backends = {entry["name"]: entry for entry in info["backends"]}
    assert backends["onnxruntime on cpu"]["available"]
    if "+cpu" in info["machine"]["versions"].get("torch", ""):
        assert "has no CUDA" in backends["torch on cuda:0"]["detail"]
    if "onnxruntime-gpu" not in info["machine"]["versions"]:
        assert "Install onnxruntime-gpu" in backends["onnxruntime on cuda:0"]["detail"]
