"""Build, check and time everything that uses CUDA, on an offline GPU machine.

    python benchmarks/gpu.py pack build/gpu.tar.gz                 # where pip works
    tar xf gpu.tar.gz && python3 wildsplat/benchmarks/gpu.py run   # on the GPU machine

That machine needs nvcc, compute-sanitizer, a C++20 compiler, CMake and Ninja, and Python 3.11 or
newer with pip, a CUDA build of PyTorch, NumPy, SciPy, Pillow, safetensors, OpenCV, onnx, onnx-ir,
onnxscript, TensorBoard, pytest and Hypothesis. Exits with 1 unless every step ran and passed.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS, SITE, BUILD = ROOT / "wheels", ROOT / "build/site", ROOT / "build/gpu"
MAX_BUNDLE_BYTES = 64 << 20
MAX_SECONDS, SECONDS_KEPT_FOR_TIMINGS = 570, 170
# What the build needs, gsplat and what it imports, and what the SDK imports. None is compiled.
PACKED = [
    *("cmeel-eigen>=3.4,<4", "nlohmann-json>=3.11", "pybind11>=3", "scikit-build-core", "pathspec"),
    *("gsplat==1.5.3", "jaxtyping", "wadler-lindig", "rich", "markdown-it-py", "mdurl"),
    *("filelock", "platformdirs", "threadpoolctl", "tqdm"),
]

PYTHON = sys.executable
PIP, PYTEST = [PYTHON, "-m", "pip", "-q"], [PYTHON, "-m", "pytest", "-q", "--tb=short"]
INSTALL = [*PIP, "install", "--no-index", "--no-deps", "--upgrade", "--target", str(SITE)]
BUILD_OPTIONS = [
    *("--no-build-isolation", "-Ccmake.define.WILDSPLAT_CUDA=ON"),
    f"-Ccmake.define.CMAKE_PREFIX_PATH={SITE}",
    *("-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=native", f"-Cbuild-dir={BUILD / 'cmake'}"),
]
FIND_DEVICE = "from wildsplat_sdk.cuda import unavailable_reason as why; raise SystemExit(why())"
COMPILE_GSPLAT = "import torch; torch.cuda.init(); from gsplat.cuda._backend import _C; assert _C"


def sanitize(tool: str, tests: str) -> list[str]:
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    return [*sanitizer, *PYTEST, "tests/cuda/test_cuda_images.py", "-k", tests]


# These run side by side while gsplat compiles, and the timings in turn once the machine is quiet.
CHECKS = {
    "rasteriser": [*PYTEST, "tests/cuda", "-k", "gpu or this_build"],
    "torch-backend": [*PYTEST, "tests/export/backends/test_torch_backend.py", "-k", "cuda"],
    "fallback": [*PYTEST, "tests/export/adaptation/test_fitting.py", "-k", "cuda"],
    "memcheck": sanitize("memcheck", "gpu"),
    **{
        tool: sanitize(tool, "gpu and not 4k and not do_not_fit")
        for tool in ("racecheck", "initcheck", "synccheck")
    },
}
CHECKS_WITH_GSPLAT = {
    "gradients": [*PYTEST, "tests/export/test_cuda_gradients.py"],
    "training": [*PYTEST, "tests/export/paper/test_recipe.py", "-k", "cuda"],
}
TIMINGS = {
    "pixels-to-scene": [PYTHON, "benchmarks/torch_backend.py"],
    "frame-rates": [PYTHON, "benchmarks/cuda_rasteriser.py"],
    "training-steps": [PYTHON, "benchmarks/cuda_training.py"],
}


def pack(bundle: Path) -> None:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    with tempfile.TemporaryDirectory() as wheels:
        download = [*PIP, "download", "--no-deps", "--only-binary=:all:", "--dest", wheels]
        subprocess.run([*download, *PACKED], check=True)
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(bundle, "w:gz", compresslevel=1) as archive:
            archive.add(wheels, f"wildsplat/{WHEELS.name}")
            for name in names:
                if (ROOT / name).is_file():
                    archive.add(ROOT / name, f"wildsplat/{name}")
    size = bundle.stat().st_size
    if size > MAX_BUNDLE_BYTES:
        bundle.unlink()
        sys.exit(f"The bundle would be {size >> 20} MiB. Have git ignore large untracked files.")
    print(f"{bundle}: {size / 2**20:.1f} MiB")


def trim_gsplat() -> None:
    """It compiles each kernel for 19 numbers of channels, and only 3 and 4 are used."""
    unused = re.compile(r"^ *__(INS|LAUNCH_KERNEL)__\((?![34]\))\d+\)$", re.MULTILINE)
    for source in (SITE / "gsplat/cuda/csrc").glob("Rasteriz*"):
        source.write_text(unused.sub("", source.read_text()))


class Steps:
    """Runs commands against one deadline, and writes a log of them all and a summary."""

    def __init__(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out, self.deadline = out, time.monotonic() + MAX_SECONDS
        self.results: dict[str, dict[str, object]] = {}
        self.running: dict[str, tuple[subprocess.Popen[bytes], float]] = {}
        self.environment = os.environ | {"PYTHONPATH": str(SITE), "MAX_JOBS": str(os.cpu_count())}
        (out / "log.txt").write_text("")

    def start(self, name: str, command: list[str]) -> None:
        BUILD.mkdir(parents=True, exist_ok=True)
        with (BUILD / f"{name}.log").open("w") as log:
            # Through env, a missing program is one more failed step.
            process = subprocess.Popen(
                ["env", *command],
                cwd=ROOT,
                env=self.environment,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self.running[name] = process, time.monotonic()

    def finish(self, name: str) -> bool:
        process, start = self.running[name]
        deadline = self.deadline - (0 if name in TIMINGS else SECONDS_KEPT_FOR_TIMINGS)
        try:
            code = process.wait(max(deadline - time.monotonic(), 0))
            result = "failed" if code else "passed"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            result = "out of time"
        del self.running[name]
        seconds, text = round(time.monotonic() - start, 1), (BUILD / f"{name}.log").read_text()
        self.results[name] = {"result": result, "seconds": seconds}
        (self.out / "summary.json").write_text(json.dumps(self.results, indent=2) + "\n")
        with (self.out / "log.txt").open("a") as log:
            log.write(f"==== {name}\n{text}")
        shown = text.splitlines()[-1 if result == "passed" and name not in TIMINGS else -20 :]
        print(f"{name}: {result}, {seconds} s", *shown, sep="\n    ", flush=True)
        return result == "passed"

    def run(self, name: str, command: list[str]) -> bool:
        self.start(name, command)
        return self.finish(name)

    def run_together(self, commands: dict[str, list[str]]) -> None:
        for name, command in commands.items():
            self.start(name, command)
        for name in commands:
            self.finish(name)

    def stop(self) -> None:
        for process, _ in self.running.values():
            os.killpg(process.pid, signal.SIGKILL)


def run(steps: Steps) -> str | None:
    """Returns what went wrong, if anything did."""
    if not steps.run("wheels", [*INSTALL, *map(str, WHEELS.glob("*.whl"))]):
        return "The wheels did not install."
    trim_gsplat()
    steps.start("gsplat", ["nice", PYTHON, "-c", COMPILE_GSPLAT])
    if not steps.run("build", [*INSTALL, *BUILD_OPTIONS, str(ROOT)]):
        return "The package did not build."
    if not steps.run("device", [PYTHON, "-c", FIND_DEVICE]):
        return "Built, but nothing ran on a GPU."
    steps.run_together(CHECKS)
    if steps.finish("gsplat"):
        steps.run_together(CHECKS_WITH_GSPLAT)
    for name, command in TIMINGS.items():
        steps.run(name, command)
    failed = [name for name, step in steps.results.items() if step["result"] != "passed"]
    return f"Not passed: {', '.join(failed)}." if failed else None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("pack").add_argument("bundle", type=Path)
    commands.add_parser("run").add_argument(
        "--out", type=Path, default=ROOT / "build/results", help="for log.txt and summary.json"
    )
    args = parser.parse_args()
    if args.command == "pack":
        return pack(args.bundle)
    if not WHEELS.is_dir():
        parser.error("run the copy of this script that is in a bundle; `pack` makes one")
    steps = Steps(args.out)
    try:
        sys.exit(run(steps))
    finally:
        steps.stop()


if __name__ == "__main__":
    main()
