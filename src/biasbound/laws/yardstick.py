"""When bits at a test loss say little about a task, though they are right."""

import math
import warnings
from dataclasses import dataclass, replace

from biasbound.laws.estimate import Estimate

# For each output of each test point. A byte would all but write the test targets down.
_ENORMOUS_BITS = 8
_REMEDY = "`biasbound compare` (bb.compare) fits its spaces to the data, and takes an accuracy."


class UninformativeWarning(UserWarning):
    """The bits measure a misfit of the space, or a target that needs no learning."""


@dataclass(frozen=True)
class Yardstick:
    """`constant_loss` is the test loss of always answering the mean training target."""

    constant_loss: float
    typical_loss: float
    n_test: int
    outputs: int

    def cautions(self, target: float, bits: float) -> list[str]:
        found = []
        if self.typical_loss > self.constant_loss:
            found.append(
                f"The space does worse than a constant: a typical loss is "
                f"{self.typical_loss:.3g}, and the mean training target has "
                f"{self.constant_loss:.3g}. The bits mostly measure that misfit."
            )
        if _ENORMOUS_BITS * self.outputs * self.n_test < bits < math.inf:
            found.append(
                f"The bits are enormous: over {_ENORMOUS_BITS * self.outputs:,} for each test "
                "point. They say more about the space's scale and noise than about the task."
            )
        if target > self.constant_loss:
            found.append(
                f"The target is above {self.constant_loss:.3g}, the loss of a constant, so it asks "
                "for no learning. A target is a mean squared error, not an accuracy."
            )
        return [*found, _REMEDY] if found else []

    def applied(self, estimate: Estimate) -> Estimate:
        found = self.cautions(estimate.target, estimate.bits)
        return replace(estimate, warnings=(*estimate.warnings, *found))

    def warn(self, target: float, bits: float) -> None:
        """From the line that called a law's `bits`."""
        if found := self.cautions(target, bits):
            warnings.warn(" ".join(found), UninformativeWarning, stacklevel=3)
