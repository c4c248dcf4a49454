"""When the fallback runs, and what the report says of it. A function stands in for the fit."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from wildsplat_sdk import Adaptation, Scene, WildSplatError, plugins
from wildsplat_sdk.adaptation import Refitted
from wildsplat_sdk.camera_files import save_cameras
from wildsplat_sdk.cli import main, reconstruct
from wildsplat_sdk.ladder import Ladder, Refitters
from wildsplat_sdk.pose_report import PoseReport, PoseResidual
from wildsplat_sdk.progress import silent

MODEL = SimpleNamespace(name="da3-small", gpu=None, one_pass=True)
FITTED = Refitted({"depth": np.ones(1)}, 3.0, 0.25, 7, "converged")


@pytest.fixture
def plugin(monkeypatch):
    seen = SimpleNamespace(loads=[], fits=[], answer=lambda inputs: FITTED)

    def refitter(inputs, trusted, options, progress):
        seen.fits.append((trusted, options))
        return seen.answer(inputs)

    def load(name, weights, gpu, progress):
        seen.loads.append((name, weights and weights.name))
        return refitter

    monkeypatch.setattr(plugins, "load", lambda *_: load)
    return seen


def climb(turns, adapt="auto", refitters=None):
    ladder = Ladder(refitters or Refitters(MODEL, "da3-small", None), adapt, True, silent)
    outputs = ladder.refit({}, [PoseResidual(turn, 0, 0, 1) for turn in turns])
    report = ladder.report(PoseReport([], [None] * len(turns), []), range(len(turns)))
    assert (outputs is not None) == (report.fallback.outcome == "ran")
    return report.fallback


@pytest.mark.parametrize(
    ("turns", "adapt", "outcome", "trusted"),
    [
        ([0.5, 0.9, 10], "auto", "not needed", None),
        ([0.5, 0.9, 10], "never", "not needed", None),
        ([0.5, 0.9, 10], "always", "ran", [0, 1]),
        ([10, 2, 1], "auto", "ran", [1, 2]),
        ([10, 5, 1], "auto", "ran", [0, 1, 2]),
        ([10, 5, 1], "never", "forbidden", None),
        ([10, 5, 1], Adaptation(threshold=6), "not needed", None),
    ],
)
def test_it_runs_above_the_threshold_on_the_cameras_that_agree(
    plugin, turns, adapt, outcome, trusted
):
    fallback = climb(turns, adapt)
    assert (fallback.outcome, fallback.disagreement) == (outcome, sorted(turns)[1])
    assert [fit[0] for fit in plugin.fits] == ([trusted] if trusted else [])
    assert bool(plugin.loads) == bool(trusted)


def test_the_network_is_loaded_once_and_a_folder_needs_its_checkpoint(plugin, tmp_path):
    named, folder = (
        Refitters(MODEL, "da3-small", "own.safetensors"),
        Refitters(MODEL, tmp_path, None),
    )
    assert climb([3, 3], refitters=named) == climb([3, 3], refitters=named)
    missing = climb([3, 3], refitters=folder)
    assert missing.outcome == "unavailable" and "Adaptation(weights=...)" in missing.message
    assert climb([3, 3], Adaptation(weights="source.safetensors"), folder)[3:] == (7, 3, 0.25)
    assert plugin.loads == [("da3-small", "own.safetensors"), ("da3-small", "source.safetensors")]
    plugin.answer = lambda inputs: None
    assert climb([3, 3], refitters=named).outcome == "refused"


def test_without_pytorch_the_report_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "wildsplat_export.adaptation.refitting", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    fallback = climb([3, 3])
    assert fallback.outcome == "unavailable"
    assert "fallback was needed" in fallback.message and "wildsplat_sdk[export]" in fallback.message
    with pytest.raises(WildSplatError, match="needs torch"):
        climb([0, 0], "always")


@pytest.mark.parametrize(
    "options",
    [{"when": True}, {"steps": 21}, {"seconds": np.nan}, {"threshold": "1"}, {"photometric": 0.5}],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(WildSplatError, match=next(iter(options)).replace("when", "adapt")):
        Adaptation(**options)


def test_compact_cannot_be_forced(reconstructor):
    with pytest.raises(WildSplatError, match="Only a one-pass model"):
        reconstructor.reconstruct([], cameras=[], adapt="always")


def test_the_command_forces_it_and_the_file_keeps_the_report(
    plugin, stand_in, line, tmp_path, monkeypatch, capsys
):
    network = stand_in(line, area=160 * 120)
    plugin.answer = lambda inputs: FITTED._replace(
        outputs=network.model.engine("geometry").run(inputs)
    )
    monkeypatch.setattr(reconstruct, "open_model", lambda *_: network)
    (photos := tmp_path / "photos").mkdir()
    (photos / "0.png").write_text("no photo")
    cameras = {f"{index}.png": line[index].camera for index in (1, 4)}
    for index in (1, 4):
        Image.fromarray(line[index].rgb).save(photos / f"{index}.png")
    save_cameras(tmp_path / "known.json", cameras)
    options = (
        "--quality fast --adapt always --adapt-seconds 5 --adapt-photometric --adapt-weights w"
    )
    files = [photos, "--cameras", tmp_path / "known.json", "-o", tmp_path / "scene.wildsplat"]
    assert main(["reconstruct", *map(str, files), *options.split()]) == 0
    ((_, asked),) = plugin.fits
    assert (asked.when, asked.seconds, asked.photometric) == ("always", 5, True)
    report = Scene.load(tmp_path / "scene.wildsplat").pose_report
    assert report.steps == ["aligned", "refitted", "aligned"]
    assert [residual is None for residual in report.residuals] == [True, False, False]
    assert "from 3.00 to 0.25 degrees" in report.fallback.message
    assert report.fallback.message in capsys.readouterr().err
