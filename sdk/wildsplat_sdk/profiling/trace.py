"""A profile's timeline in Chrome's Trace Event Format, which Perfetto also opens."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from wildsplat_sdk.profiling.meter import Sample, Span

Event = dict[str, Any]

_COUNTER_SECONDS = 0.02  # CPU time is too coarse for a rate over less


def events(title: str, spans: Sequence[Span], samples: Sequence[Sample]) -> dict[str, Any]:
    def micros(time: float) -> int:
        return round((time - samples[0].time) * 1e6)

    # Slices on one track must nest, so engines that run at once each take a free one.
    busy_until: list[float] = []
    slices = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        track = 0
        if span.kind == "engine":
            lane = next((i for i, end in enumerate(busy_until) if end <= span.start), None)
            if lane is None:
                lane = len(busy_until)
                busy_until.append(0)
            busy_until[lane], track = span.end, lane + 1
        start, end = micros(span.start), micros(span.end)
        event = _event("X", span.name, track, {"run": span.label} if span.label else {})
        slices.append(event | {"cat": span.kind, "ts": start, "dur": end - start})
    tracks = ["calls", *(f"engines {lane + 1}" for lane in range(len(busy_until)))]
    names = [
        _event("M", "process_name", 0, {"name": title}),
        *(_event("M", "thread_name", track, {"name": name}) for track, name in enumerate(tracks)),
    ]
    counters = [event | {"ts": micros(time)} for time, event in _counters(samples)]
    return {"traceEvents": names + slices + counters, "displayTimeUnit": "ms"}


def _counters(samples: Sequence[Sample]) -> Iterator[tuple[float, Event]]:
    kept = [samples[0]]
    for sample in samples:
        if sample.time - kept[-1].time >= _COUNTER_SECONDS:
            kept.append(sample)
    for now, later in pairwise(kept):
        cores = (later.cpu - now.cpu) / (later.time - now.time)
        yield now.time, _event("C", "CPU", 0, {"cores": round(cores, 2)})
        yield now.time, _event("C", "memory", 0, {"MB": round(now.resident / 1e6)})
        if now.gpu is not None:
            yield now.time, _event("C", "GPU memory", 0, {"MB": round(now.gpu / 1e6)})


def _event(phase: str, name: str, track: int, args: dict[str, Any]) -> Event:
    return {"ph": phase, "name": name, "pid": 1, "tid": track + 1, "args": args}
