"""Scores, as a table and as JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from statistics import fmean

from wildsplat_sdk.files import PathLike, replacing

_COLUMNS = {  # a heading and a format, by figure
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "input_psnr": ("Input PSNR", ".2f"),
    "input_ssim": ("Input SSIM", ".3f"),
    "input_lpips": ("Input LPIPS", ".3f"),
    "auc5": ("AUC@5", ".3f"),
    "auc10": ("AUC@10", ".3f"),
    "auc30": ("AUC@30", ".3f"),
    "ate": ("ATE", ".3g"),
    "depth_error": ("Depth error", ".1%"),
    "depth_within_5": ("Within 5%", ".1%"),
}


@dataclass(frozen=True)
class Score:
    scene: str
    views: int
    figures: dict[str, float]  # those that apply
    failures: list[str]  # what the model refused, and why


@dataclass(frozen=True)
class Report:
    scores: list[Score]

    def means(self) -> list[Score]:
        """For each number of views, each figure's mean over the scenes that have it."""
        means = []
        for views in sorted({score.views for score in self.scores}):
            scores = [score for score in self.scores if score.views == views]
            failures = [failure for score in scores for failure in score.failures]
            means.append(Score("mean", views, averaged(s.figures for s in scores), failures))
        return means

    def table(self) -> str:
        """Markdown, aligned for a terminal."""
        several = len({score.scene for score in self.scores}) > 1
        scores = self.scores + (self.means() if several else [])
        shown = {k: v for k, v in _COLUMNS.items() if any(k in s.figures for s in scores)}
        rows = [["Scene", "Views", *(heading for heading, _ in shown.values()), "Failures"]]
        for score in scores:
            cells = [
                format(score.figures[name], layout) if name in score.figures else ""
                for name, (_, layout) in shown.items()
            ]
            rows.append([score.scene, str(score.views), *cells, str(len(score.failures))])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

    def save(self, path: PathLike) -> None:
        content = asdict(self) | {"means": [asdict(mean) for mean in self.means()]}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def averaged(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Each figure's mean over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}
