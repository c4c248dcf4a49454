"""Timing one model's calls on one workload."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from wildsplat_sdk import cuda
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.profiling import engines
from wildsplat_sdk.profiling.figures import Case, Timing
from wildsplat_sdk.profiling.meter import Meter, Span, Usage
from wildsplat_sdk.profiling.workloads import Workload
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.reconstructor import Reconstructor
from wildsplat_sdk.scene import SUFFIXES, Scene


class Bench:
    def __init__(
        self, meter: Meter, repeats: int, threads: int, scratch: Path, progress: Progress
    ) -> None:
        self._meter, self._repeats, self._threads = meter, repeats, threads
        self._scratch, self._progress = scratch, progress
        self.notes: list[str] = []

    def reconstruct(self, rec: Reconstructor, work: Workload, quality: str) -> tuple[Case, Scene]:
        stages: dict[str, list[Usage]] = defaultdict(list)
        shares = []

        def split(scene: Scene, whole: Span) -> None:
            start = whole.start
            for name, seconds in scene.timings.items():
                span = Span("stage", name, start, start := min(start + seconds, whole.end))
                self._meter.spans.append(span)
                stages[name].append(self._meter.usage(span)._replace(seconds=seconds))
            shares.append(sum(scene.timings.values()) / (whole.end - whole.start))

        scene, timing = self._repeat("reconstruct", self._call(rec, work, quality), split)
        cameras = [camera for camera in scene.cameras if camera]
        case = Case(
            views=len(scene.views),
            used=len(cameras),
            width=cameras[0].width,
            height=cameras[0].height,
            quality=quality,
            posed=work.cameras is not None,
            gaussians=len(scene),
            calls={"reconstruct": timing},
            stages={name: Timing.of(runs) for name, runs in stages.items()},
            accounted=max(shares, key=lambda share: abs(share - 1)),
        )
        return case, scene

    def time_engines(self, rec: Reconstructor, work: Workload, case: Case) -> None:
        """In a run of its own, since it puts Python between the pipeline and each engine."""
        spans: list[Span] = []
        self._progress("timing the engines", 0)
        watched = Reconstructor(engines.recording(rec.model, spans), threads=self._threads)
        call = partial(self._call(watched, work, case.quality), adapt="never")
        self._meter.measure("reconstruct", call, "with each engine timed")
        self._meter.spans += spans
        case.engines = engines.totals(spans)

    def time_uses(
        self, rec: Reconstructor, work: Workload, case: Case, scene: Scene, calls: Collection[str]
    ) -> None:
        def timed(name: str, call: Callable[[], Any]) -> Any:
            try:
                result, case.calls[name] = self._repeat(name, call)
            except WildSplatError as error:
                self.notes.append(f"{case.title}: {name} was not timed. {error}")
                return None
            return result

        if "look" in calls or "restyle" in calls:
            look = timed("look", partial(rec.look, work.spare))
            if look and "restyle" in calls:
                timed("restyle", partial(rec.restyle, scene, look))
        if "locate" in calls:
            timed("locate", partial(rec.locate, scene, work.spare))
        if "render" in calls:
            camera = next(filter(None, scene.cameras))
            timed("render", partial(scene.render, camera, threads=self._threads))
            if rec.model.gpu is not None:
                if reason := cuda.unavailable_reason():
                    self.notes.append(f"Rendering on the GPU was not timed. {reason}")
                elif renderer := timed(
                    "cuda_renderer", partial(scene.cuda_renderer, rec.model.gpu)
                ):
                    timed("render on the GPU", partial(renderer.render, camera))
        if "files" in calls:
            for suffix in SUFFIXES:
                path = self._scratch / f"scene{suffix}"
                timed(f"save {suffix}", partial(scene.save, path))
                timed(f"load {suffix}", partial(Scene.load, path))
                path.unlink(missing_ok=True)

    def _call(self, rec: Reconstructor, work: Workload, quality: str) -> partial[Scene]:
        return partial(
            rec.reconstruct,
            work.photos,
            cameras=work.cameras,
            quality=quality,
            progress=self._meter.end_of_stage,
        )

    def _repeat(
        self, name: str, call: Callable[[], Any], each: Callable[[Any, Span], None] | None = None
    ) -> tuple[Any, Timing]:
        runs = []
        for run in range(1 + self._repeats):
            self._progress(f"timing {name}", run / (1 + self._repeats))
            result = None  # or the last one would count towards this one's memory
            result, span = self._meter.measure(name, call, f"repeat {run}" if run else "first")
            runs.append(self._meter.usage(span))
            if each:
                each(result, span)
        return result, Timing.of(runs)
