"""A run's curves and pictures, for TensorBoard."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from wildsplat_export.training.recipe import Validation
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import replacing

Report = Callable[[int, dict[str, float]], None]  # the steps done, and figures by name


class Journal:
    def __init__(self, folder: Path, start: int, report: Report | None) -> None:
        try:
            # What a stopped run logged after its last checkpoint is dropped.
            self._writer = SummaryWriter(str(folder), purge_step=start + 1 if start else None)
        except OSError as error:
            raise WildSplatError(
                f"Cannot write {folder}: {error.strerror}. Choose another `output`."
            ) from error
        self._folder = folder
        self._report = report
        self._pending: dict[str, list[float]] = defaultdict(list)

    def add(self, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._pending[name].append(value)

    def write_means(self, step: int) -> None:
        self._write(step, {name: fmean(values) for name, values in self._pending.items()})
        self._pending.clear()

    def write_validation(self, step: int, validation: Validation) -> None:
        self._write(step, {f"validation/{k}": value for k, value in validation.figures.items()})
        for name, picture in validation.pictures.items():
            self._writer.add_image(name, picture.float().clamp(0, 1), step)
        self._writer.flush()
        with replacing(self._folder / "validation.json") as scratch:
            scratch.write_text(json.dumps({"step": step, **validation.figures}, indent=2) + "\n")

    def close(self) -> None:
        self._writer.close()

    def _write(self, step: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)
        if self._report:
            self._report(step, figures)
