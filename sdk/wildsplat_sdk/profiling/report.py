import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.machine import Machine
from wildsplat_sdk.models.described import EngineFacts
from wildsplat_sdk.profiling import plot, table, trace
from wildsplat_sdk.profiling.figures import Case
from wildsplat_sdk.profiling.meter import Sample, Span, Usage

FORMAT_VERSION = 1
FILES = ("profile.json", "profile.png", "trace.json")


@dataclass(frozen=True, kw_only=True, repr=False)
class Profile:
    machine: Machine
    model: str
    licence: str
    threads: int
    repeats: int
    generated: bool  # whether the photos were
    import_seconds: float | None
    start_up: dict[str, Usage]
    engines: dict[str, EngineFacts | None]  # None for an engine of the caller's own
    cases: list[Case]
    cores_used_by_others: float | None
    notes: list[str]
    spans: list[Span] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Profile of {self.heading}>"

    @property
    def heading(self) -> str:
        """The model, and every backend, device and precision that its engines used."""
        used: dict[str, set[str]] = {}
        for facts in filter(None, self.engines.values()):
            used.setdefault(f"{facts.backend} on {facts.device}", set()).add(facts.precision)
        where = ", ".join(f"{at} in {' and '.join(sorted(each))}" for at, each in used.items())
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.model}: {where or 'engines of its own'}, {threads}"

    def table(self) -> str:
        blocks = [
            f"{self.heading}\n{self.machine.summary}",
            table.start_up(self.import_seconds, self.start_up),
            *(table.case(number, case) for number, case in enumerate(self.cases, 1)),
            table.engines(self.engines, self.cases),
            table.sweep(self.cases) if len(self.cases) > 1 else "",
            "\n".join([table.legend(self.repeats, self.generated), *self.notes]),
        ]
        return "\n\n".join(filter(None, blocks))

    def as_dict(self) -> dict[str, Any]:
        """What profile.json holds: everything but the timeline."""
        fields = asdict(replace(self, spans=[], samples=[]))
        del fields["spans"], fields["samples"]
        fields["start_up"] = {name: usage._asdict() for name, usage in self.start_up.items()}
        return {"format_version": FORMAT_VERSION} | fields

    def save(self, folder: PathLike) -> list[Path]:
        """Write the figures, a plot and a Chrome trace, and return their paths."""
        figures, picture, timeline = paths = [as_path(folder) / name for name in FILES]
        with replacing(figures) as scratch:
            scratch.write_text(json.dumps(self.as_dict(), indent=1))
        with replacing(picture) as scratch:
            plot.draw([self.heading, self.machine.summary], self.cases).save(scratch)
        with replacing(timeline) as scratch:
            scratch.write_text(json.dumps(trace.events(self.heading, self.spans, self.samples)))
        return paths
