"""What the photos showed badly or not at all, and a new picture needs."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from wildsplat_sdk.synthetic import Label, generate_place


def test_a_wall_continues_past_the_border_of_the_photos(reconstructor, place, line, moved):
    first = line[0].camera
    lens = first.intrinsics @ np.diag([3, 3, 1])
    cameras = [moved(replace(first, intrinsics=lens), (step, 0, 0)) for step in (0, 2, 4)]
    photos = [place.photograph(camera).rgb for camera in cameras]
    scene = reconstructor.reconstruct(photos, cameras=cameras, quality="fast")
    further_left = place.photograph(
        replace(first, intrinsics=lens + np.outer([24, 0, 0], [0, 0, 1]))
    )
    errors = np.abs(scene.render(further_left.camera).depth / further_left.depth - 1)
    unseen_wall = further_left.labels[:, :20] == Label.BUILDING
    assert (errors[:, :20][unseen_wall] < 0.25).mean() > 0.8


def test_a_pale_lantern_survives_overcast_photos(reconstructor):
    place, lights = generate_place(0), ("overcast", "overcast", "overcast", "noon", "sunset")
    cameras = place.cameras(len(lights), size=448)
    shots = list(map(place.photograph, cameras, lights))
    scene = reconstructor.reconstruct([s.rgb for s in shots], cameras=cameras, quality="fast")
    sunny = shots[3]
    building = sunny.labels == Label.BUILDING
    thin = ndimage.binary_erosion(building, iterations=2) & ~ndimage.binary_opening(
        building, np.ones((1, 17))
    )
    pale = thin & (sunny.rgb.min(2) > 150)
    kept = scene.render(sunny.camera).depth[pale] < 2 * sunny.depth[pale]
    assert kept.mean() > 0.55
