"""The networks of the comparison, each with its bounds and what was measured on it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class CertificateRecord:
    """The terms are those of `certificates.certificate.Certificate`."""

    bound: float
    vacuous: bool
    curve_value: float
    kl: float
    complexity: float
    oracle: str
    delta: float
    points: int
    sample_error: float
    uncleared: float
    empirical_loss: float
    p: float
    noise: list[float]
    distances: list[float]
    settings: int
    mean_dimension_ratio: float


@dataclass(frozen=True, kw_only=True)
class Design:
    """How a prior and a network are trained. With no `prior_points`, the prior is random."""

    oracle: str  # whose bound both are trained for
    width: int  # of both hidden layers
    prior_points: int
    layer: int  # the one that leaves the prior, from 1 to 3
    slack: float = 0.0
    active: tuple[float | None, float | None] = (None, None)  # shares aimed at, by hidden layer

    @property
    def name(self) -> str:
        words = [f"for-{self.oracle}", f"layer-{self.layer}", f"prior-{self.prior_points}"]
        words += [f"slack-{self.slack:g}"] if self.prior_points else []
        words += [f"active{k}-{share:g}" for k, share in enumerate(self.active, 1) if share]
        return "-".join(words)


@dataclass(frozen=True)
class Errors:
    sample: float
    test: float


@dataclass(frozen=True, kw_only=True)
class Network:
    design: Design
    seed: int
    size: int  # of the sample
    improvement: float  # the share of the prior's errors on the sample that it had to remove
    meets: bool  # that requirement
    distance: float
    prior: Errors
    errors: Errors
    random_move: Errors  # of the prior, with the same layer moved as far in a random direction
    prior_holdout: float
    active: float  # the mean share of the hidden units that are on
    silent: float  # the share of them that are on for no point of the sample
    certificates: dict[str, CertificateRecord]  # by oracle

    @property
    def name(self) -> str:
        return f"{self.design.name}-removes-{self.improvement:g}"


@dataclass(frozen=True)
class Networks:
    networks: list[Network]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class DrawnNetwork:
    """The terms are those of `certificates.drawn.certificate.DrawnCertificate`."""

    seed: int
    width: int
    prior_points: int
    eigenbasis: bool
    prior: Errors
    errors: Errors
    points: int
    bound: float
    vacuous: bool
    delta: float
    log_ratio: float
    log_settings: float
    complexity: float


@dataclass(frozen=True)
class DrawnNetworks:
    networks: list[DrawnNetwork]


def best(networks: Iterable[Network], oracle: str) -> Network | None:
    """The least bound among those that meet their requirement, whatever they were trained for."""
    rivals = (each for each in networks if each.meets and oracle in each.certificates)
    return min(rivals, key=lambda each: each.certificates[oracle].curve_value, default=None)
