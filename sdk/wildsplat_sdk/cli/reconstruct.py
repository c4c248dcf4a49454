from argparse import Namespace

from wildsplat_sdk.adaptation import Adaptation
from wildsplat_sdk.cli.outputs import check_output, save_scene
from wildsplat_sdk.cli.styling import (
    apply_look,
    check_look,
    open_model,
    photos_of,
    read_look,
    report,
)
from wildsplat_sdk.progress import Progress
from wildsplat_sdk.scene import SUFFIXES


def run(options: Namespace, progress: Progress) -> None:
    check_look(options)
    for path in options.output:
        check_output(path, SUFFIXES)
    reconstructor = open_model(options, progress)
    look = read_look(reconstructor, options) if options.reference else None
    chosen = {key: getattr(options, key) for key in ("cameras", "quality", "max_gaussians")}
    scene = reconstructor.reconstruct(
        photos_of(options),
        adapt=_adaptation(options),
        progress=progress,
        **{key: value for key, value in chosen.items() if value is not None},
    )
    report(scene)
    if look is not None:
        scene = apply_look(reconstructor, scene, look, options)
    for path in options.output:
        save_scene(scene, path)


def _adaptation(options: Namespace) -> Adaptation:
    chosen = {
        key: getattr(options, f"adapt_{key}") for key in ("seconds", "photometric", "weights")
    }
    return Adaptation(
        options.adapt, **{k: value for k, value in chosen.items() if value is not None}
    )
