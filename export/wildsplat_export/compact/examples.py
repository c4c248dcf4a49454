"""Inputs for tracing and checking each graph, as `GraphSpec.example` describes."""

import torch
from torch import Tensor
from torch.nn import functional

from wildsplat_export.compact.finish import CUES, FEEDBACK
from wildsplat_export.compact.guess import CELL_WIDTH, HYPOTHESES, TESTIMONY_WIDTH
from wildsplat_export.compact.moments import LAYERS
from wildsplat_export.compact.patches import TOKEN
from wildsplat_export.dinov2 import PATCH

Inputs = dict[str, Tensor]


def _size(variant: int, unit: int) -> tuple[int, int]:
    rows, columns = [(3, 4), (7, 5), (2, 9)][variant]
    return rows * unit, columns * unit


def _membership(count: int, size: tuple[int, int]) -> Tensor:
    return (3 * torch.randn(count, *size)).softmax(0)


def completion(variant: int) -> Inputs:
    size = _size(variant, 6)
    return {
        "inverse_depth": 1 + 0.2 * torch.rand(size),
        "weight": torch.rand(size).round(),
        "guess": (1 + 0.2 * torch.rand(size)) * torch.rand(size).round(),
        "ground": torch.rand(size).round(),
        "floor": 1.5 * torch.rand(size).round(),
        "tokens": 1 + torch.randn(*_size(variant, 1), TOKEN),
    } | _anchors(variant)


def _anchors(variant: int) -> Inputs:
    return {
        "anchors": torch.rand(5 + variant, 4) + torch.tensor([0, 0, 0.5, 0]),
        "anchor_tokens": 1 + torch.randn(5 + variant, TOKEN),
    }


def guess(variant: int) -> Inputs:
    count = 3 + variant
    return {
        "tokens": 1 + torch.randn(count, TOKEN),
        "cells": 0.1 + 0.9 * torch.rand(count, CELL_WIDTH),
        "hypotheses": torch.linspace(-2, 2, HYPOTHESES).exp(),
        "testimony": torch.rand(count, HYPOTHESES, TESTIMONY_WIDTH),
    } | _anchors(variant)


def fill(variant: int) -> Inputs:
    size = _size(variant, 7)
    return {"values": torch.rand(2 + variant, *size), "weight": torch.rand(size).round()}


def harmonise(variant: int) -> Inputs:
    return {name: torch.rand(3, *_size(variant, 4)) for name in ("own", "target", "weight")}


def lift(variant: int) -> Inputs:
    return {"pixels": 0.5 + torch.rand(5, 20 + variant), "unproject": torch.randn(3, 4)}


def splat(variant: int) -> Inputs:
    return {"surfels": torch.randn(9, 20 + variant)}


def merge(variant: int) -> Inputs:
    count, voxels = 20 + variant, 6 + variant
    return splat(variant) | {
        "colours": torch.rand(3, count),
        "voxels": torch.arange(count) % voxels,
        "leaders": torch.arange(voxels),
    }


def finish(variant: int) -> Inputs:
    count = 20 + variant
    return {
        "cues": torch.randint(110, 170, (count, CUES), dtype=torch.uint8),
        "feedback": torch.rand(count, FEEDBACK)
        * torch.tensor([2, 1, 0.1, 0.1, 0.01, 0.01, 0.01, 3]),
        "scales": torch.rand(count, 3),
        "opacities": 0.3 + 0.6 * torch.rand(count),
        "sh": 0.5 * torch.randn(count, 3),
    }


def describe(variant: int) -> Inputs:
    size = _size(variant, PATCH)
    return {"image": torch.rand(3, *size), "layers": _membership(LAYERS, size)}


def _patch_colours(count: int) -> Tensor:
    layer, mean = functional.one_hot(torch.arange(count) % LAYERS), torch.rand(count, 3)
    return torch.cat(
        [0.1 + torch.rand(count, 1), layer, mean, mean * mean + 0.01, torch.rand(count, 4)], 1
    )


def match(variant: int) -> Inputs:
    scene, look = 7 + variant, 4 + variant
    return {
        "tokens": torch.randn(scene, TOKEN),
        "colours": _patch_colours(scene),
        "look_tokens": torch.randn(look, TOKEN),
        "look_colours": _patch_colours(look),
    }


def appearance(variant: int) -> Inputs:
    return match(variant) | {"matched": _patch_colours(4 + variant)[:, 4:13].contiguous()}
