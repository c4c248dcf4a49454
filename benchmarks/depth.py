"""Depth from posed photos against the true depth: python benchmarks/depth.py SCENE [--views N]"""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import cv2
import numpy as np

from wildsplat_export.evaluation.scenes import KnownPhoto, TrueDepth, open_scene
from wildsplat_sdk import Camera, Reconstructor, Scene
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.rendering import DEPTH_MODES, Frame
from wildsplat_sdk.surfaces import DepthMap, project


def triangulated_ratio(photos: list[KnownPhoto]) -> float:
    """The depth that the cameras themselves imply over the sensor's, by OpenCV alone."""
    found = []
    for each in photos:
        pixels = load_photo(each.photo, long_side=max(each.camera.width, each.camera.height)).pixels
        keypoints, descriptors = cv2.SIFT.create().detectAndCompute(pixels, None)
        found.append((each, np.array([point.pt for point in keypoints]) + 0.5, descriptors))
    ratios = []
    for (a, in_a, of_a), (b, in_b, of_b) in combinations(found, 2):
        nearest = cv2.BFMatcher().knnMatch(of_a, of_b, k=2)
        matches = [(m.queryIdx, m.trainIdx) for m, n in nearest if m.distance < 0.7 * n.distance]
        if not (matches and a.depth):
            continue
        i, j = np.transpose(matches)
        first, second = (x.camera.intrinsics @ x.camera.world_to_camera[:3] for x in (a, b))
        points = cv2.triangulatePoints(first, second, in_a[i].T, in_b[j].T)
        points = (points[:3] / points[3]).T
        fitting = np.linalg.norm(project(a.camera, points)[0] - in_a[i], axis=1) < 2
        seen, z = project(a.depth.camera, points[fitting])
        inside = (z > 0) & ((seen >= 0) & (seen < a.depth.z.shape[::-1])).all(1)
        columns, rows = seen[inside].astype(int).T
        ratios.append(z[inside] / a.depth.z[rows, columns])
    return float(np.nanmedian(np.concatenate(ratios)))


def with_sensor_pose(photo: KnownPhoto) -> KnownPhoto:
    pose = (photo.depth or photo).camera.world_to_camera
    return replace(photo, camera=replace(photo.camera, world_to_camera=pose))


def describe(ratios: list[np.ndarray], known: int) -> str:
    """`ratios` are maps of drawn over true depth, with NaN where either is unknown."""
    given = np.concatenate([ratio[np.isfinite(ratio)] for ratio in ratios])
    scale = np.median(given)
    steps = np.concatenate([abs(np.diff(ratio, axis=0)).ravel() for ratio in ratios])
    return (
        f"covers {len(given) / known:.0%}; median error {np.median(abs(given - 1)):.2%}; "
        f"lies at {scale:.3f}; after that one scale {np.median(abs(given / scale - 1)):.2%}; "
        f"from row to row {np.nanmedian(steps):.2%}"
    )


def score(scene: Scene, role: str, truths: list[TrueDepth]) -> None:
    true = [np.where(np.isfinite(truth.z), truth.z, np.nan) for truth in truths]
    known = sum(np.isfinite(z).sum() for z in true)
    for mode in DEPTH_MODES:
        calls: dict[str, Callable[[Camera], Frame | DepthMap]] = {
            "render": partial(scene.render, depth=mode),
            "depth": partial(scene.depth, mode=mode),
        }
        for name, call in calls.items():
            ratios = [call(t.camera).depth / z for t, z in zip(truths, true, strict=True)]
            print(f"{role:<9} {name:<7} {mode:<7} {describe(ratios, known)}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scene", help="as for `wildsplat evaluate`, with depth maps")
    parser.add_argument("--views", type=int, default=8)
    parser.add_argument("--quality", default="balanced")
    parser.add_argument("--sensor-poses", action="store_true", help="pose the photos by those")
    parser.add_argument(
        "--saved", help="a .wildsplat of these photos, to score in place of a new one"
    )
    options = parser.parse_args()
    known = open_scene(options.scene, options.views, 640)
    inputs = known.context[: options.views]
    inputs = [*map(with_sensor_pose, inputs)] if options.sensor_poses else inputs
    if options.saved:
        scene = Scene.load(options.saved)
    else:
        photos, cameras = [each.photo for each in inputs], [each.camera for each in inputs]
        scene = Reconstructor().reconstruct(photos, cameras=cameras, quality=options.quality)
    print(scene)
    if any(each.depth for each in inputs):
        print(f"Triangulated SIFT matches lie at {triangulated_ratio(inputs):.3f} of sensor z")
    for role, each in (("inputs", inputs), ("held out", known.targets)):
        if truths := [photo.depth for photo in each if photo.depth]:
            score(scene, role, truths)


if __name__ == "__main__":
    main()
