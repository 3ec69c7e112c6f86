"""A training loop in which the host never waits for the device."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UP_STEPS = 3


class Schedule:
    """Counts steps on the device, so that a recorded step reads a new batch at each replay."""

    def __init__(self, steps: int, seed: int, device: torch.device) -> None:
        self.steps, self.device = steps, device
        self.generator = torch.Generator().manual_seed(seed)
        self.done = torch.zeros(1, dtype=torch.int64, device=device)

    def batches(self, points: int, size: int) -> Callable[[], Tensor]:
        """A function that gives the current step's `size` random indices below `points`."""
        rows = torch.randint(points, (self.steps, size), generator=self.generator).to(self.device)
        return lambda: rows.index_select(0, self.done)[0]

    @property
    def share_done(self) -> Tensor:
        return self.done / self.steps

    def run(self, step: Callable[[], None]) -> None:
        """On a GPU these small steps cost little but their launches, which a CUDA graph saves."""

        def advance(count: int) -> None:
            for _ in range(count):
                step()
                self.done += 1

        if self.device.type != "cuda" or self.steps <= _WARM_UP_STEPS:
            advance(self.steps)
            return
        with torch.cuda.device(self.device):
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                advance(_WARM_UP_STEPS)
            with torch.cuda.graph(graph, stream=stream):
                advance(1)  # recorded, not run
            for _ in range(self.steps - _WARM_UP_STEPS):
                graph.replay()
            torch.cuda.synchronize()


class Adam:
    """Kingma and Ba's update. torch.optim's imports the compiler, which takes seconds a job."""

    def __init__(self, weights: Sequence[Tensor], schedule: Schedule) -> None:
        self.weights, self.schedule = weights, schedule
        self.moments = [(torch.zeros_like(w), torch.zeros_like(w)) for w in weights]

    def update(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        count = self.schedule.done + 1
        root = (1 - 0.999**count).sqrt()
        rate, floor = rate * root / (1 - 0.9**count), 1e-8 * root
        for weight, gradient, moments in zip(self.weights, gradients, self.moments, strict=True):
            mean, square = moments
            mean.lerp_(gradient, 0.1)
            square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
            weight.data.addcdiv_(mean * rate, square.sqrt().add_(floor), value=-1)
