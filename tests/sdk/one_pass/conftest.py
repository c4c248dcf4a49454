"""Engines that stand in for a trained one-pass model, by knowing the generated places."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Reconstructor
from wildsplat_sdk.models import Engine, Model, OnePass
from wildsplat_sdk.synthetic import Label, Shot
from wildsplat_sdk.synthetic.accuracy import alignment

SH_C0, SH_C1 = 0.28209479, 0.48860251
METRES = 37  # in one of the network's units
GLINT = np.array([0.06, 0, 0])  # a head's red grows by this, dotted with the place's view direction


class Function(Engine):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, []

    def run(self, inputs):
        self.calls.append(inputs)
        return self.function(inputs)


@dataclass
class Truth:
    """The `geometry` engine. It sees only `images`, and recognises each shot on its canvas."""

    shots: list[Shot]
    noise: float = 0  # relative depth
    head: str | None = None  # "sh" or "content"
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __call__(self, inputs):
        views = [self._view(image) for image in inputs["images"]]
        # As with the real ones, the frame is the first camera's, and the scale is not metres.
        first = views[0]["world_to_camera"].copy()
        for view in views:
            view["world_to_camera"] = view["world_to_camera"] @ np.linalg.inv(first)
            view["world_to_camera"][:3, 3] /= METRES
        if self.head:
            for view, image in zip(views, inputs["images"], strict=True):
                view |= self._gaussians(view, image, first[:3, :3])
        return {name: np.float32([view[name] for view in views]) for name in views[0]}

    def _view(self, image):
        filled = (image < 1).any(0)
        top, left = filled.any(1).argmax(), filled.any(0).argmax()
        box = np.s_[top : filled.shape[0] - top, left : filled.shape[1] - left]
        seen = thumbnail(np.uint8(255 * image.transpose(1, 2, 0)[box]))
        shot = min(self.shots, key=lambda shot: np.abs(thumbnail(shot.rgb) - seen).mean())
        height, width = filled[box].shape
        depth, confidence = np.ones((2, *filled.shape))
        depth[box], confidence[box] = self._depth(shot, width, height)
        intrinsics = shot.camera.resized(width, height).intrinsics.copy()
        intrinsics[:2, 2] += left - 0.5, top - 0.5
        pose = shot.camera.world_to_camera.copy()
        pose[:3] = (
            Rotation.from_rotvec(self.rng.normal(0, self.noise / 8, 3)).as_matrix() @ pose[:3]
        )
        return {
            "depth": depth,
            "confidence": confidence,
            "world_to_camera": pose,
            "intrinsics": intrinsics,
        }

    def _depth(self, shot, width, height):
        """Passers-by stand in front, and the sky is a nearby wall that has no confidence."""
        labels = resized(shot.labels, width, height, Image.Resampling.NEAREST)
        inverse = resized(1 / shot.depth, width, height, Image.Resampling.NEAREST)
        usual = np.median(inverse[inverse > 0])
        building = np.median(inverse[labels == Label.BUILDING])
        people, count = ndimage.label(labels == Label.OCCLUDER, np.ones((3, 3)))
        for person in range(1, count + 1):  # each is as near as its feet, if they show
            inverse[people == person] = max(inverse[people == person].max(), 2 * building)
        sky = inverse <= 0
        depth = 1 / np.where(sky, usual / 2, inverse) / METRES
        swell = resized(np.float32(self.rng.normal(0, self.noise, (4, 4))), width, height)
        depth *= 1 + swell + self.rng.normal(0, self.noise / 4, depth.shape)
        return depth, np.where(sky, 1.01, 6)

    def _gaussians(self, view, image, turn):
        depth, pose, intrinsics = view["depth"], view["world_to_camera"], view["intrinsics"]
        rows, columns = np.indices(depth.shape)
        rays = np.dstack([columns, rows, np.ones_like(depth)]) @ np.linalg.inv(intrinsics).T
        x, y, z, w = Rotation.from_matrix(pose[:3, :3].T).as_quat()
        shapes = {
            "means": (rays * depth[..., None] - pose[:3, 3]) @ pose[:3, :3],
            "quats": np.broadcast_to([w, x, y, z], (*depth.shape, 4)),
            "scales": depth[..., None] / intrinsics[0, 0] * [0.7, 0.6, 0.3],
            "opacities": np.full_like(depth, 0.9),
        }
        if self.head == "sh":
            return shapes | {"sh": harmonics(image, turn @ GLINT)}
        content = np.append(image.mean((1, 2)), turn @ GLINT)
        return shapes | {"content": np.tile(content, (4, 2, 3, 1)), "merge_logits": 0 * depth}


def harmonics(image, glint):
    sh = np.zeros((*image.shape[1:], 4, 3), np.float32)
    sh[:, :, 0] = (image.transpose(1, 2, 0) - 0.5) / SH_C0
    sh[:, :, 1:, 0] = np.array([-glint[1], glint[2], -glint[0]]) / SH_C1
    return sh


def reference(inputs):
    return {"tokens": np.tile(inputs["image"].mean((0, 2, 3)), (7, 1))}


def colours(inputs):
    """The view, with the mean colour of the reference."""
    own, glint = inputs["content"][0, 0, 0].reshape(2, 3)
    gain = inputs["reference"][0] / own
    return {"sh": harmonics(inputs["image"] * gain[:, None, None], glint)}


def resized(plane, width, height, filter=Image.Resampling.BICUBIC):
    return np.array(Image.fromarray(plane).resize((width, height), filter))


def thumbnail(rgb):
    return resized(rgb, 24, 24, Image.Resampling.BOX).astype(float)


@pytest.fixture(scope="session")
def stand_in(reconstructor):
    encoded, encoder = {}, reconstructor.model.engines["encoder"]

    def encode(inputs):
        """The real encoder, which is half of the work, run once for each photo."""
        if (key := hash(inputs["image"].tobytes())) not in encoded:
            encoded[key] = encoder.run(inputs)
        return encoded[key]

    def make(
        shots,
        *,
        noise=0,
        head=None,
        change=dict,
        area=448 * 336,
        name="stand-in",
        bytes_per_pixel=100,
        **one_pass,
    ):
        """A Reconstructor whose network knows `shots`. `change` may alter what it returns."""
        truth = Truth(shots, noise, head)
        engines = {key: e for key, e in reconstructor.model.engines.items() if key != "guess"}
        engines["encoder"] = Function(encode)
        engines["geometry"] = Function(lambda inputs: change(truth(inputs)))
        if head == "content":
            engines |= {"reference": Function(reference), "colours": Function(colours)}
        one_pass = OnePass(area, bytes_per_pixel, **one_pass)
        return Reconstructor(Model(name=name, licence="MIT", engines=engines, one_pass=one_pass))

    return make


@pytest.fixture(scope="session")
def held_out(place, shots):
    truths = [place.photograph(camera) for camera in place.cameras(3, seed=1, size=448)]

    def score(reconstructor, scene):
        """For a scene of `shots`: new views' PSNR in their own look, the shares of their building
        and ground with depth within 5%, and the share of the shots' passers-by left standing."""
        in_scene, metres = alignment(scene, shots)
        rows = []
        for truth in truths:
            frame = reconstructor.restyle(scene, truth.rgb).render(in_scene(truth.camera))
            close = np.abs(frame.depth * metres / truth.depth - 1) < 0.05
            shares = [close[truth.labels == kind].mean() for kind in (Label.BUILDING, Label.GROUND)]
            rows.append([-10 * np.log10(np.mean((frame.rgb - truth.rgb / 255) ** 2)), *shares])
        people = [
            (scene.render(in_scene(s.camera)).depth * metres < 0.8 * np.minimum(s.depth, 99))[
                s.labels == Label.OCCLUDER
            ]
            for s in shots
        ]
        found = dict(zip(("psnr", "building", "ground"), np.mean(rows, 0).tolist(), strict=True))
        found["people"] = float(np.concatenate(people).mean())
        print(reconstructor.model.name, {name: round(value, 3) for name, value in found.items()})
        return found

    return score
