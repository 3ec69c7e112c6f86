"""Gaussian quantiles and means that the oracles share."""

import math
from functools import lru_cache

import torch
from scipy import optimize, special
from torch import Tensor


def normal_quantile(chance: float) -> float:
    """A number, not negative, that a standard Gaussian passes with at most this chance."""
    return max(0.0, -float(special.ndtri(chance)))


@lru_cache(maxsize=1024)
def chi_quantile(dimensions: int, chance: float) -> float:
    """The length that a standard Gaussian vector passes with this chance."""
    return math.sqrt(special.chdtri(dimensions, chance))


def spectral_radius(shape: tuple[int, int], chance: float) -> float:
    """A standard Gaussian matrix has a larger spectral norm with probability `chance` at most."""
    return math.sqrt(shape[0]) + math.sqrt(shape[1]) + math.sqrt(-2 * math.log(chance))


def smoothing_gain(x: Tensor) -> Tensor:
    """g(x) = E relu(x + Z) - relu(x) = phi(x) - |x| Phi(-|x|), for a standard Gaussian Z."""
    x = x.abs().clamp(max=12)  # g falls, so this errs upward, by under 1e-33; and it is faster
    return torch.exp(-x * x / 2) / math.sqrt(2 * math.pi) - x * torch.erfc(x / math.sqrt(2)) / 2


def mean_relu(x: Tensor) -> Tensor:
    """E relu(x + Z)."""
    return x.relu() + smoothing_gain(x)


@lru_cache(maxsize=64)
def hinge_quantile(mean: float) -> float:
    """A number t, not negative, with E relu(Z - t) <= mean."""

    def excess(t: float) -> float:
        return float(smoothing_gain(torch.tensor(t, dtype=torch.float64))) - mean

    return 0.0 if excess(0) < 0 else optimize.brentq(excess, 0, 12, xtol=1e-12) + 1e-9
