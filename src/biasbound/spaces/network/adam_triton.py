"""Adam with its casts in one GPU kernel. Training many networks is bound by this traffic."""

import math

import torch
import triton
import triton.language as tl

from biasbound.spaces.network.recipe import BETA1, BETA2, EPSILON

_BLOCK = 1024


def adam_step(
    weights: torch.Tensor,
    working: torch.Tensor,
    gradient: torch.Tensor,
    mean: torch.Tensor,
    square: torch.Tensor,
    steps: torch.Tensor,
    learning_rate: float,
) -> None:
    count = steps.double()
    step_size = (-learning_rate / torch.expm1(count * math.log(BETA1))).float()
    debias = torch.rsqrt(-torch.expm1(count * math.log(BETA2))).float()
    _adam[(triton.cdiv(len(weights), _BLOCK),)](
        *(weights, working, gradient, mean, square, step_size, debias, len(weights)),
        *(1 - BETA1, BETA2, 1 - BETA2, EPSILON),
        CAST=working.dtype != weights.dtype,
        BLOCK=_BLOCK,
    )


@triton.jit
def _adam(  # type: ignore[no-untyped-def]
    weights,
    working,
    gradient,
    mean,
    square,
    step_size,
    debias,
    size,
    mean_rate,
    beta2,
    square_rate,
    epsilon,
    CAST: tl.constexpr,
    BLOCK: tl.constexpr,
):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    g = tl.load(gradient + at, mask=inside).to(tl.float32)
    m = tl.load(mean + at, mask=inside)
    v = tl.load(square + at, mask=inside)
    w = tl.load(weights + at, mask=inside)
    m += mean_rate * (g - m)
    v = beta2 * v + square_rate * g * g
    w -= tl.load(step_size) * m / (tl.sqrt(v) * tl.load(debias) + epsilon)
    tl.store(mean + at, m, mask=inside)
    tl.store(square + at, v, mask=inside)
    tl.store(weights + at, w, mask=inside)
    if CAST:
        tl.store(working + at, w.to(working.dtype.element_ty), mask=inside)
