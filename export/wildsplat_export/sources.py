"""The models that can be exported by name. Importing this does not import torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.progress import Progress

if TYPE_CHECKING:
    from wildsplat_export.graph_spec import GraphSpec


@dataclass(frozen=True)
class Source:
    name: str
    licence: str
    own: Sequence[GraphSpec] = ()
    one_pass: Mapping[str, int] | None = None
    decoder: Sequence[GraphSpec] = ()

    def with_decoder(self, weights: Path) -> Source:
        """The same model, with the voxel decoder that a compact-voxels run trained."""
        from wildsplat_export.voxel_decoder.graphs import decoder_graphs
        from wildsplat_export.voxel_decoder.weights import load_decoder

        return replace(self, decoder=decoder_graphs(load_decoder(weights)))

    @property
    def borrowed(self) -> list[GraphSpec]:
        """The engines of `compact` that it needs beside its own."""
        from wildsplat_export.compact.graphs import GRAPHS

        return [spec for spec in GRAPHS if not (self.one_pass and spec.name == "guess")]


def _compact(name: str, weights: Path | None, progress: Progress) -> Source:
    """It carries its own weights, so a checkpoint can only be a voxel decoder's."""
    source = Source(name, "Apache-2.0")
    return source if weights is None else source.with_decoder(weights)


def _public(name: str, weights: Path | None, progress: Progress) -> Source:
    from wildsplat_export.one_pass.graph import geometry_graph, one_pass_values
    from wildsplat_export.one_pass.loading import download_weights
    from wildsplat_export.one_pass.published import published

    graph = geometry_graph(name, weights or download_weights(name, progress))
    return Source(name, published(name).licence, [graph], one_pass_values(name))


def _trained(name: str, weights: Path | None, progress: Progress) -> Source:
    from wildsplat_export.paper.graphs import paper_graphs

    graphs, one_pass, licence = paper_graphs(name, weights)
    return Source(name, licence, graphs, one_pass)


SOURCES: dict[str, Callable[[str, Path | None, Progress], Source]] = {
    "compact": _compact,
    **dict.fromkeys(("da3-small", "da3-base", "da3-large", "da3-giant"), _public),
    **dict.fromkeys(("vggt-1b", "anysplat"), _public),
    **dict.fromkeys(("wildsplat", "wildsplat-tiny"), _trained),
}


def find_source(name: str, weights: Path | None, progress: Progress) -> Source:
    if name not in SOURCES:
        raise WildSplatError(f"There is no model '{name}'. Give one of: {', '.join(SOURCES)}.")
    return SOURCES[name](name, weights, progress)
