"""The engines of `compact`. `python -m wildsplat_export.compact` rewrites their shipped files."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from wildsplat_export.compact import examples
from wildsplat_export.compact.appearance import Appearance, Match
from wildsplat_export.compact.completion import Completion
from wildsplat_export.compact.filters import Fill
from wildsplat_export.compact.finish import Finish
from wildsplat_export.compact.guess import Guess
from wildsplat_export.compact.harmonise import Harmonise
from wildsplat_export.compact.moments import Describe
from wildsplat_export.compact.surfels import Lift, Merge, Splat
from wildsplat_export.compact.trained import trained
from wildsplat_export.dinov2 import PATCH
from wildsplat_export.encoder import ENCODER
from wildsplat_export.graph_spec import Axis, GraphSpec

SURFELS = Axis("surfels", max=1 << 26)
ANCHORS = Axis("anchors", max=4096)
PATCHES = Axis("patches", max=1 << 15)
LOOK_PATCHES = Axis("look_patches", min=2, max=1 << 15)
PATCH_AXES = {name: {0: PATCHES} for name in ("tokens", "colours")} | {
    name: {0: LOOK_PATCHES} for name in ("look_tokens", "look_colours")
}


def _image(first: int, prefix: str = "", *, least: int = 1, step: int = 1) -> dict[int, Axis]:
    """The two axes of an image, from axis `first` on."""
    return {
        first + index: Axis(prefix + name, min=max(least, step), max=4096, step=step)
        for index, name in enumerate(("height", "width"))
    }


def _graph(
    name: str,
    module: Callable[[], nn.Module],
    example: Callable[[int], dict[str, Tensor]],
    outputs: tuple[str, ...],
    /,
    **dynamic: dict[int, Axis],
) -> GraphSpec:
    return GraphSpec(name, module, example, dynamic, outputs)


GRAPHS: list[GraphSpec] = [
    ENCODER,
    _graph(
        "guess",
        partial(trained, Guess),
        examples.guess,
        ("inverse_depth", "certainty"),
        **{key: {0: Axis("cells", max=4096)} for key in ("tokens", "cells", "testimony")},
        **{key: {0: ANCHORS} for key in ("anchors", "anchor_tokens")},
    ),
    _graph(
        "completion",
        Completion,
        examples.completion,
        ("dense", "slopes"),
        anchors={0: ANCHORS},
        anchor_tokens={0: ANCHORS},
        tokens=_image(0, "token_"),
        **dict.fromkeys(
            ("inverse_depth", "weight", "guess", "ground", "floor"), _image(0, least=6)
        ),
    ),
    _graph(
        "fill",
        Fill,
        examples.fill,
        ("filled",),
        values=_image(1) | {0: Axis("channels", max=16)},
        weight=_image(0),
    ),
    _graph(
        "harmonise",
        Harmonise,
        examples.harmonise,
        ("changes",),
        **dict.fromkeys(("own", "target", "weight"), _image(1, step=4)),
    ),
    _graph("lift", Lift, examples.lift, ("surfels",), pixels={1: SURFELS}),
    _graph(
        "merge",
        Merge,
        examples.merge,
        ("merged", "merged_colours"),
        surfels={1: SURFELS},
        colours={1: SURFELS},
        voxels={0: SURFELS},
        leaders={0: Axis("voxels", max=SURFELS.max)},
    ),
    _graph(
        "splat",
        Splat,
        examples.splat,
        ("means", "quats", "scales"),
        surfels={1: SURFELS},
    ),
    _graph(
        "finish",
        partial(trained, Finish),
        examples.finish,
        ("new_scales", "new_opacities", "new_sh"),
        **{key: {0: SURFELS} for key in ("cues", "feedback", "scales", "opacities", "sh")},
    ),
    _graph(
        "describe",
        Describe,
        examples.describe,
        ("patches",),
        **dict.fromkeys(("image", "layers"), _image(1, step=PATCH)),
    ),
    _graph("match", Match, examples.match, ("matched",), **PATCH_AXES),
    _graph(
        "appearance",
        partial(trained, Appearance),
        examples.appearance,
        ("transforms",),
        matched={0: LOOK_PATCHES},
        **PATCH_AXES,
    ),
]
