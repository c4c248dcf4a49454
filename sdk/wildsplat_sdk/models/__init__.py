"""Opening models by name or folder."""

from wildsplat_sdk._core import Engine, Model, OnePass
from wildsplat_sdk.models.opening import open_model

__all__ = ["Engine", "Model", "OnePass", "open_model"]
