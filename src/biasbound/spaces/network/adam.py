"""Adam as one pass over one flat vector of float32 weights."""

import warnings
from collections.abc import Callable
from functools import cache

import torch

from biasbound.spaces.network.recipe import BETA1, BETA2, EPSILON


class FlatAdam:
    """`working` is the weights in the precision of the products, kept current by `step`."""

    def __init__(self, weights: torch.Tensor, dtype: torch.dtype, learning_rate: float) -> None:
        self.weights, self.learning_rate = weights, learning_rate
        self.working = weights.to(dtype)  # in float32, the same tensor
        self.gradient = torch.zeros_like(self.working)
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = weights.new_zeros(())  # on the device, so that a CUDA graph can count
        self.kernel = _triton_step(weights.device, dtype) if weights.is_cuda else None
        self.widened = None if self.kernel else self.gradient.float()

    def step(self) -> None:
        self.steps += 1
        if self.kernel:
            state = self.weights, self.working, self.gradient, self.mean, self.square, self.steps
            self.kernel(*state, self.learning_rate)
            return
        assert self.widened is not None
        self.widened.copy_(self.gradient)  # both copies are free in float32
        torch._fused_adam_(
            [self.weights],
            [self.widened],
            [self.mean],
            [self.square],
            [],
            [self.steps],
            lr=self.learning_rate,
            beta1=BETA1,
            beta2=BETA2,
            weight_decay=0.0,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )
        self.working.copy_(self.weights)


@cache
def _triton_step(device: torch.device, dtype: torch.dtype) -> Callable[..., None] | None:
    """The kernel that also does both casts, if Triton is there and can compile for this GPU."""
    weights, mean, square, steps = (torch.ones(64, device=device).float() for _ in range(4))
    try:
        from biasbound.spaces.network.adam_triton import adam_step

        adam_step(weights, weights.to(dtype), weights.to(dtype), mean, square, steps[0], 1e-3)
    except ImportError:
        return None
    except Exception as error:  # Triton has no one class for a missing compiler or an old GPU
        warnings.warn(f"Triton failed ({error}); using torch's slower fused Adam", stacklevel=2)
        return None
    return adam_step
