"""A solver's estimated error in bits at a few targets, which is stored with its law."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

_MOST_TILTS = 14
# The far tail: targets within this share of the way from the floor to the mean.
_FAR_TAIL = 0.1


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
