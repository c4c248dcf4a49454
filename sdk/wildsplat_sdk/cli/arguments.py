"""Every command's options. Each command is the `run` of the module that has its name."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from wildsplat_sdk.arguments import as_path
from wildsplat_sdk.cli.parsing import PLUGGED, Parser

_QUALITIES = ("fast", "balanced", "best")


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if low <= (value := kind(text)) <= high and value != math.inf:
                return value
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        span = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        raise ArgumentTypeError(f"{text!r} is not {what} {span}")

    return parse


def parser() -> ArgumentParser:
    top = Parser(
        prog="wildsplat",
        description="3D Gaussian scenes from a few photos, in the look of a reference photo.",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("reconstruct", "Build a scene from photos or a video.", _reconstruct),
        ("restyle", "Give a saved scene the look of another photo.", _restyle),
        ("render", "Draw a still or a fly-through of a scene.", _render),
        ("geometry", "Write a scene's depth maps, point cloud or COLMAP model.", _geometry),
        ("view", "Look round a scene in a browser, and restyle it there.", _view),
        ("demo", "Reconstruct a generated place, and show it under three looks.", _demo),
        ("profile", "Time each call and stage, with memory and the error against FP32.", _profile),
        ("info", "Show what this machine can run, and why not the rest.", _info),
        *PLUGGED,
    ):
        commands.add_parser(name, help=summary, description=summary, add_options=add_options)
    return top


def _reconstruct(command: ArgumentParser) -> None:
    add = command.add_argument
    add("photos", nargs="+", metavar="PHOTOS", help="a folder, a video, or several image files")
    _scene_outputs(command)
    _look(command, required=False)
    add("--cameras", metavar="FILE", help="known cameras: a COLMAP model or transforms.json")
    add("--adapt", choices=("auto", "always", "never"), default="auto",
        help="when to fit a one-pass model to --cameras (default: auto)")  # fmt: skip
    add("--adapt-seconds", type=_number(float, 0), metavar="S", help="its time (default: 60)")
    add("--adapt-photometric", action="store_true", help="also fit its depth to the photos")
    add("--adapt-weights", type=as_path, metavar="CHECKPOINT",
        help="for that, the file that a model folder was exported from")  # fmt: skip
    add("--quality", choices=_QUALITIES, help="default: balanced")
    add("--max-gaussians", type=_number(int, 1000), metavar="N", help="the most Gaussians to keep")
    add_model_options(command)


def _restyle(command: ArgumentParser) -> None:
    command.add_argument("scene", type=as_path, metavar="SCENE", help="a .wildsplat file")
    _scene_outputs(command)
    _look(command, required=True)
    add_model_options(command)


def _render(command: ArgumentParser) -> None:
    add = command.add_argument
    add("scene", type=as_path, metavar="SCENE", help="a .wildsplat, .ply, .spz or .splat file")
    add("-o", "--output", type=as_path, required=True, metavar="FILE",
        help="a still (.png, .jpg, .webp) or a fly-through (.mp4, .mov, .mkv)")  # fmt: skip
    add("--view", metavar="NAME", help="the still's photo, by name or by number from 0")
    add("--cameras", metavar="FILE", help="a COLMAP model or transforms.json to take views from")
    add("--size", type=_number(int, 16, 8192), metavar="PIXELS",
        help="the long side (default: a still has its photo's, and a video 960)")  # fmt: skip
    _seconds(command)


def _geometry(command: ArgumentParser) -> None:
    add = command.add_argument
    add("scene", type=as_path, metavar="SCENE", help="a .wildsplat file")
    add("--points", type=as_path, metavar="FILE", help="a .ply of coloured points, without the sky")
    add("--depth", type=as_path, metavar="DIR", help="a .npz of each photo's depth and confidence")
    add("--depth-mode", choices=("median", "mean", "solid"),
        help="solid is smooth on slanted surfaces, and slower (default: median)")  # fmt: skip
    add("--colmap", type=as_path, metavar="DIR", help="a binary COLMAP model")
    add("--min-confidence", type=_number(float, 0, 1), metavar="C",
        help="from 0, which keeps guessed surfaces, to 1 (default: 0.1)")  # fmt: skip


def _view(command: ArgumentParser) -> None:
    add = command.add_argument
    add("scene", type=as_path, metavar="SCENE", help="a .wildsplat, .ply, .spz or .splat file")
    add("--reference", action="append", default=[], metavar="IMG",
        help="a photo whose look is offered from the start; repeat it for several")  # fmt: skip
    add("--cameras", metavar="FILE", help="a COLMAP model or transforms.json to take views from")
    add("--port", type=_number(int, 0, 64000), default=8080, metavar="N",
        help="the first port to try, or 0 for any (default: 8080)")  # fmt: skip
    add_model_options(command)


def _demo(command: ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=as_path, default=Path("demo"), metavar="DIR", help="default: demo")
    add("--seed", type=_number(int, 0), default=0, help="which place to generate (default: 0)")
    add("--size", type=_number(int, 320, 2048), default=800, metavar="PIXELS",
        help="the long side of the photos and the video (default: 800)")  # fmt: skip
    _seconds(command)
    add_model_options(command)


def _profile(command: ArgumentParser) -> None:
    add = command.add_argument
    add("photos", nargs="*", metavar="PHOTOS",
        help="a folder, a video, or several image files (default: generated photos)")  # fmt: skip
    add("-o", "--output", type=as_path, metavar="DIR",
        help="where to write profile.json, profile.png and trace.json")  # fmt: skip
    add("--cameras", metavar="FILE", help="known cameras: a COLMAP model or transforms.json")
    add("--posed", action="store_true", help="give generated photos their true cameras")
    add("--reference", metavar="IMG", help="the photo for look and locate (default: one of them)")
    add("--views", type=_number(int, 1), nargs="+", metavar="N",
        help="photo counts to sweep (default: all, or 8 generated)")  # fmt: skip
    add("--size", type=_number(int, 1), nargs="+", dest="sizes", metavar="PIXELS",
        help="long sides to sweep (default: as they are, or 800 generated)")  # fmt: skip
    add("--quality", choices=_QUALITIES, nargs="+", help="qualities to sweep (default: balanced)")
    add("--repeats", type=_number(int, 1), metavar="N", help="calls after the first (default: 5)")
    add("--calls", nargs="*", metavar="CALL",
        help="what to time beside reconstruct: any of engines, look, restyle, locate, render and "
        "files (default: all)")  # fmt: skip
    add("--fp32", nargs="?", const=True, metavar="FOLDER",
        help="compare speed and scenes with the model in FP32, or with that export")  # fmt: skip
    add_model_options(command)


def _info(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def _scene_outputs(command: ArgumentParser) -> None:
    command.add_argument(
        "-o", "--output", type=as_path, action="append", required=True, metavar="FILE",
        help=".ply, .spz or .splat for viewers, or .wildsplat to restyle; repeat it for several",
    )  # fmt: skip


def _look(command: ArgumentParser, required: bool) -> None:
    add = command.add_argument
    add("--reference", action="append", default=[], required=required, metavar="IMG",
        help="a photo whose look the scene takes; repeat it to blend several")  # fmt: skip
    add("--weight", type=_number(float, 0), action="append", metavar="W",
        help="one for each reference, in order (default: equal)")  # fmt: skip
    add("--strength", type=_number(float, 0, 1), metavar="S",
        help="how much of the look to apply, from 0 to 1 (default: 1)")  # fmt: skip


def _seconds(command: ArgumentParser) -> None:
    command.add_argument(
        "--seconds",
        type=_number(float, 0.1, 600),
        default=6,
        help="the video's length (default: 6)",
    )


def add_model_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--model", default="compact", metavar="M", help="a name or a folder (default: compact)")
    add(
        "--weights",
        type=as_path,
        metavar="CHECKPOINT",
        help="a named model's file, in place of the hub's",
    )
    add("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    add("--backend", default="onnxruntime", help="onnxruntime (the default), tensorrt or torch")
    add("--precision", help="fp32, fp16, bf16, fp8 or int8 (default: the model's own)")
    add("--threads", type=_number(int, 0), default=0, metavar="N", help="default: every core")
