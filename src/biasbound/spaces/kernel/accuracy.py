"""The solver's estimated error in bits, at any target. No torch, so stored laws can use it."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from biasbound.laws.kernel_law import KernelLaw
from biasbound.support.errors import SettingError

_MOST_TILTS = 14
_FIRST_ORDER = 0.25
# Jitter that leaves more than this share of the target unfitted has smoothed away real structure.
_MISFIT = 1e-4
# The far tail: targets within this share of the way from the floor to the mean.
_FAR_TAIL = 0.1


def error_bits(law: KernelLaw, target: float) -> float:
    """The estimated error of `law.bits(target)` from screening, rounding and jitter.

    It is infinite where the solver cannot resolve the target. Of jitter it measures the
    sensitivity, about twice the change from multiplying it by e, since no jitter is not an option.
    """
    if "error" not in law.details:
        raise SettingError("this law has no error estimate; only laws from KernelSpace have one")
    bits_at = partial(KernelLaw.bits, law)  # a SolvedLaw's own method calls this function
    curve, bits = ErrorCurve(**law.details["error"]), bits_at(target)
    if not curve.targets:
        return 0.0
    if law.details["jitter"] and (
        law.details["precision"] == "float32" or law.details["jitter_misfit"] > _MISFIT * target
    ):
        return math.inf
    if math.isinf(bits):  # certain only below the part of the floor that equal points make
        return 0.0 if target <= curve.exact_floor else math.inf
    above = int(np.searchsorted(curve.targets, target))
    if above == len(curve.targets):
        # At the last tilt a nat of error is a shift of the law by one standard deviation.
        shift = curve.errors[-1] * math.log(2) * math.sqrt(law.variance)
        return abs(bits_at(target - shift) - bits) if shift < target else math.inf
    if above == 0 and not curve.resolved:
        return math.inf
    near = slice(max(above - 1, 0), above + 1)
    error = max(curve.errors[near])
    # A first-order estimate says nothing once it is not small.
    return error if error <= max(_FIRST_ORDER * bits, 1) else math.inf


def tilts_for(
    eigenvalues: np.ndarray, squared_residuals: np.ndarray, outputs: int, rounding: float
) -> np.ndarray:
    """About one a decade, from below the spectrum to one standard deviation under the mean."""
    if not len(eigenvalues):
        return np.empty(0)
    resolved = np.maximum(eigenvalues, rounding)
    deviation = np.sqrt(np.sum(2 * outputs * resolved**2 + 4 * resolved * squared_residuals))
    low, high = resolved.min() / 30, deviation / 2
    return np.geomspace(low, high, min(_MOST_TILTS, math.ceil(math.log10(high / low)) + 1))


@dataclass(frozen=True)
class ErrorCurve:
    targets: list[float]  # ascending
    errors: list[float]  # in bits
    bits: list[float]  # Chernoff's exponent at each target, for scale only
    relative: float  # the largest error over bits in the far tail
    resolved: bool  # whether the first error also holds at all smaller targets
    exact_floor: float

    @classmethod
    def of(
        cls,
        eigenvalues: np.ndarray,
        squared_residuals: np.ndarray,
        outputs: int,
        fixed_error: float,
        n_test: int,
        tilts: np.ndarray,
        nats: np.ndarray,
    ) -> ErrorCurve:
        """From the error in `nats` at each tilt."""
        values = n_test * outputs
        if not len(tilts):
            return cls([], [], [], 0.0, True, fixed_error / values)
        shrink = tilts[:, None] / (eigenvalues + tilts[:, None])
        sums = (outputs * eigenvalues * shrink + squared_residuals * shrink**2).sum(axis=1)
        volume = outputs * (shrink - 1 - np.log(shrink))
        fit = squared_residuals * shrink * (1 - shrink) / tilts[:, None]
        exponents = (volume + fit).sum(axis=1) / 2
        far = sums <= max(sums[0], _FAR_TAIL * (outputs * eigenvalues + squared_residuals).sum())
        nats = np.nan_to_num(nats, nan=np.inf, posinf=np.inf)
        return cls(
            targets=((sums + fixed_error) / values).tolist(),
            errors=(nats / math.log(2)).tolist(),
            bits=(exponents / math.log(2)).tolist(),
            relative=float((nats / np.maximum(exponents, 1))[far].max()),
            resolved=bool(eigenvalues.min() > 10 * tilts[0]),
            exact_floor=fixed_error / values,
        )

    def to_details(self) -> dict[str, Any]:
        return asdict(self)
