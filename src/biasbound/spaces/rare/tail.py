"""The populations of a subset simulation, and the probabilities that they imply."""

import math
from dataclasses import dataclass

import numpy as np

from biasbound.laws.estimate import Estimate, Method
from biasbound.support.checks import positive_number

# With fewer effective repeats than this, their spread says little about the error.
FEWEST_EFFECTIVE_REPEATS = 3.0
FEWEST_REPEATS = 4


@dataclass(frozen=True, kw_only=True)
class RareEstimate(Estimate):
    """An `Estimate` by simulation. What needs a hit is `None` if no repeat reached the target.

    Attributes:
        bits: -log2(probability). Its `standard_error` comes from the delta method.
        probability: The mean over repeats, which is unbiased.
        effective_repeats: (sum p)^2 / sum p^2, over the repeats' probabilities.
        collapsed: Whether too few repeats carry the estimate for it or its error to be trusted.
        trainings: The cost of the levels above this target, and of the whole pilot.
        brute_force_trainings: What plain sampling needs for the same error.
    """

    bits: float | None  # type: ignore[assignment]
    probability: float
    effective_repeats: float
    collapsed: bool
    trainings: int
    brute_force_trainings: float | None
    method: Method = "simulation"


@dataclass(frozen=True, eq=False)
class RareTail:
    """The lower tail of a loss, at every target down to a little under the last level.

    P(loss <= t) = P(loss <= l_1) P(loss <= l_2 | l_1) ... P(loss <= t | l_j), where l_j is the
    last level above t and each factor is a share of one population.

    Attributes:
        levels: The l_j, falling.
        losses: Of shape (repeats, 1 + levels, population).
        pilot_trainings: The cost of the run that chose the levels.
        stalled: Whether that run could get no lower.
    """

    levels: np.ndarray
    losses: np.ndarray
    pilot_trainings: int
    stalled: bool = False

    @property
    def trainings(self) -> int:
        """The whole cost, pilot included."""
        return self.pilot_trainings + self.losses.size

    def probabilities(self, target: float) -> np.ndarray:
        """Each repeat's own unbiased estimate.

        Args:
            target: The test loss to be reached.
        """
        bounds = np.append(self.levels[self.levels > target], target).astype(np.float64)
        shares = (self.losses[:, : len(bounds)] <= bounds[:, None]).mean(axis=2)
        return shares.prod(axis=1)

    def estimate(self, target: float) -> RareEstimate:
        """The bits, their standard error and their cost.

        Args:
            target: The test loss to be reached.
        """
        target = positive_number(target, "target", allow_zero=True)
        estimates = self.probabilities(target)
        populations = 1 + int((self.levels > target).sum())
        trainings = self.pilot_trainings + self.losses[:, :populations].size
        probability = float(estimates.mean())
        if probability == 0:
            reason = self._why_not_reached(target)
            return RareEstimate(
                target=target,
                probability=0.0,
                bits=None,
                effective_repeats=0.0,
                collapsed=True,
                trainings=trainings,
                brute_force_trainings=None,
                warnings=(reason,),
                reason=reason,
            )
        relative = estimates / probability
        error = float(relative.std(ddof=1)) / math.sqrt(len(estimates))
        effective = len(estimates) / float(np.mean(relative**2))
        warnings = []
        if collapsed := effective < FEWEST_EFFECTIVE_REPEATS:
            warnings.append(
                f"The estimate has collapsed: in effect {effective:.1f} of {len(estimates)} "
                "repeats carry it, so the bits are probably too high and their standard error too "
                "low. Use more chains or moves."
            )
        return RareEstimate(
            target=target,
            probability=probability,
            bits=abs(math.log2(probability)),
            standard_error=error / math.log(2),
            effective_repeats=effective,
            collapsed=collapsed,
            trainings=trainings,
            brute_force_trainings=(1 - probability) / (probability * error**2) if error else None,
            warnings=tuple(warnings),
        )

    def target_at(self, bits: float) -> float | None:
        """The highest loss seen that is at least `bits` deep; `None` if none was so rare.

        Args:
            bits: The depth, -log2 of a probability.
        """
        rarity = 2.0 ** -positive_number(bits, "bits")
        seen = np.unique(self.losses[np.isfinite(self.losses)]).astype(np.float64)
        # The estimate can drop as the target rises past a level; bisection still finds a crossing.
        low, high = -1, len(seen)
        while high - low > 1:
            middle = (low + high) // 2
            if self.probabilities(seen[middle]).mean() <= rarity:
                low = middle
            else:
                high = middle
        return float(seen[low]) if low >= 0 and self.probabilities(seen[low]).any() else None

    def _why_not_reached(self, target: float) -> str:
        if not np.isfinite(self.losses).any():
            return "Every network diverged: lower the learning rate or scale the data."
        remedy = (
            "The pilot stalled, so such losses may be impossible; more chains or moves may tell."
            if self.stalled
            else "Allow more bits, chains or moves."
        )
        return (
            f"The target {target:g} was not reached, so there is no estimate. "
            f"The lowest loss seen was {self.losses.min():.4g}. {remedy}"
        )
