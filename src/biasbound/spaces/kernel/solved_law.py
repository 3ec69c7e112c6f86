"""A solver's law, which does not give unresolved bits in silence."""

import math
import warnings
from typing import Any

import numpy as np

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.accuracy import error_bits
from biasbound.support.checks import as_array


class UnresolvedWarning(UserWarning):
    """Rounding or jitter, not the task, may decide the bits at this target."""


class SolvedLaw(KernelLaw):
    def bits(self, target: Any) -> Any:
        """-log2 P(loss <= target), with a warning where `error_bits` is infinite."""
        bits = super().bits(target)
        targets = np.ravel(as_array(target, "target")).tolist()
        if unresolved := [t for t in targets if t > 0 and math.isinf(error_bits(self, t))]:
            warnings.warn(
                f"The solver cannot resolve the target {max(unresolved):g}, so rounding or jitter "
                "may decide its bits. See law.details['warnings'], and raise the target or noise.",
                UnresolvedWarning,
                stacklevel=2,
            )
        return bits
