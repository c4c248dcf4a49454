"""The looks that a scene has been given, and the scene between any two."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from wildsplat_sdk.photos import PhotoSource
from wildsplat_sdk.reconstructor import Reconstructor
from wildsplat_sdk.scene import Scene

AS_SAVED = "As saved"


def as_text(name: str) -> str:
    """A file's name need not be Unicode, and what goes to the page must be."""
    return name.encode(errors="replace").decode()


class Looks:
    def __init__(self, scene: Scene, open_model: Callable[[], Reconstructor]) -> None:
        """The model is opened only once a reference is added."""
        self.scene = scene
        self._model = cache(open_model)
        self._colours = {AS_SAVED: scene.gaussians.sh}

    @property
    def names(self) -> list[str]:
        return list(self._colours)

    def add(self, name: str, reference: PhotoSource) -> str:
        """Returns the look's name, which is numbered if it was taken."""
        sh = self._model().restyle(self.scene, reference).gaussians.sh
        name = as_text(name)
        while name in self._colours:
            name = f"{name} ({len(self._colours)})"
        self._colours[name] = sh
        return name

    def between(self, first: str, second: str, share: float) -> Scene:
        sh = (1 - share) * self._colours[first] + share * self._colours[second]
        return replace(self.scene, gaussians=replace(self.scene.gaussians, sh=sh))
