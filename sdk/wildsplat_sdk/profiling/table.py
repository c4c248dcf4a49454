"""A profile as plain text."""

from collections.abc import Mapping, Sequence

from wildsplat_sdk.models.described import EngineFacts
from wildsplat_sdk.profiling.figures import AgainstFp32, Case, Timing
from wildsplat_sdk.profiling.meter import Usage

_COLUMNS = ["first ms", "p50 ms", "p95 ms", "CPU ms", "peak MB", "GPU MB"]


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


def start_up(imported: float | None, steps: Mapping[str, Usage]) -> str:
    rows = [] if imported is None else [["import", milliseconds(imported), "", "", ""]]
    for name, (wall, cpu, peak, gpu_peak) in steps.items():
        rows.append([name, milliseconds(wall), milliseconds(cpu), _mb(peak), _mb(gpu_peak)])
    return _aligned(["Start-up", "ms", *_COLUMNS[3:]], rows)


def case(number: int, case: Case) -> str:
    first, *others = (_row(name, timing) for name, timing in case.calls.items())
    stages = [_row(f"  {name}", timing) for name, timing in case.stages.items()]
    exact = [_row("reconstruct in FP32", case.fp32.reconstruct)] if case.fp32 else []
    lines = [
        f"Case {number}: {case.title}; {case.used} used, {case.gaussians:,} Gaussians",
        _aligned(["", *_COLUMNS], [first, *stages, *others, *exact]),
        f"The stages add up to {case.accounted:.1%} of reconstruct, in the worst run.",
    ]
    return "\n".join([*lines, _against(case, case.fp32)] if case.fp32 else lines)


def engines(facts: Mapping[str, EngineFacts | None], cases: Sequence[Case]) -> str:
    def spent(name: str) -> float:
        return sum(case.engines[name].seconds for case in cases if name in case.engines)

    rows = []
    for name in sorted(facts, key=spent, reverse=True):
        row = [name, "", "", "", ""]
        if known := facts[name]:
            row[1:] = known.backend, known.device, known.precision, f"{known.error:.2%}"
        for time in (case.engines.get(name) for case in cases):
            row += [str(time.calls), milliseconds(time.seconds)] if time else ["", ""]
        rows.append(row)
    timed = [text for n in range(1, len(cases) + 1) for text in (f"case {n} calls", "ms")]
    return _aligned(["Engine", "backend", "device", "precision", "off FP32", *timed], rows)


def sweep(cases: Sequence[Case]) -> str:
    rows = [_row(case.title, case.calls["reconstruct"]) for case in cases]
    return _aligned(["reconstruct", *_COLUMNS], rows)


def legend(repeats: int, generated: bool) -> str:
    runs = f"{repeats} call{'s' * (repeats > 1)}"
    caveat = ", so p95 is the slowest" if repeats < 20 else ""
    source = " The photos are generated." if generated else ""
    return f"p50, p95 and CPU are of {runs} after the first{caveat}.{source}"


def _against(case: Case, fp32: AgainstFp32) -> str:
    found = fp32.difference
    speed = fp32.reconstruct.p50 / case.calls["reconstruct"].p50
    pictures = "identical pictures" if found.psnr is None else f"pictures at {found.psnr:.1f} dB"
    return (
        f"Against FP32: {speed:.2f} times the speed, {pictures}, depth off by {found.depth:.2%}, "
        f"cameras by {found.degrees:.2f} degrees."
    )


def _row(name: str, timing: Timing) -> list[str]:
    times = map(milliseconds, (timing.first, timing.p50, timing.p95, timing.cpu))
    return [name, *times, _mb(timing.peak_bytes), _mb(timing.gpu_peak_bytes)]


def _mb(size: int | None) -> str:
    return "" if size is None else f"{size / 1e6:,.0f}"


def _aligned(header: list[str], rows: list[list[str]]) -> str:
    """Without the columns that no row fills."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    padded = [
        [cell.rjust(width) if index else cell.ljust(width) for cell in column]
        for index, column in enumerate(columns)
        for width in [max(map(len, column))]
    ]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
