"""Which photos of a COLMAP model see the same points, from how far."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wildsplat_sdk.errors import WildSplatError

_POINT = struct.Struct("<Q3d3BdQ")  # id, position, colour, error and the length of its track


def read_tracks(path: Path, ids: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The positions in a points3D file, and for each point the indices in `ids` that see it."""
    index = {image: position for position, image in enumerate(ids)}
    positions, tracks = [], []
    try:
        for position, images in (_binary if path.suffix == ".bin" else _text)(path):
            positions.append(position)
            tracks.append(np.array([*{index[i] for i in images if i in index}], np.int64))
    except (OSError, ValueError, struct.error) as error:
        raise WildSplatError(
            f"Cannot read {path}: {error}. Export the model again, with its points."
        ) from error
    return np.array(positions).reshape(-1, 3), tracks


def _binary(path: Path) -> Iterator[tuple[Sequence[float], Sequence[int]]]:
    data, offset = path.read_bytes(), 8
    for _ in range(*struct.unpack_from("<Q", data)):
        _, *position, _, _, _, _, length = _POINT.unpack_from(data, offset)
        yield position, struct.unpack_from(f"<{2 * length}I", data, offset + _POINT.size)[::2]
        offset += _POINT.size + 8 * length


def _text(path: Path) -> Iterator[tuple[Sequence[float], Sequence[int]]]:
    with path.open(encoding="utf-8-sig") as file:
        for line in file:
            if (fields := line.split()) and not fields[0].startswith("#"):
                x, y, z = map(float, fields[1:4])
                yield (x, y, z), [int(image) for image in fields[8::2]]


def overlaps(
    positions: np.ndarray, tracks: list[np.ndarray], world_to_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[N, N]: the share of each row's points that the column sees too. [N]: median depths."""
    count = len(world_to_camera)
    seen: list[list[int]] = [[] for _ in range(count)]
    for point, track in enumerate(tracks):
        for image in track.tolist():
            seen[image].append(point)
    shares, distances = np.zeros((count, count), np.float32), np.full(count, np.nan)
    for image, points in enumerate(seen):
        if points:
            others = np.concatenate([tracks[point] for point in points])
            shares[image] = np.bincount(others, minlength=count) / len(points)
            forward = world_to_camera[image, 2]
            distances[image] = np.median(positions[points] @ forward[:3] + forward[3])
    np.fill_diagonal(shares, 0)
    return shares, distances


def valid_pairs(
    shares: np.ndarray, distances: np.ndarray, overlap: float, depth_ratio: float
) -> np.ndarray:
    """Algorithm 1's mask: enough shared points, seen from a like distance."""
    near_enough = distances[:, None] <= depth_ratio * distances
    return (shares >= overlap) & near_enough & near_enough.T
