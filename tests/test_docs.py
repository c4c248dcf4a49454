"""The docs' examples run. The public checkpoints, which are gigabytes, have a small stand-in."""

import re
import shlex
import shutil
import sys
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from wildsplat_export import sources
from wildsplat_export.backends.torch_engine import load_engine
from wildsplat_export.graph_spec import Axis, GraphSpec
from wildsplat_export.one_pass import loading
from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.graph import geometry_graph
from wildsplat_export.one_pass.published import published
from wildsplat_sdk import Camera, Reconstructor, cuda
from wildsplat_sdk.camera_files import save_cameras
from wildsplat_sdk.cli.arguments import parser
from wildsplat_sdk.models import Engine, Model, OnePass
from wildsplat_sdk.models.placement import check_placement

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = small_config("da3")


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [code for language, code in fenced if language in languages]


def python_examples():
    """A page's blocks build on each other. Those for a GPU run apart, after the others."""
    no_gpu = pytest.mark.skipif(
        bool(cuda.unavailable_reason()) or not torch.cuda.is_available(), reason="needs a GPU"
    )
    for page in PAGES:
        every = blocks(page, "python")
        if plain := [code for code in every if "cuda" not in code.lower()]:
            yield pytest.param(page, plain, id=page.name)
        if plain != every:
            yield pytest.param(page, every, id=f"{page.name}-gpu", marks=no_gpu)


class Remembering(Engine):
    """The examples see the same few photos, which need encoding only once."""

    def __init__(self, inner):
        super().__init__()
        self.inner, self.answers = inner, {}

    def run(self, inputs):
        key = tuple((array.shape, array.tobytes()) for array in inputs.values())
        if key not in self.answers:
            self.answers[key] = self.inner.run(inputs)
        return {name: array.copy() for name, array in self.answers[key].items()}


class Alone(sources.Source):
    borrowed = ()


def tiny_source(*_):
    """For exporting, since even the small network takes half a minute to trace."""
    side = {"min": 14, "max": 560, "step": 14}
    spec = GraphSpec(
        name="geometry",
        module=Tiny,
        example=lambda i: {"images": torch.rand(2 + i, 3, 42, 56)},
        dynamic={"images": {0: Axis("views", 128), 2: Axis("h", **side), 3: Axis("w", **side)}},
        outputs=("depth",),
    )
    return Alone("tiny", "none", [spec], {"area": 56 * 42, "bytes_per_pixel": 0})


class Tiny(torch.nn.Module):
    def forward(self, images):
        return 1 + images[:, 0]


@pytest.fixture(scope="module")
def stand_ins(reconstructor):
    """Puts them in place, and yields the one for `onnxruntime`."""
    engines = reconstructor.model.engines
    engines |= {"encoder": Remembering(engines["encoder"])}
    geometry = load_engine(geometry_graph(SMALL), torch.device("cpu"), "fp32")
    load_network = loading.load_network

    def open_small(model, *, device, backend, precision, **_):
        check_placement(device, backend, precision)
        if model == "compact":
            return Model(name=model, licence="none", engines=engines)
        licence, own = published(model).licence, engines | {"geometry": geometry}
        return Model(name="small", licence=licence, engines=own, one_pass=OnePass(SMALL.area, 0))

    def load_small(name, weights=None):
        depth = published(name).config.depth
        return load_network(replace(SMALL, depth=depth, taps=(*SMALL.taps[:-1], depth - 1)))

    def session(path):
        """With the exported graph's names and shapes."""
        return SimpleNamespace(run=lambda names, inputs: itemgetter(*names)(geometry.run(inputs)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wildsplat_sdk.reconstructor.open_model", open_small)
        patch.setattr(loading, "load_network", load_small)
        patch.setitem(sources.SOURCES, "da3-base", tiny_source)
        yield SimpleNamespace(InferenceSession=session)


@pytest.fixture(scope="module")
def given(stand_ins, place, line, tmp_path_factory):
    """The folder and the variables that the examples speak of without making them."""
    folder, shots = tmp_path_factory.mktemp("docs"), line[::2]
    camera = shots[1].camera
    pictures = {f"photos/{index}.jpg": shot.rgb for index, shot in enumerate(shots)}
    for name in ("noon", "sunset", "night"):
        rgb = place.photograph(line[1].camera, name).rgb
        pictures |= {f"{name}.jpg": rgb, f"references/{name}.jpg": rgb}
    for name, rgb in pictures.items():
        for path in (folder / name, folder / "demo" / name):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rgb).save(path, quality=95)
    save_cameras(folder / "transforms.json", {f"{i}.jpg": s.camera for i, s in enumerate(shots)})
    rec, cameras = Reconstructor(), [shot.camera for shot in shots]
    scene = rec.reconstruct(folder / "photos", cameras=cameras)
    scene.save(folder / "scene.ply")
    tensors = {
        name: torch.tensor(array, requires_grad=True)
        for name, array in vars(scene.gaussians).items()
    }
    return folder, tensors | {
        "Camera": Camera,
        "Reconstructor": Reconstructor,
        "rec": rec,
        "scene": scene,
        "photos": [np.asarray(Image.open(path)) for path in sorted(folder.glob("photos/*"))],
        "new_photo": line[1].rgb,
        "photo": torch.tensor(shots[1].rgb / 255),
        "image": np.zeros((1, 3, 28, 42), np.float32),
        "images": np.random.default_rng(0).random((2, 3, 28, 42), np.float32),
        "camera": camera,
        "cameras": cameras,
        "first": cameras[0],
        "last": cameras[-1],
        "K": camera.intrinsics,
        "E": camera.world_to_camera,
        "D": np.zeros(5),
        "pose": torch.tensor(camera.world_to_camera, requires_grad=True),
        "matrix": np.diag([2, 2, 2, 1]),
        **dict.fromkeys(("w", "width"), camera.width),
        **dict.fromkeys(("h", "height"), camera.height),
    }


@pytest.mark.parametrize(("page", "examples"), list(python_examples()))
def test_python_examples_run(page, examples, given, stand_ins, tmp_path, monkeypatch):
    folder, names = given[0], dict(given[1])
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "here"))
    if any("import onnxruntime" in code for code in examples):
        monkeypatch.setitem(sys.modules, "onnxruntime", stand_ins)
    for code in examples:
        exec(compile(code, str(page), "exec"), names)
        for written in re.findall(r'\.save\w*\("(.+?)"', code):
            assert Path(written).exists()
    if page.name == "README.md":
        assert names["frame"].alpha.min() > 0.9


def commands(page):
    for code in blocks(page, "sh", ""):
        yield from map(partial(shlex.split, comments=True), code.replace("\\\n", " ").splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_name_files_that_exist(page):
    for code in blocks(page, "python"):
        compile(code, str(page), "exec")
    for words in commands(page):
        if words[:1] == ["wildsplat"]:
            parser().parse_args(words[1:])
        elif "wildsplat_sdk.cli" in words:
            parser().parse_args(words[words.index("wildsplat_sdk.cli") + 1 :])
        for word in words:
            if re.fullmatch(r"(scripts|benchmarks|examples|export|tests)/[\w./-]+", word):
                assert (ROOT / word).exists(), f"{page.name} names {word}"


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {file}#{heading}"
