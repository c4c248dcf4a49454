"""Build, check and time the CUDA rasteriser and the torch backend on an offline GPU machine.

    python benchmarks/gpu.py pack build/gpu.tar.gz                 # where pip works
    tar xf gpu.tar.gz && python3 wildsplat/benchmarks/gpu.py run   # on the GPU machine

That machine needs nvcc, compute-sanitizer, a C++20 compiler, CMake and Ninja, and Python 3.11 or
newer with pip, a CUDA build of PyTorch, NumPy, Pillow, safetensors, OpenCV, onnx, onnx-ir,
onnxscript and pytest. Exits with 1 unless every step ran and passed.
"""

import argparse
import json
import os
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
# Build headers, then gsplat and what it imports, then what the SDK imports. None is compiled.
PACKED = [
    *("cmeel-eigen>=3.4,<4", "nlohmann-json>=3.11", "pybind11>=3"),
    *("gsplat==1.5.3", "jaxtyping", "wadler-lindig", "rich", "markdown-it-py", "mdurl"),
    *("filelock", "platformdirs", "tqdm"),
]

PYTHON = sys.executable
PIP, PYTEST = [PYTHON, "-m", "pip", "-q"], [PYTHON, "-m", "pytest", "-q", "--tb=short"]
CMAKE_OPTIONS = [
    *("-GNinja", "-DWILDSPLAT_CUDA=ON", "-DWILDSPLAT_PYTHON=ON"),
    *(f"-DCMAKE_PREFIX_PATH={SITE}", f"-DPython_EXECUTABLE={PYTHON}"),
]
# Each of these needs the one before it.
SETUP = {
    "configure": ["cmake", f"-S{ROOT}", f"-B{BUILD}", *CMAKE_OPTIONS],
    "build": ["cmake", "--build", str(BUILD)],
    "install": ["cmake", "--install", str(BUILD), "--component", "python", "--prefix", "sdk"],
}
FIND_DEVICE = "from wildsplat_sdk.cuda import unavailable_reason as why; raise SystemExit(why())"
COMPILE_GSPLAT = "import torch; torch.cuda.init(); from gsplat.cuda._backend import _C; assert _C"


def sanitize(tool: str, tests: str) -> list[str]:
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    return [*sanitizer, *PYTEST, "tests/cuda/test_cuda_images.py", "-k", tests]


# These run while gsplat compiles, and the timings once the machine is quiet. Add further ones here.
CHECKS = {
    "torch-backend": [*PYTEST, "tests/export/backends/test_torch_backend.py", "-k", "cuda"],
    "memcheck": sanitize("memcheck", "gpu"),
    **{
        tool: sanitize(tool, "gpu and not 4k and not do_not_fit")
        for tool in ("racecheck", "initcheck", "synccheck")
    },
}
TIMINGS = {
    "pixels-to-scene": [PYTHON, "benchmarks/torch_backend.py"],
    "frame-rates": [PYTHON, "benchmarks/cuda_rasteriser.py"],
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


class Steps:
    """Runs commands against one deadline, and writes a log of them all and a summary."""

    def __init__(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out, self.deadline = out, time.monotonic() + MAX_SECONDS
        self.results: dict[str, dict[str, object]] = {}
        self.running: dict[str, tuple[subprocess.Popen[bytes], float]] = {}
        paths = os.pathsep.join(map(str, (ROOT / "sdk", ROOT / "export", SITE)))
        self.environment = os.environ | {"PYTHONPATH": paths, "MAX_JOBS": str(os.cpu_count())}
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

    def stop(self) -> None:
        for process, _ in self.running.values():
            os.killpg(process.pid, signal.SIGKILL)


def run(steps: Steps) -> str | None:
    """Returns what went wrong, if anything did."""
    install = [*PIP, "install", "--no-index", "--no-deps", "--upgrade", "--target", str(SITE)]
    if not steps.run("wheels", [*install, *map(str, WHEELS.glob("*.whl"))]):
        return "The wheels did not install."
    steps.start("gsplat", [PYTHON, "-c", COMPILE_GSPLAT])
    for name, command in SETUP.items():
        if not steps.run(name, command):
            return f"Nothing after {name} was run."
    steps.run("tests", [*PYTEST, "tests/cuda"])
    if not steps.run("device", [PYTHON, "-c", FIND_DEVICE]):
        return "Built, but nothing ran on a GPU."
    for name, command in CHECKS.items():
        steps.run(name, command)
    steps.finish("gsplat")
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
