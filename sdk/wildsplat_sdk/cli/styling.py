"""What the commands that run a model share."""

from argparse import Namespace
from typing import Any

from wildsplat_sdk.cli.console import note
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.look import Look
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.reconstructor import Reconstructor
from wildsplat_sdk.scene import Scene


def model_options(options: Namespace) -> dict[str, Any]:
    keys = ("device", "backend", "precision", "weights", "threads")
    return {key: getattr(options, key) for key in keys}


def photos_of(options: Namespace) -> str | list[str]:
    """One argument may be a folder or a video."""
    return options.photos[0] if len(options.photos) == 1 else options.photos


def open_model(options: Namespace, progress: Progress) -> Reconstructor:
    reconstructor = Reconstructor(options.model, progress=progress, **model_options(options))
    if (model := reconstructor.model).name != "compact":
        note(f"The licence of {model.name} is {model.licence}")
    return reconstructor


def check_look(options: Namespace) -> None:
    if options.strength is not None and not options.reference:
        raise WildSplatError("--strength needs a --reference.")
    if options.weight and len(options.weight) != len(options.reference):
        raise WildSplatError(
            f"Give one --weight for each --reference, not {len(options.weight)} "
            f"for {len(options.reference)}."
        )


def read_look(reconstructor: Reconstructor, options: Namespace) -> Look:
    looks = [reconstructor.look(reference) for reference in options.reference]
    return Look.blend(looks, weights=options.weight)


def apply_look(reconstructor: Reconstructor, scene: Scene, look: Look, options: Namespace) -> Scene:
    strength = 1 if options.strength is None else options.strength
    return reconstructor.restyle(scene, look, strength=strength)


def report(scene: Scene) -> None:
    for view in scene.views:
        if not view.used:
            note(f"Left out {view.name}: {view.reason}")
    residuals = scene.pose_report.residuals if scene.pose_report else []
    if turns := [
        r.turn for r, view in zip(residuals, scene.views, strict=False) if r and view.used
    ]:
        note(f"The cameras used are within {max(turns):.1f} degrees of what the photos show")
    fallback = scene.pose_report.fallback if scene.pose_report else None
    if fallback and fallback.outcome != "not needed":
        note(fallback.message)
    used = sum(view.used for view in scene.views)
    note(f"{len(scene):,} Gaussians from {used} of {len(scene.views)} photos")
