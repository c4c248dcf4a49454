"""A profile as a picture, drawn with Pillow so that it needs no plotting library."""

from collections.abc import Sequence
from itertools import cycle

from PIL import Image, ImageDraw, ImageFont

from wildsplat_sdk.profiling.figures import Case, Timing
from wildsplat_sdk.profiling.table import milliseconds

_WIDTH, _ROW, _MARGIN, _BARS_FROM, _BARS_TO = 1200, 30, 24, 340, 900
_INK, _FAINT = "#1c1c1c", "#8a8a8a"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#0072b2", "#d55e00", "#cc79a7", "#f0e442", "#555555")


def draw(headings: Sequence[str], cases: Sequence[Case]) -> Image.Image:
    stages = dict.fromkeys(name for case in cases for name in case.stages)
    colours = dict(zip(stages, cycle(_COLOURS)))
    uses = [{k: t for k, t in case.calls.items() if k != "reconstruct"} for case in cases]
    sheet = _Sheet(len(headings) + 6 + len(cases) + sum(len(calls) + 2 for calls in uses if calls))
    for heading in headings:
        sheet.line(heading)
    sheet.line("Bars are p50, whiskers reach p95, and a ring marks the first call.", _FAINT)
    sheet.line("")
    sheet.line("reconstruct")
    longest = max(_reach(case.calls["reconstruct"]) for case in cases)
    for case in cases:
        parts = [(timing.p50, colours[name]) for name, timing in case.stages.items()]
        sheet.bar(case.title, case.calls["reconstruct"], parts, longest)
    sheet.key(colours)
    longest = max((_reach(timing) for calls in uses for timing in calls.values()), default=0)
    for case, calls in zip(cases, uses, strict=True):
        if calls:
            sheet.line("")
            sheet.line(f"With the scene of {case.title}")
            for name, timing in calls.items():
                sheet.bar(name, timing, [(timing.p50, _FAINT)], longest)
    return sheet.image


def _reach(timing: Timing) -> float:
    return max(timing.first, timing.p95)


class _Sheet:
    """Filled from the top, a row at a time."""

    def __init__(self, rows: int) -> None:
        self.image = Image.new("RGB", (_WIDTH, rows * _ROW), "white")
        self._draw, self._font = ImageDraw.Draw(self.image), ImageFont.load_default(16)
        self._y = _ROW

    def line(self, text: str, colour: str = _INK) -> None:
        self._text(_MARGIN, text, colour)
        self._y += _ROW

    def bar(
        self, name: str, timing: Timing, parts: Sequence[tuple[float, str]], longest: float
    ) -> None:
        def x(seconds: float) -> float:
            return _BARS_FROM + (_BARS_TO - _BARS_FROM) * seconds / longest

        y, start = self._y, 0.0
        for seconds, colour in parts:
            self._draw.rectangle((x(start), y - 10, x(start := start + seconds), y + 10), colour)
        self._draw.line((x(timing.p50), y, x(timing.p95), y), _INK, 2)
        self._draw.line((x(timing.p95), y - 6, x(timing.p95), y + 6), _INK, 2)
        self._draw.circle((x(timing.first), y), 4, "white", _INK)
        self._text(_BARS_FROM - 12, name, anchor="rm")
        self._text(_BARS_TO + 110, f"{milliseconds(timing.p50)} ms", anchor="rm")
        self._text(_WIDTH - _MARGIN, f"first {milliseconds(timing.first)} ms", _FAINT, "rm")
        self._y += _ROW

    def key(self, colours: dict[str, str]) -> None:
        x = float(_BARS_FROM)
        for name, colour in colours.items():
            self._draw.rectangle((x, self._y - 6, x + 12, self._y + 6), colour)
            self._text(x + 18, name)
            x += 34 + self._font.getlength(name)
        self._y += _ROW

    def _text(self, x: float, text: str, colour: str = _INK, anchor: str = "lm") -> None:
        self._draw.text((x, self._y), text, colour, self._font, anchor)
