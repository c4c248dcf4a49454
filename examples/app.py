"""What an app does: a scene from a folder of photos, then a preview and a file for each look.

python examples/app.py demo/photos out demo/references/*.jpg
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

from PIL import Image

from wildsplat_sdk import Reconstructor, WildSplatError


def show_progress(step: str, done: float) -> None:
    """An app would move a bar here, and raise to cancel."""
    print(f"\r{step:<24} {done:4.0%}", end="", file=sys.stderr)


def make_looks(photos: Path, output: Path, references: list[Path], quality: str) -> None:
    rec = Reconstructor(progress=show_progress)
    looks = {path.stem: rec.look(path) for path in references}  # first, so a bad one fails early
    scene = rec.reconstruct(photos, quality=quality, progress=show_progress)
    print(file=sys.stderr)
    for view in scene.views:
        if not view.used:
            print(f"Left out {view.name}: {view.reason}")
    scene.save(output / "scene.wildsplat")  # to restyle later, without the photos

    camera = next(camera for camera in scene.cameras if camera)
    preview = camera.resized(480, round(480 * camera.height / camera.width))
    for name, look in looks.items():
        styled = rec.restyle(scene, look)
        styled.save(output / f"{name}.spz")
        pixels = (255 * styled.render(preview).rgb).round().astype("uint8")
        Image.fromarray(pixels).save(output / f"{name}.png")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("references", type=Path, nargs="+")
    parser.add_argument("--quality", default="balanced")
    try:
        make_looks(**vars(parser.parse_args()))
    except WildSplatError as error:  # its message names the cause and the remedy
        sys.exit(str(error))
