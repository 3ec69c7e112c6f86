"""A bound on the test error, with every term that it is made of."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from biasbound.certificates import inequality
from biasbound.certificates.grid import Setting
from biasbound.certificates.rounding import round_up


@dataclass(frozen=True)
class Certificate:
    """With probability 1 - delta over the sample, the test error is at most `bound`.

    bound = min(1, klinv(empirical_loss, complexity) / (1 - p)).
    """

    oracle: str
    delta: float
    points: int  # m
    sample_error: float
    uncleared: float  # U: the share of points whose q is above 1/2
    empirical_loss: float  # the mean of the points' q
    p: float
    noise: tuple[float, ...]  # s_k
    distances: tuple[float, ...]  # ||W_k - W0_k||_F, biases included
    settings: int  # N: the size of the grid, times the caller's choices
    dimension_ratios: np.ndarray = field(repr=False, compare=False)  # tau of each point

    @property
    def kl(self) -> float:
        return Setting(self.noise, self.p).kl(self.distances)

    @property
    def complexity(self) -> float:
        """c = (KL + ln(2 N sqrt(m) / delta)) / m."""
        return inequality.complexity(self.kl, self.settings, self.points, self.delta)

    @property
    def bound(self) -> float:
        noisy_loss = inequality.kl_inverse(self.empirical_loss, self.complexity)
        return min(1.0, round_up(noisy_loss / (1 - self.p)))

    @property
    def vacuous(self) -> bool:
        return self.bound >= 1

    @property
    def curve_value(self) -> float:
        """`bound`, continued above 1 for plots by (empirical_loss + sqrt(c / 2)) / (1 - p).

        Infinite if the bound is vacuous and under half of the sample is cleared: as the noise
        grows, that formula tends to about 1 for any network.
        """
        if (bound := self.bound) < 1:
            return bound
        if self.uncleared > 0.5:
            return math.inf
        return max(1.0, (self.empirical_loss + math.sqrt(self.complexity / 2)) / (1 - self.p))

    def to_record(self) -> dict[str, Any]:
        names = ["bound", "vacuous", "curve_value", "kl", "complexity"]
        names += [term.name for term in fields(self) if term.repr]
        record = {name: getattr(self, name) for name in names}
        record.update(noise=list(self.noise), distances=list(self.distances))
        return record | {"mean_dimension_ratio": float(self.dimension_ratios.mean())}

    def __str__(self) -> str:
        shown = math.ceil(self.bound * 1e4) / 1e4
        terms = {
            "oracle": self.oracle,
            "points m": f"{self.points:,}",
            "error on the sample": f"{self.sample_error:.6g}",
            "share not cleared U": f"{self.uncleared:.6g}",
            "empirical loss L": f"{self.empirical_loss:.6g}",
            "miss rate p": f"{self.p:g}",
            "noise s_k": ", ".join(f"{noise:.6g}" for noise in self.noise),
            "distance to the prior": ", ".join(f"{distance:.6g}" for distance in self.distances),
            "KL": f"{self.kl:.6g}",
            "ln N, for N settings": f"{math.log(self.settings):.6g}",
            "complexity c": f"{self.complexity:.6g}",
        }
        if not any(self.distances):
            terms["the model is its prior"] = "so this holds only if it never saw the sample"
        return "\n".join(
            [
                f"test error <= {shown:.4f}{' (vacuous)' if self.vacuous else ''}, except with "
                f"probability delta = {self.delta:g} over the sample",
                *(f"  {name:<24}{value}" for name, value in terms.items()),
                "  bound = min(1, klinv(L, c) / (1 - p)), c = (KL + ln(2 N sqrt(m) / delta)) / m",
            ]
        )
