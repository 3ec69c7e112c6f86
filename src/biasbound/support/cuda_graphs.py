"""A step of training as a CUDA graph, so that Python launches all its kernels in one call."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

Step = Callable[..., None]
_Shapes = tuple[torch.Size, ...]


def graphed(step: Step, device: torch.device) -> Step:
    """`step(*tensors)`, through `StepGraphs`."""
    return partial(StepGraphs(device).run, step)


class StepGraphs:
    """Replays one step from a graph for each shape of its arguments. A CPU just calls the step.

    The first `eager_calls` run as usual, since libraries and optimisers set themselves up in them,
    which cannot be recorded.
    """

    def __init__(self, device: torch.device, eager_calls: int = 2) -> None:
        self.device, self.eager_calls = device, eager_calls
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.calls: Counter[_Shapes] = Counter()
        self.graphs: dict[_Shapes, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def run(self, step: Step, *tensors: Tensor) -> None:
        """`step` must be the same at each call. Not holding it lets its owner hold this object."""
        if self.stream is None:
            return step(*tensors)
        shapes = tuple(tensor.shape for tensor in tensors)
        self.calls[shapes] += 1
        with torch.cuda.device(self.device):
            if self.calls[shapes] <= self.eager_calls:
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    step(*tensors)
                return torch.cuda.current_stream().wait_stream(self.stream)
            if shapes not in self.graphs:
                self.graphs[shapes] = self._record(step, tensors)
            graph, arguments = self.graphs[shapes]
            for argument, tensor in zip(arguments, tensors, strict=True):
                argument.copy_(tensor)
            return graph.replay()

    def _record(
        self, step: Step, tensors: tuple[Tensor, ...]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        graph = torch.cuda.CUDAGraph()
        arguments = [tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors]
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            step(*arguments)  # recorded, not run
        return graph, arguments
