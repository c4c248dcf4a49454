"""The measured surfaces of a scene, as coloured points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike, replacing
from wildsplat_sdk.gaussians import Gaussians
from wildsplat_sdk.rendering import render
from wildsplat_sdk.surfaces import Surface, unproject

_PROPERTIES = [
    *((name, "double", "<f8") for name in "xyz"),
    *((name, "uchar", "u1") for name in ("red", "green", "blue")),
    ("confidence", "float", "<f4"),
]


@dataclass(frozen=True, eq=False)
class PointCloud:
    points: np.ndarray  # float64 [N, 3], in the cameras' world, with no origin to add
    colors: np.ndarray  # uint8 [N, 3], RGB
    confidence: np.ndarray  # float32 [N], 0..1

    def __len__(self) -> int:
        return len(self.points)

    def save(self, path: PathLike) -> None:
        """Write a binary .ply of plain points, in double precision."""
        if as_path(path).suffix.lower() != ".ply":
            raise WildSplatError(f"{path} is not named like a point cloud. Use .ply.")
        table = np.rec.fromarrays(
            [*self.points.T, *self.colors.T, self.confidence],
            np.dtype([(name, layout) for name, _, layout in _PROPERTIES]),
        )
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(self)}"]
        header += [f"property {kind} {name}" for name, kind, _ in _PROPERTIES]
        with replacing(path) as scratch:
            scratch.write_bytes("\n".join([*header, "end_header\n"]).encode() + table.tobytes())


def fuse(surfaces: Sequence[Surface], gaussians: Gaussians) -> PointCloud:
    """Each surface's points, less those that an earlier one has, in the Gaussians' colours."""
    parts = []
    for index, surface in enumerate(surfaces):
        known = np.isfinite(surface.depth)
        points = unproject(surface.grid, surface.depth)
        new = np.arange(len(points))
        for earlier in reversed(surfaces[:index]):
            new = new[np.isnan(earlier.vouches_for(points[new]))]
        colors = np.rint(255 * render(gaussians, surface.grid).rgb[known][new]).astype(np.uint8)
        parts.append((points[new], colors, surface.confidence[known][new]))
    return PointCloud(*map(np.concatenate, zip(*parts, strict=True)))
