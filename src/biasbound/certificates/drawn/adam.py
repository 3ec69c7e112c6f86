"""torch's Adam on a cosine schedule, without its Optimizer class, which takes seconds to import."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

_WARM_UP_STEPS = 10


class CosineAdam:
    def __init__(self, tensors: Iterable[Tensor], rate: float, steps: int) -> None:
        self.tensors, self.rate, self.steps, self.done = list(tensors), rate, steps, 0
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    def forget(self, tensor: Tensor) -> None:
        self._state.pop(tensor, None)

    @torch.no_grad()
    def step(self) -> None:
        """Uses up the gradients."""
        rate = self.rate * (1 + math.cos(math.pi * self.done / self.steps)) / 2
        self.done += 1
        rate *= min(1, self.done / _WARM_UP_STEPS)
        if not (moved := [tensor for tensor in self.tensors if tensor.grad is not None]):
            return
        for tensor in moved:
            if tensor not in self._state:
                count = torch.zeros((), dtype=torch.float32, device=tensor.device)
                self._state[tensor] = torch.zeros_like(tensor), torch.zeros_like(tensor), count
        means, squares, counts = map(list, zip(*map(self._state.__getitem__, moved), strict=True))
        gradients = [tensor.grad for tensor in moved if tensor.grad is not None]
        adam(
            *(moved, gradients, means, squares, [], counts),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        for tensor in moved:
            tensor.grad = None
