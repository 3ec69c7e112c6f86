"""The published recipe's records as its report reads them, with the paper's figures."""

from dataclasses import dataclass, field
from itertools import pairwise

from biasbound.report.sheet import Sheet
from biasbound.studies.bounds.published_records import PenalisedNetwork, PenalisedNetworks, Ratios


@dataclass(frozen=True)
class PublishedCurves:
    sizes: list[int]
    bounds: dict[str, list[float]]  # by architecture


@dataclass(frozen=True)
class Published:
    """By prior: "zero_prior" or "trained_prior"."""

    curves: dict[str, PublishedCurves] = field(default_factory=dict)
    test_errors: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    title: str
    prior_points: int  # of the curves' trained prior
    penalty: str  # of the curves and the ratios
    perturbation: float
    delta: float
    published: Published
    departures: list[str]
    sizes: str = ""  # of each training, in words


@dataclass(frozen=True, kw_only=True)
class Family(PenalisedNetworks):
    @property
    def architecture(self) -> str:
        return "-".join(map(str, self.widths[1:-1]))

    @property
    def largest(self) -> int:
        return max(network.size for network in self.networks)

    @property
    def ratios(self) -> Ratios | None:
        return next((network.ratios for network in self.networks if network.ratios), None)

    def mean_ratio(self, ratios: Ratios) -> float:
        """Of this architecture, if each layer kept the share of its weights that `ratios` did."""
        sizes = [a * b for a, b in pairwise(self.widths)]
        return sum(share * size for share, size in zip(ratios.kept, sizes, strict=True)) / sum(
            sizes
        )


class Study:
    def __init__(self, sheet: Sheet) -> None:
        self.settings = sheet.settings_as(Settings)
        records = sheet.records("penalised", PenalisedNetworks).values()
        self.families = sorted(
            (Family(**vars(record)) for record in records),
            key=lambda family: (family.prior_points, len(family.widths), family.widths),
        )
        self.priors = (0, self.settings.prior_points)

    def curves(self, prior_points: int) -> list[tuple[Family, list[PenalisedNetwork]]]:
        return [
            (family, sorted(own, key=lambda network: network.size))
            for family in self.families
            if family.prior_points == prior_points
            if (
                own := [
                    n for n in family.networks if n.greedy and n.penalty == self.settings.penalty
                ]
            )
        ]

    def ratios(self, prior_points: int) -> list[tuple[Family, Ratios, float]]:
        """With the null: the mean ratio if the active shares stayed those of the narrowest."""
        found = [
            (f, f.ratios) for f in self.families if f.prior_points == prior_points and f.ratios
        ]
        return [(family, ratios, family.mean_ratio(found[0][1])) for family, ratios in found]

    def published_curve(self, family: Family) -> dict[int, float]:
        """By the size of the sample."""
        curves = self.settings.published.curves.get(_prior(family))
        if not curves or family.architecture not in curves.bounds:
            return {}
        return dict(zip(curves.sizes, curves.bounds[family.architecture], strict=True))

    def published_error(self, family: Family) -> float | None:
        return self.settings.published.test_errors.get(_prior(family), {}).get(family.architecture)


def _prior(family: Family) -> str:
    return "trained_prior" if family.prior_points else "zero_prior"
