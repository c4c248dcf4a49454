"""Sharing the solver's work among a set number of cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import wildsplat_sdk._core as _core
from wildsplat_sdk.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

# Set only on the thread that called the solver, since progress is reported there alone.
_running: ContextVar["Workers | None"] = ContextVar("workers", default=None)


def checkpoint() -> None:
    """Repeats the latest report, which gives the caller a chance to cancel."""
    if workers := _running.get():
        workers.progress(*workers.latest)


class Workers:
    def __init__(self, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self._pool = pool
        self._progress = progress
        self.latest = ("finding features", 0.0)

    def progress(self, step: str, done: float) -> None:
        self.latest = (step, done)
        self._progress(step, done)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], step: str | None = None
    ) -> list[Result]:
        """The results in order, with progress reported if the step has a name."""
        results = []
        for result in self._pool.map(function, items):
            results.append(result)
            if step:
                self.progress(step, len(results) / len(items))
            else:
                checkpoint()
        return results


class _SerialLibraries:
    """Holds OpenCV and BLAS to one thread a call, for as long as any solver runs.

    Their own pools would spin against ours and ignore `threads`. The setting is process-wide, so
    the first solver to start makes it and the last to finish restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        import cv2
        from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

        with self._lock:
            if self._users == 0:
                self._restore.enter_context(threadpool_limits(1, user_api="blas"))
                self._restore.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._restore.close()


_serial_libraries = _SerialLibraries()


@contextmanager
def start_workers(threads: int, progress: Progress = silent) -> Iterator[Workers]:
    with _serial_libraries:
        pool = ThreadPoolExecutor(_core.resolve_threads(threads))
        token = _running.set(workers := Workers(pool, progress))
        try:
            yield workers
        finally:
            _running.reset(token)
            pool.shutdown(cancel_futures=True)
