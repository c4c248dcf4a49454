"""Map a place in one ARKit session, and find that map again in a later one.

    python examples/ar_relocalise.py map monday/ place.wildsplat
    python examples/ar_relocalise.py relocalise tuesday/ place.wildsplat

A capture is a folder of unrotated `capturedImage`s and a frames.json, which lists for each its
"image", "width", "height", "transform" and "intrinsics". Each matrix is a list of its columns,
as simd stores it.
"""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wildsplat_sdk import Camera, Reconstructor, Scene, WildSplatError


def read_capture(folder: Path) -> dict[Path, Camera]:
    return {
        folder / frame["image"]: Camera.from_arkit(
            transform=np.transpose(frame["transform"]),
            intrinsics=np.transpose(frame["intrinsics"]),
            width=frame["width"],
            height=frame["height"],
        )
        for frame in json.loads((folder / "frames.json").read_bytes())
    }


def make_map(rec: Reconstructor, capture: dict[Path, Camera]) -> Scene:
    """In the session's world, and in metres."""
    return rec.reconstruct(list(capture), cameras=list(capture.values()), quality="fast")


def map_to_session(rec: Reconstructor, scene: Scene, capture: dict[Path, Camera]) -> np.ndarray:
    """The [4, 4] that takes the map, and any anchor placed in it, into this session's world.

    One frame is enough: ARKit knows where it was in the session, and `locate` where in the map.
    """
    for photo, tracked in capture.items():
        try:
            return tracked.camera_to_world @ rec.locate(scene, photo).world_to_camera
        except WildSplatError as error:
            print(f"{photo.name}: {error}", file=sys.stderr)
    sys.exit("No frame shows the mapped place.")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["map", "relocalise"])
    parser.add_argument("capture", type=Path)
    parser.add_argument("scene", type=Path)
    options = parser.parse_args()
    rec, capture = Reconstructor(), read_capture(options.capture)
    if options.action == "map":
        make_map(rec, capture).save(options.scene)
    else:
        print(json.dumps(map_to_session(rec, Scene.load(options.scene), capture).tolist()))
