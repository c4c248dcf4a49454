"""A data set, as one [[settings.data]] table describes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from wildsplat_export.training.tables import require
from wildsplat_sdk.synthetic.place import MAX_OCCLUDERS


@dataclass(frozen=True)
class Source:
    kind: Literal["colmap", "transforms", "video", "generated"]
    context: tuple[int, int] = (2, 12)  # the fewest and most context views
    weight: float = 1  # how often it is drawn, relative to the others
    path: Path | None = None  # a scene's folder or a video; it may hold wildcards
    cameras: str = "."  # the COLMAP model or transforms.json, within a scene's folder
    images: tuple[str, ...] = ("images",)  # several are relit copies, and each view draws one
    # The most frames from the first view to the last. Generated views count from left to right,
    # and without it are drawn at random.
    interval: int | None = None
    # colmap: Algorithm 1
    overlap: float = 0.25
    depth_ratio: float = 1.3
    neighbours: int = 5  # a starting view has more than this
    branching: int = 3  # K
    # generated
    seeds: tuple[int, int] = (0, 100)  # the first place, and one past the last
    lights: int = 4
    views_per_light: int = 5
    occluders: int = 0  # the most passers-by in a photo
    mixed_light: bool = True  # or else an example's views share one light

    def __post_init__(self) -> None:
        require(2 <= self.context[0] <= self.context[1], "context", "a range from 2 or more")
        require((self.path is None) == (self.kind == "generated"), "path", "given for files only")
        for key in ("weight", "branching", "lights", "views_per_light"):
            require(getattr(self, key) > 0, key, "above 0")
        require(self.interval is None or self.interval > 0, "interval", "above 0")
        require(self.images, "images", "a list of one folder or more")
        require(0 < self.overlap <= 1, "overlap", "above 0 and at most 1")
        require(self.depth_ratio >= 1, "depth_ratio", "1 or more")
        require(0 <= self.seeds[0] < self.seeds[1], "seeds", "a rising pair, from 0 or more")
        require(0 <= self.occluders <= MAX_OCCLUDERS, "occluders", f"from 0 to {MAX_OCCLUDERS}")


class View(NamedTuple):
    """A photo, and what is known of it. Unknown numbers are NaN."""

    pixels: np.ndarray  # uint8 [H, W, 3]
    intrinsics: np.ndarray  # [3, 3], for those pixels, with their centres at +0.5
    world_to_camera: np.ndarray  # [4, 4]
    distance: float = np.nan  # the median depth of what it sees
    depth: np.ndarray | None = None  # [H, W]; infinite for sky


class Scenes(Protocol):
    def sample(self, count: int, random: np.random.Generator) -> list[View]:
        """Views of a random scene, with those best fit to be context first.

        There are fewer than `count` if that scene cannot give so many.
        """
