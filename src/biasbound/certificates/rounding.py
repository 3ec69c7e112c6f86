"""Allowances that turn float64 results into bounds on the exact values."""

from typing import Any

EPSILON = 2.0**-52
MAX_WIDTH = 1_000_000

# A sum of MAX_WIDTH non-negative terms is off by at most a tenth of this share.
RELATIVE = 1e-9
# More than a norm of MAX_WIDTH entries can lose when their squares underflow.
ABSOLUTE = 1e-140


def round_up(value: Any) -> Any:
    """An upper bound on a non-negative number or tensor that was computed without cancellation."""
    return value * (1 + RELATIVE) + ABSOLUTE
