"""Replaying a module's kernels without Python between them."""

from collections.abc import Callable

import torch
from torch import Tensor

Tensors = dict[str, Tensor]


class Replayer:
    """Captures `function` once it is called twice running with the same shapes.

    Only the latest graph is kept, since each holds all its working memory. One call at a time.
    """

    def __init__(self, function: Callable[[Tensors], Tensors]) -> None:
        self._function = function
        self._shapes: dict[str, torch.Size] = {}
        self._captured: tuple[torch.cuda.CUDAGraph, Tensors, Tensors] | None = None

    def __call__(self, inputs: Tensors) -> Tensors:
        shapes = {name: tensor.shape for name, tensor in inputs.items()}
        if shapes != self._shapes:
            # This call is also the warm-up that a capture needs.
            self._shapes, self._captured = {}, None
            outputs = self._function(inputs)
            self._shapes = shapes
            return outputs
        self._captured = self._captured or self._capture(inputs)
        graph, slots, results = self._captured
        for name, tensor in inputs.items():
            slots[name].copy_(tensor)
        graph.replay()
        return {name: tensor.clone() for name, tensor in results.items()}

    def _capture(self, inputs: Tensors) -> tuple[torch.cuda.CUDAGraph, Tensors, Tensors]:
        graph, slots = torch.cuda.CUDAGraph(), {name: x.clone() for name, x in inputs.items()}
        # Other threads go on running their own engines meanwhile.
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            results = self._function(slots)
        return graph, slots, results
