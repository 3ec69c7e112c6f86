"""Bits at one target, with what a reader needs to judge them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """Fitted bits with a 95% interval, which holds only if the losses follow the fitted family.

    `count` of the `sample_size` losses are at or under the target, and `count_bits` is
    -log2(count / sample_size), infinite if there are none. `extrapolated` says that the target
    lies outside the range of the losses.
    """

    target: float
    bits: float
    low: float
    high: float
    extrapolated: bool
    count: int
    count_bits: float
    sample_size: int
    warnings: tuple[str, ...]


def share_bits(count: float, total: int) -> float:
    """-log2(count / total)."""
    return math.log2(total / count) if count else math.inf


def share_interval(count: int, total: int, level: float = LEVEL) -> tuple[float, float]:
    """The Clopper-Pearson interval of a share, in bits, low end first."""
    most = betaincinv(count + 1, total - count, (1 + level) / 2) if count < total else 1.0
    least = betaincinv(count, total - count + 1, (1 - level) / 2) if count else 0.0
    return share_bits(float(most), 1), share_bits(float(least), 1)


def count_at(sorted_losses: np.ndarray, target: float) -> int:
    return int(np.searchsorted(sorted_losses, target, side="right"))
