"""The published recipe's networks, whose weights lie beside their record, and their Theorem 13."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Split:
    reserved: int  # training points that only priors see
    seed: int


@dataclass(frozen=True, kw_only=True)
class PlannedNetwork:
    recipe: str | None = None
    prior: str
    prior_points: int
    size: int  # of the sample
    reach: list[float] | None = None


@dataclass(frozen=True)
class TrainedNetworks:
    split: Split
    networks: dict[str, PlannedNetwork]


@dataclass(frozen=True)
class Theorem13Bound:
    """The sum of the four terms, which is vacuous from 1 on, and the setting that gave them."""

    value: float
    margin_error: float
    instability: float  # the shares of points whose sparsity is not stable
    complexity: float  # sum_k G_k
    remainder: float  # 4 (K + 1) / (sqrt(m) - 1)
    sparsity: list[int]
    epsilons: list[float]


@dataclass(frozen=True)
class Ratios:
    """The effective dimensionality ratio at a fixed perturbation."""

    histogram: list[float]  # shares of the sample, in equal bins from 0 to 1
    kept: list[float]  # the mean share of each layer's weights


@dataclass(frozen=True)
class Shrunk:
    """Theorem 13 for a network on the line from the prior to a trained one."""

    share: float  # of the way
    value: float


@dataclass(frozen=True, kw_only=True)
class PenalisedNetwork:
    penalty: str
    size: int  # of the sample
    test_error: float
    distances: list[float]  # of each layer from the prior
    greedy: Theorem13Bound | None = None
    without_sparsity: Theorem13Bound | None = None
    shrunk: list[Shrunk] = field(default_factory=list)
    ratios: Ratios | None = None


@dataclass(frozen=True, kw_only=True)
class PenalisedNetworks:
    """One architecture and one prior, which is zero if it has no points."""

    widths: list[int]  # with the inputs and the outputs
    prior_points: int
    prior_test_error: float | None = None
    prior_slopes: list[float] | None = None  # each layer's gradient on the largest sample
    networks: list[PenalisedNetwork]
    notes: list[str]
