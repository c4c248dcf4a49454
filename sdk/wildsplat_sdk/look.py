from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wildsplat_sdk.archive import Arrays, group_of, open_archive, save_archive
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.files import PathLike
from wildsplat_sdk.matrices import numbers


class LookPart(NamedTuple):
    """The patches of one reference photo, and its share in a look."""

    tokens: np.ndarray
    colours: np.ndarray
    weight: float
    # If a model with its own appearance branch made it: its name, and its `reference` tokens.
    model: str = ""
    reference: np.ndarray = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Look:
    """The light of a reference photo, from `Reconstructor.look`. It suits any place."""

    parts: tuple[LookPart, ...] = field(repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.parts, tuple) and all(isinstance(p, LookPart) for p in self.parts)):
            raise WildSplatError("Make a Look with Reconstructor.look, Look.blend or Look.load.")
        if not (
            all(p.tokens.ndim == 2 and p.colours.shape == (len(p.tokens), 14) for p in self.parts)
            and all(p.weight > 0 and len(p.tokens) > 1 for p in self.parts)
            and abs(sum(p.weight for p in self.parts) - 1) < 1e-4
        ):
            raise WildSplatError("The look is damaged. Make it again from its photo.")

    @staticmethod
    def blend(looks: Iterable["Look"], weights: Sequence[float] | None = None) -> "Look":
        """A look between `looks`. The weights are relative, and equal by default."""
        looks = list(looks) if isinstance(looks, Iterable) else []
        if not looks or not all(isinstance(look, Look) for look in looks):
            raise WildSplatError("blend takes a list of looks. Make each with Reconstructor.look.")
        shares = (
            np.ones(len(looks)) if weights is None else numbers("weights", weights, (len(looks),))
        )
        if not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise WildSplatError(
                f"Give {len(looks)} weights, none negative and not all zero, not {weights}."
            )
        return Look(
            tuple(
                part._replace(weight=part.weight * float(share))
                for look, share in zip(looks, shares / shares.sum(), strict=True)
                for part in look.parts
                if share > 0
            )
        )

    def save(self, path: PathLike) -> None:
        arrays: Arrays = {}
        for index, part in enumerate(self.parts):
            arrays |= {f"{index}/tokens": part.tokens, f"{index}/colours": part.colours}
            if part.model:
                arrays[f"{index}/reference_tokens"] = part.reference
        weights, models = [p.weight for p in self.parts], [p.model for p in self.parts]
        save_archive(path, "look", {"weights": weights, "models": models}, arrays)

    @staticmethod
    def load(path: PathLike) -> "Look":
        with open_archive(path, "look") as (header, arrays):
            parts = []
            for index, weight in enumerate(header["weights"]):
                own = group_of(str(index), arrays)
                branch = (
                    (str(header["models"][index]), own["reference_tokens"])
                    if "reference_tokens" in own
                    else ()
                )
                parts.append(LookPart(own["tokens"], own["colours"], float(weight), *branch))
            return Look(tuple(parts))
