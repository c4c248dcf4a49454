"""A whole profile: start-up, then each case of the sweep, then the same in FP32."""

import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from wildsplat_sdk import _core
from wildsplat_sdk.arguments import as_path, check_choice, whole_number
from wildsplat_sdk.camera_files import CameraSource
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.machine import describe_machine
from wildsplat_sdk.models import Model
from wildsplat_sdk.models.described import DescribedModel, EngineFacts
from wildsplat_sdk.models.folders import read_manifest
from wildsplat_sdk.models.placement import check_placement
from wildsplat_sdk.photos import PhotoSource, load_photo, photo_sources
from wildsplat_sdk.profiling import fidelity, workloads
from wildsplat_sdk.profiling.bench import Bench
from wildsplat_sdk.profiling.figures import AgainstFp32, Case
from wildsplat_sdk.profiling.meter import Meter, Usage
from wildsplat_sdk.profiling.report import Profile
from wildsplat_sdk.profiling.workloads import Workload
from wildsplat_sdk.progress import Progress, or_silent
from wildsplat_sdk.reconstructor import Reconstructor

CALLS = ("engines", "look", "restyle", "locate", "render", "files")
SIZES = range(64, 10_001)
_BUSY_CORES = 0.25
_TIME_IMPORT = """
import time
start = time.perf_counter()
from wildsplat_sdk import Reconstructor
print(time.perf_counter() - start)
"""

Done = tuple[Case, Workload, dict[int, fidelity.Glimpse]]


def profile(
    photos: PathLike | Iterable[PhotoSource] | None = None,
    *,
    model: PathLike | Model = "compact",
    device: str = "cpu",
    backend: str = "onnxruntime",
    precision: str | None = None,
    weights: PathLike | None = None,
    threads: int = 0,
    cameras: CameraSource | None = None,
    posed: bool = False,
    reference: PhotoSource | None = None,
    views: int | Sequence[int] = (),
    sizes: int | Sequence[int] = (),
    quality: str | Sequence[str] = "balanced",
    repeats: int = 5,
    calls: Collection[str] = CALLS,
    fp32: bool | PathLike = False,
    progress: Progress | None = None,
) -> Profile:
    """Opens the model, and times it on `photos`, or else on generated ones.

    Each combination of `views`, `sizes` (long sides) and `quality` is one case. In each,
    `reconstruct` and `calls` run once, then `repeats` times more. `posed` gives generated photos
    their true cameras. `fp32` compares speed and scenes with the same model in FP32, or with the
    FP32 export in that folder.
    """
    progress = or_silent(progress)
    gpu = model.gpu if isinstance(model, Model) else check_placement(device, backend, precision).gpu
    threads = _core.resolve_threads(whole_number("threads", threads))
    qualities = _choices("quality", quality, list(_core.Quality.__members__)) or ["balanced"]
    calls = _choices("calls", calls, list(CALLS))
    _within("repeats", repeats, range(1, 10_001))
    if not isinstance(fp32, bool):
        read_manifest(as_path(fp32))
    if reference is not None:
        load_photo(reference)
    machine = describe_machine()
    placed = partial(Reconstructor, device=device, backend=backend, threads=threads)

    with TemporaryDirectory(prefix="wildsplat-") as scratch:
        works = _workloads(photos, cameras, posed, views, sizes, Path(scratch), progress)
        works = works if reference is None else [replace(w, spare=reference) for w in works]
        imported = _import_seconds()
        with Meter() as meter:
            bench = Bench(meter, repeats, threads, Path(scratch), progress)
            opener = partial(placed, model, precision=precision, weights=weights)
            rec, start_up = _open(opener, meter, gpu, progress)
            done = _sweep(bench, rec, product(works, qualities), calls, glimpse=fp32 is not False)
            name, licence, engines = rec.model.name, rec.model.licence, _describe(rec.model)
            del rec  # two models would double the memory
            if fp32 is True:
                _compare(bench, partial(opener, precision="fp32", progress=progress), done)
            elif fp32 is not False:
                _compare(bench, partial(placed, fp32, progress=progress), done)
            others = meter.cores_used_by_others()

    if others and others > _BUSY_CORES:
        bench.notes.append(
            f"Other programs kept {others:.1f} cores busy, which can slow the calls."
        )
    return Profile(
        machine=machine,
        model=name,
        licence=licence,
        threads=threads,
        repeats=repeats,
        generated=photos is None,
        import_seconds=imported,
        start_up=start_up,
        engines=engines,
        cases=[case for case, _, _ in done],
        cores_used_by_others=others,
        notes=list(dict.fromkeys(bench.notes)),
        spans=meter.spans,
        samples=meter.samples,
    )


def _listed(value: object) -> list:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _choices(name: str, values: object, choices: list[str]) -> list[str]:
    for value in (listed := _listed(values)):
        check_choice(name, value, choices)
    return listed


def _within(name: str, value: object, allowed: range) -> int:
    if (number := whole_number(name, value)) not in allowed:
        raise WildSplatError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value}.")
    return number


def _workloads(
    photos: PathLike | Iterable[PhotoSource] | None,
    cameras: CameraSource | None,
    posed: bool,
    views: int | Sequence[int],
    sizes: int | Sequence[int],
    scratch: Path,
    progress: Progress,
) -> list[Workload]:
    counts: list[int | None] = [
        _within("views", n, range(1, _core.MAX_PHOTOS + 1)) for n in _listed(views)
    ]
    sides: list[int | None] = [_within("sizes", side, SIZES) for side in _listed(sizes)]
    if photos is None and cameras is not None:
        raise WildSplatError("Cameras need their photos. For generated ones, ask for posed.")
    if photos is not None and posed and cameras is None:
        raise WildSplatError("Only generated photos can be posed without cameras. Give cameras.")
    cameras = list(cameras) if isinstance(cameras, Iterator) else cameras
    sources = None if photos is None else photo_sources(photos)
    points = [*product(counts or [None], sides or [None])]
    works = []
    for index, (count, side) in enumerate(points):
        progress("preparing photos", index / len(points))
        if sources is None:
            works.append(workloads.generated(count, side, posed, scratch))
        else:
            works.append(workloads.supplied(sources, cameras, count, side, scratch))
    return works


def _import_seconds() -> float | None:
    """In a new process. An application that embeds Python may have no interpreter to start."""
    if Path(sys.executable or "").name.startswith("python"):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            command = [sys.executable, "-P", "-c", _TIME_IMPORT]
            return float(subprocess.run(command, capture_output=True, timeout=60).stdout)
    return None


def _open(
    opener: Callable[..., Reconstructor], meter: Meter, gpu: int | None, progress: Progress
) -> tuple[Reconstructor, dict[str, Usage]]:
    """A first use that downloads or exports is timed apart, and the model opened again."""
    start_up, reported = {}, False

    def noticing(step: str, done: float) -> None:
        nonlocal reported
        reported = True
        progress(step, done)

    if gpu is not None:
        start_up["start the GPU"] = meter.measure("start the GPU", partial(meter.watch, gpu))[1]
    rec, span = meter.measure("open the model", partial(opener, progress=noticing))
    if reported:
        start_up["first use"] = span
        del rec
        rec, span = meter.measure("open the model", partial(opener, progress=progress))
    start_up["open the model"] = span
    return rec, {name: meter.usage(span) for name, span in start_up.items()}


def _sweep(
    bench: Bench,
    rec: Reconstructor,
    points: Iterable[tuple[Workload, str]],
    calls: Collection[str],
    glimpse: bool,
) -> list[Done]:
    """One case that fails does not lose the others."""
    done, errors = [], []
    for number, (work, quality) in enumerate(points, 1):
        try:
            case, scene = bench.reconstruct(rec, work, quality)
        except WildSplatError as error:
            errors.append(error)
            bench.notes.append(f"Point {number} of the sweep was left out. {error}")
            continue
        bench.time_uses(rec, work, case, scene, calls)
        done.append((case, work, fidelity.glimpses(scene) if glimpse else {}))
        del scene
        if "engines" in calls:
            bench.time_engines(rec, work, case)
    if not done:
        raise errors[0]
    return done


def _describe(model: Model) -> dict[str, EngineFacts | None]:
    facts = model.describe() if isinstance(model, DescribedModel) else {}
    return {name: facts.get(name) for name in model.engines}


def _compare(bench: Bench, opener: Callable[[], Reconstructor], done: list[Done]) -> None:
    try:
        rec = opener()
        for name, facts in _describe(rec.model).items():
            if facts and facts.precision != "fp32":
                raise WildSplatError(f"The other model's {name} engine is in {facts.precision}.")
        for case, work, glimpses in done:
            exact, scene = bench.reconstruct(rec, work, case.quality)
            difference = fidelity.difference(glimpses, fidelity.glimpses(scene))
            case.fp32 = AgainstFp32(exact.calls["reconstruct"], difference)
            del scene
    except WildSplatError as error:
        bench.notes.append(f"The comparison with FP32 failed. {error}")
