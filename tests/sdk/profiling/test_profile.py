import json
import time
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.cli import main
from wildsplat_sdk.models import Engine, Model
from wildsplat_sdk.models.cache import MANIFEST, cached_folder
from wildsplat_sdk.models.opening import SHIPPED
from wildsplat_sdk.profiling import profile
from wildsplat_sdk.profiling.fidelity import difference, glimpses
from wildsplat_sdk.scene import SUFFIXES

DELAY = 0.2


def test_the_command_times_every_call_and_writes_three_files(reconstructor, tmp_path, capsys):
    # The shipped model under another label, so the scenes must come out the same.
    shipped, exact = cached_folder(SHIPPED["compact"]), tmp_path / "exact"
    exact.mkdir()
    for path in set(shipped.iterdir()) - {shipped / MANIFEST}:
        (exact / path.name).symlink_to(path)
    manifest = json.loads((shipped / MANIFEST).read_text())
    for entry in manifest["engines"].values():
        entry["precision"] = "fp32"
    (exact / MANIFEST).write_text(json.dumps(manifest))

    options = "profile --posed --views 2 --size 320 --quality fast --repeats 1 --threads 1 -q"
    assert main([*options.split(), "--fp32", str(exact), "-o", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert "compact: onnxruntime on cpu in fp32 and int8, 1 thread" in out
    assert "identical pictures, depth off by 0.00%, cameras by 0.00 degrees" in out

    figures = json.loads((tmp_path / "profile.json").read_text())
    (case,) = figures["cases"]
    files = [f"{verb} {suffix}" for suffix in SUFFIXES for verb in ("save", "load")]
    assert list(case["calls"]) == ["reconstruct", "look", "restyle", "locate", "render", *files]
    assert all(name in out for name in (*case["calls"], *case["stages"], *figures["engines"]))
    assert {"decode", "cameras", "encode", "depth", "build", "wrap"} <= case["stages"].keys()
    whole = case["calls"]["reconstruct"]
    for key in ("first", "p50", "cpu"):
        parts = sum(stage[key] for stage in case["stages"].values())
        assert parts == pytest.approx(whole[key], rel=0.05)
    assert figures["import_seconds"] > 0 and figures["start_up"]["open the model"]["seconds"] > 0
    assert whole["peak_bytes"] > 1e8 and whole["gpu_peak_bytes"] is None
    encoder, lift = (figures["engines"][name] for name in ("encoder", "lift"))
    assert encoder["precision"] == "int8" and 0.001 < encoder["error"] < 0.3
    assert lift["precision"] == "fp32" and lift["error"] < 1e-4
    assert case["engines"]["encoder"]["calls"] >= 2

    assert len(Image.open(tmp_path / "profile.png").getcolors(1 << 16)) > len(case["stages"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X", "C"}
    slices = [event for event in events if event["ph"] == "X"]
    first = next(event for event in slices if event["name"] == "reconstruct")
    assert first["dur"] == pytest.approx(1e6 * whole["first"], abs=2)
    for key in {(event["tid"], event["cat"]) for event in slices}:
        track = [event for event in slices if (event["tid"], event["cat"]) == key]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(track))


class Remembering(Engine):
    """Answers again from memory, which keeps the sweep cheap, and sleeps if told to."""

    def __init__(self, engine, delay):
        super().__init__()
        self.engine, self.delay, self.answers = engine, delay, {}

    def run(self, inputs):
        time.sleep(self.delay)
        key = hash(tuple(array.tobytes() for array in inputs.values()))
        if key not in self.answers:
            self.answers[key] = self.engine.run(inputs)
        return {name: array.copy() for name, array in self.answers[key].items()}


def test_a_sweep_charges_a_wait_to_its_stage_and_outlives_what_fails(reconstructor, line, tmp_path):
    engines = reconstructor.model.engines
    engines |= {"encoder": Remembering(engines["encoder"], DELAY)}
    report = profile(
        [shot.rgb for shot in line],
        cameras=[shot.camera for shot in line],
        model=Model(name="slow", licence="none", engines=engines),
        reference=np.zeros((64, 64, 3), np.uint8),
        views=[1, 2],
        quality="fast",
        repeats=1,
        calls=["locate"],
        fp32=True,
        threads=1,
    )
    (case,) = report.cases
    encode = case.stages["encode"]
    assert case.views == 2 and list(case.calls) == ["reconstruct"]
    assert encode.p50 - encode.cpu > 1.5 * DELAY
    assert report.engines["encoder"] is None and "engines of its own" in report.table()
    notes = " ".join(report.notes)
    assert "Point 1 of the sweep was left out. A scene needs at least 2" in notes
    assert "locate was not timed" in notes and "comparison with FP32 failed" in notes
    assert all(path.stat().st_size for path in report.save(tmp_path / "new"))


def test_scenes_are_compared_whatever_their_frames(scene, moved):
    own = glimpses(scene)
    elsewhere = scene.transformed(rotation=[[1, 0, 0], [0, 0, 1], [0, -1, 0]], scale=3)
    same = difference(glimpses(elsewhere), own)
    assert same.views == 6 and same.psnr > 50 and same.depth < 1e-4 and same.degrees < 1e-3

    rotation = moved(scene.cameras[0], turn=(0, 2, 0)).world_to_camera[:3, :3]
    other = {
        index: view._replace(rgb=view.rgb + 0.1, depth=view.depth * (1 + 0.1 * index))
        for index, view in own.items()
    }
    other[0] = other[0]._replace(rotation=rotation)
    found = difference(other, own)
    assert (found.psnr, found.degrees) == pytest.approx((20, 2), abs=1e-3)
    assert 0.05 < found.depth < 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"views": [4, 0]}, "views must be from 1 to 128"),
        ({"sizes": 10}, "sizes must be from 64"),
        ({"repeats": 0}, "repeats must be from 1"),
        ({"quality": ["fast", "slow"]}, "quality='slow'"),
        ({"calls": ["train"]}, "calls='train'"),
        ({"fp32": "gone"}, "missing or damaged manifest"),
        ({"reference": "gone.jpg"}, "does not exist"),
        ({"cameras": []}, "Cameras need their photos"),
        ({"photos": [b""], "posed": True}, "Give cameras"),
        ({"photos": [b""], "views": 2}, "There are 1 photos"),
        ({"photos": [b"", b""], "cameras": 3}, "cameras must be"),
        ({"photos": [b"", b""]}, "0 of the 2 given"),
        ({"backend": "tensorrt"}, "only on a GPU"),
    ],
)
def test_refusals(options, cause, reconstructor):
    model = {} if "backend" in options else {"model": reconstructor.model}
    with pytest.raises(WildSplatError, match=cause):
        profile(**model, **options)
