"""SciPy's default fits to resampled losses; see `laws.resampling`."""

from dataclasses import dataclass, field

from biasbound.laws.resampling import Fit


@dataclass(frozen=True)
class Resampled:
    tried: int  # samples, of which those that SciPy gave up on have no fit
    fits: list[Fit]
    shrunk: list[Fit] = field(default_factory=list)  # to the losses, with a tenth of their spread


@dataclass(frozen=True)
class AtTestPoints:
    n_test: int
    exact_bits: float
    deviation: float  # of the loss, by its exact law
    resampled: Resampled


@dataclass(frozen=True)
class ByTestPoints:
    target: float
    points: list[AtTestPoints]
