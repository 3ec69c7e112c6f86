"""Stationary kernels with k(x, x) = 1, as functions of r^2 = |x - x'|^2 / bandwidth^2.

Each may overwrite its argument. To add a kernel, write a function that falls with r and list it
in `KERNELS`. Only tensor methods are used, so that reading the names does not load torch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# exp(-230) is 1e-100. Smaller values change no result, and exp is slow where it underflows.
_LARGEST_EXPONENT = 230.0


def gaussian(squared: Tensor) -> Tensor:
    """exp(-r^2 / 2)"""
    return squared.mul_(-0.5).clamp_(min=-_LARGEST_EXPONENT).exp_()


def laplace(squared: Tensor) -> Tensor:
    """exp(-r), with the Euclidean distance: the Matern kernel of order 1/2."""
    return squared.sqrt_().clamp_(max=_LARGEST_EXPONENT).neg_().exp_()


def matern32(squared: Tensor) -> Tensor:
    """(1 + s) exp(-s), with s = sqrt(3) r"""
    s = squared.mul_(3).sqrt_().clamp_(max=_LARGEST_EXPONENT)
    return s.neg().exp_().mul_(s.add_(1))


def matern52(squared: Tensor) -> Tensor:
    """(1 + s + s^2 / 3) exp(-s), with s = sqrt(5) r"""
    s = squared.mul_(5).sqrt_().clamp_(max=_LARGEST_EXPONENT)
    return s.div(3).add_(1).mul_(s).add_(1).mul_(s.neg_().exp_())


KERNELS: dict[str, Callable[[Tensor], Tensor]] = {
    "gaussian": gaussian,
    "laplace": laplace,
    "matern32": matern32,
    "matern52": matern52,
}
