import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from wildsplat_sdk import Scene

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def script(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr()

    return script


def test_the_app_writes_each_look(run, tmp_path, place, shots, line):
    (photos := tmp_path / "photos").mkdir()
    for index, shot in enumerate(shots[:3]):
        Image.fromarray(shot.rgb).save(photos / f"{index}.png")
    (photos / "torn.jpg").write_text("no photo")
    looks = {name: place.photograph(line[0].camera, name).rgb for name in ("noon", "night")}
    for name, pixels in looks.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    out = tmp_path / "out"
    said = run("app.py", photos, out, *tmp_path.glob("*.png"), "--quality", "fast")
    assert "Left out torn.jpg" in said.out
    for name, pixels in looks.items():
        assert np.mean(Image.open(out / f"{name}.png")) == pytest.approx(pixels.mean(), abs=20)
    assert len(Scene.load(out / "night.spz")) == len(Scene.load(out / "scene.wildsplat"))


def session(heading, shift):
    """From the place's world to an ARKit session's, where y is up."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xy", (180, heading), degrees=True).as_matrix()
    pose[:3, 3] = shift
    return pose


def write_capture(folder, frames, to_session):
    folder.mkdir()
    listed = []
    for index, (pixels, camera) in enumerate(frames):
        Image.fromarray(pixels).save(folder / f"{index}.png")
        right, down, forward, centre = (to_session @ camera.camera_to_world).T
        (fx, _, cx), (_, fy, cy), _ = camera.intrinsics.tolist()
        listed.append(
            {"image": f"{index}.png", "width": camera.width, "height": camera.height}
            | {"transform": np.array([right, -down, -forward, centre]).tolist()}
            | {"intrinsics": [[fx, 0, 0], [0, fy, 0], [cx - 0.5, cy - 0.5, 1]]}
        )
    (folder / "frames.json").write_text(json.dumps(listed))
    return folder


def test_a_later_ar_session_finds_the_map(run, tmp_path, place, line, moved):
    first, second = session(20, (1, 0, 2)), session(-110, (-7, 0.3, 4))
    later = place.photograph(moved(line[1].camera, (0.3, -0.2, 1), (0, 2, 0)), "overcast")
    pocket = np.zeros_like(later.rgb)
    monday = write_capture(tmp_path / "a", [(s.rgb, s.camera) for s in line[::2]], first)
    tuesday = write_capture(
        tmp_path / "b", [(p, later.camera) for p in (pocket, later.rgb)], second
    )
    run("ar_relocalise.py", "map", monday, tmp_path / "map.wildsplat")
    said = run("ar_relocalise.py", "relocalise", tuesday, tmp_path / "map.wildsplat")
    assert "0.png: Cannot locate" in said.err

    error = np.linalg.inv(second) @ json.loads(said.out) @ first
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < 0.5
    anchor = np.append(place.bounds.mean(0), 1)
    distance = np.linalg.norm(anchor[:3] - later.camera.position)
    assert np.linalg.norm(error @ anchor - anchor) < 0.005 * distance
