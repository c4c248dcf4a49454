"""Depth from posed photos against a sensor's: python benchmarks/depth.py SCENE [--views N]"""

from argparse import ArgumentParser
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from wildsplat_export.evaluation.scenes import KnownPhoto, open_scene
from wildsplat_sdk import Reconstructor
from wildsplat_sdk.photos import load_photo
from wildsplat_sdk.surfaces import project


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


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scene", help="as for `wildsplat evaluate`, with depth maps")
    parser.add_argument("--views", type=int, default=8)
    parser.add_argument("--sensor-poses", action="store_true", help="pose the photos by those")
    options = parser.parse_args()
    known = open_scene(options.scene, options.views, 640)
    inputs = known.context[: options.views]
    inputs = [*map(with_sensor_pose, inputs)] if options.sensor_poses else inputs
    scene = Reconstructor().reconstruct(
        [each.photo for each in inputs], cameras=[each.camera for each in inputs]
    )
    print(f"{scene}. Triangulated SIFT matches lie at {triangulated_ratio(inputs):.3f} of sensor z")
    for role, photos in (("inputs", inputs), ("held out", known.targets)):
        truths = [photo.depth for photo in photos if photo.depth]
        for call in (scene.render, scene.depth) if truths else ():
            ratios = np.concatenate(
                [(call(t.camera).depth / t.z)[np.isfinite(t.z)] for t in truths]
            )
            given = ratios[np.isfinite(ratios)]
            scale = np.median(given)
            print(
                f"{role:<9} {call.__name__:<7} covers {len(given) / len(ratios):.0%}; "
                f"median error {np.median(abs(given - 1)):.1%}; lies at {scale:.3f}; "
                f"median error after that one scale {np.median(abs(given / scale - 1)):.1%}"
            )


if __name__ == "__main__":
    main()
