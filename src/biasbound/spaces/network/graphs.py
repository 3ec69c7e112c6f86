"""A training step as a CUDA graph, so that Python launches it in one call."""

from collections import Counter
from collections.abc import Callable

import torch

_EAGER_STEPS = 2  # libraries and optimisers set themselves up in these, which cannot be recorded


def graphed(
    step: Callable[[torch.Tensor], None], device: torch.device
) -> Callable[[torch.Tensor], None]:
    """`step(batch)`, replayed on CUDA from one graph for each shape of `batch`."""
    return _Graphs(step, device) if device.type == "cuda" else step


class _Graphs:
    def __init__(self, step: Callable[[torch.Tensor], None], device: torch.device) -> None:
        self.step, self.stream = step, torch.cuda.Stream(device)
        self.calls: Counter[torch.Size] = Counter()
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, torch.Tensor]] = {}

    def __call__(self, batch: torch.Tensor) -> None:
        if batch.shape not in self.graphs:
            self.calls[batch.shape] += 1
            if self.calls[batch.shape] <= _EAGER_STEPS:
                return self._run_eagerly(batch)
            self._record(batch)
        graph, argument = self.graphs[batch.shape]
        argument.copy_(batch)
        return graph.replay()

    def _run_eagerly(self, batch: torch.Tensor) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.step(batch)
        torch.cuda.current_stream().wait_stream(self.stream)

    def _record(self, batch: torch.Tensor) -> None:
        graph, argument = torch.cuda.CUDAGraph(), batch.clone(memory_format=torch.contiguous_format)
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            self.step(argument)
        self.graphs[batch.shape] = graph, argument
