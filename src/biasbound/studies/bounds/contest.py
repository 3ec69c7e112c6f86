"""The comparison as its tables and figures read it: each bound's best network, seed by seed."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from biasbound.report.sheet import Sheet
from biasbound.studies.bounds.designs import certified
from biasbound.studies.bounds.records import DrawnNetwork, DrawnNetworks, Network, Networks, best

ORACLE_TITLES = {"jacobian": "Jacobian"}


@dataclass(frozen=True)
class Settings:
    title: str
    departures: list[str]
    improvement: float
    most_error: float
    delta: float
    choices_exponent: int
    designs_exponent: int
    oracles: list[str]


class Results:
    def __init__(self, sheet: Sheet) -> None:
        self.settings = sheet.settings_as(Settings)
        groups = [sheet.records(group, Networks) for group in ("candidates", "curves", "activity")]
        self.candidates, self.smaller, self.activity = (
            [network for record in group.values() for network in record.networks]
            for group in groups
        )
        drawn = sheet.records("drawn", DrawnNetworks).values()
        self._drawn = [network for record in drawn for network in record.networks]
        self.notes = list(dict.fromkeys(n for each in groups[0].values() for n in each.notes))
        self.starts = sorted({network.design.prior_points for network in self.candidates})
        self.seeds = sorted({network.seed for network in self.candidates})
        self.sizes = sorted({network.size for network in (*self.candidates, *self.smaller)})

    def winners(
        self,
        start: int,
        oracle: str,
        improvement: float | None = None,
        layer: int | None = None,
        trained_for: str | None = None,
    ) -> list[Network]:
        """One for each seed, on the largest sample, or none if some seed has none."""
        pool = [
            network
            for network in self.candidates
            if network.design.prior_points == start
            and network.improvement == (improvement or self.settings.improvement)
            and layer in (None, network.design.layer)
            and trained_for in (None, network.design.oracle)
        ]
        return best_by_seed(pool, oracle, self.seeds)

    def certified(self, networks: list[Network], oracle: str) -> list[float]:
        exponent = self.settings.designs_exponent
        return [certified(each.certificates[oracle], exponent).bound for each in networks]

    def curve(self, start: int, oracle: str) -> dict[int, list[Network]]:
        """By the sample's size: each seed's winning design."""
        winners = self.winners(start, oracle)
        same = {(winner.seed, winner.design) for winner in winners}
        followers = [each for each in self.smaller if (each.seed, each.design) in same]
        networks = [each for each in (*followers, *winners) if oracle in each.certificates]
        return {size: [n for n in networks if n.size == size] for size in self.sizes if winners}

    def drawn(self, start: int, eigenbasis: bool = True) -> dict[int, list[DrawnNetwork]]:
        own = [n for n in self._drawn if (n.prior_points, n.eigenbasis) == (start, eigenbasis)]
        sizes = sorted({network.points for network in own})
        return {size: [network for network in own if network.points == size] for size in sizes}

    def activity_rows(self) -> list[tuple[float | None, list[Network], list[Network]]]:
        """Each share that was aimed at, its networks' best, and the dense ones that err most alike.

        The first is the densest, for which no share was set.
        """
        dense = self._aiming_at(None)
        ladder = [
            found
            for points in sorted({each.design.prior_points for each in dense}, reverse=True)
            if (found := self._best_of(n for n in dense if n.design.prior_points == points))
        ]
        rows: list[tuple[float | None, list[Network], list[Network]]] = []
        rows += [(None, ladder[0], ladder[0])] if ladder else []
        for share in filter(None, dict.fromkeys(n.design.active[0] for n in self.activity)):
            own = self.at_share(share, "sparse")
            gaps = [abs(_test_error(rung) - _test_error(own)) for rung in ladder if own]
            rows.append((share, own, ladder[gaps.index(min(gaps))] if gaps else []))
        return rows

    def at_share(self, share: float | None, oracle: str) -> list[Network]:
        return best_by_seed(self._aiming_at(share), oracle, self.seeds)

    def like_for_like(self, share: float | None, twins: list[Network]) -> list[Network]:
        """That share's networks with no more tries than the twins had, which move one layer."""
        own = self._aiming_at(share)
        alike = [each for each in own if twins and each.design.layer == twins[0].design.layer]
        return self._best_of(alike)

    def _aiming_at(self, share: float | None) -> list[Network]:
        return [network for network in self.activity if network.design.active[0] == share]

    def _best_of(self, networks: Iterable[Network]) -> list[Network]:
        return best_by_seed(list(networks), "sparse", self.seeds)


def best_by_seed(networks: list[Network], oracle: str, seeds: list[int]) -> list[Network]:
    found = [best((each for each in networks if each.seed == seed), oracle) for seed in seeds]
    return [each for each in found if each] if all(found) else []


def values(networks: Iterable[Network], oracle: str) -> list[float]:
    return [network.certificates[oracle].curve_value for network in networks]


def oracle_title(name: str) -> str:
    return ORACLE_TITLES.get(name, name.capitalize())


def start_title(prior_points: int) -> str:
    return "Pretrained" if prior_points else "Random"


def _test_error(networks: list[Network]) -> float:
    return fmean([network.errors.test for network in networks])
