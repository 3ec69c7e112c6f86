"""The tail at one target as brute force and the estimator measured it."""

import math
from dataclasses import asdict

import numpy as np

from biasbound.laws.estimate import count_at, share_bits, share_interval
from biasbound.spaces.rare.tail import RareTail
from biasbound.support.records import Record


def measure(target: float, tail: RareTail, sorted_losses: np.ndarray) -> Record:
    """Both figures, their difference, and as `reference` the one with the smaller error."""
    estimate, total = tail.estimate(target), len(sorted_losses)
    count = count_at(sorted_losses, target)
    low, high = share_interval(count, total)
    brute_force: Record = {
        "count": count,
        "bits": share_bits(count, total) if count else None,
        "standard_error": math.sqrt(1 / count - 1 / total) / math.log(2) if count else None,
        "low": low,
        "high": high,
    }
    trusted = [brute_force] * bool(count) + [asdict(estimate)] * (not estimate.collapsed)
    best = min(trusted, key=lambda figure: figure["standard_error"], default=None)
    p = estimate.probability
    # The count's variance is taken at the estimator's probability, since a count can be zero.
    variance = tail.probabilities(target).var(ddof=1) / len(tail.losses) + p * (1 - p) / total
    needed = estimate.brute_force_trainings
    return {
        "target": target,
        "estimator": asdict(estimate),
        "saving": needed / estimate.trainings if needed else None,
        "brute_force": brute_force,
        "difference": (count / total - p) / math.sqrt(variance) if variance else None,
        "reference": best and {key: best[key] for key in ("bits", "standard_error")},
    }
