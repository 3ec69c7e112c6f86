"""The networks that the tables and curves of the bounds show, grouped into jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from biasbound.pipeline.config.bounds import BoundsConfig, Move

DATA_FREE = "data-free"
TRAINING_STAGE = "biasbound.pipeline.stages.bounds.train:run"
DATA_FREE_STAGE = "biasbound.pipeline.stages.bounds.train_data_free:run"
_NETWORKS_A_JOB = 14  # when certifying
_CURVE_ORACLES = ("global", "sparse", "per-input", "gradient")


@dataclass(frozen=True)
class Network:
    """One trained network. With no `prior_points`, the prior's centre is zero for the published
    recipe and the random initialisation for ours."""

    hidden: tuple[int, ...]
    recipe: str
    prior_points: int
    size: int
    reach: tuple[float, ...] | None = None  # set where our recipe fine-tunes a prior

    @property
    def architecture(self) -> str:
        return "-".join(map(str, self.hidden))

    @property
    def prior(self) -> str:
        return f"{self.recipe}-prior-{self.prior_points}"

    @property
    def name(self) -> str:
        reach = "".join(f"_{share!r}" for share in self.reach or ())
        return f"{self.recipe}-{self.prior_points}-sample-{self.size}{reach}"

    def described(self) -> dict[str, Any]:
        keys = ("recipe", "prior", "prior_points", "size")
        return {key: getattr(self, key) for key in keys} | {"reach": list(self.reach or ())}


class BoundSweep:
    """`trainings` has each architecture's networks, and `batches` those of each certifying job."""

    def __init__(self, section: BoundsConfig) -> None:
        self._section = section
        self.shown = {
            "table": list(dict.fromkeys(_table(section))),
            "curves": list(dict.fromkeys(_curves(section))),
            "learning": list(dict.fromkeys(_learning(section))),
        }
        self.trainings: dict[str, list[Network]] = {}
        for network in dict.fromkeys(each for group in self.shown.values() for each in group):
            self.trainings.setdefault(network.architecture, []).append(network)
        self.batches: dict[str, list[Network]] = {}
        for architecture, own in self.trainings.items():
            count = math.ceil(len(own) / _NETWORKS_A_JOB)
            for part in range(count):
                name = architecture if count == 1 else f"{architecture}.{part + 1}"
                self.batches[name] = own[part::count]

    @property
    def claims(self) -> int:
        """Networks that share a prior and a sample share each theorem's chance of failure."""
        networks = (network for own in self.trainings.values() for network in own)
        pairs = {(network.hidden, network.prior, network.size) for network in networks}
        theorems = len(self._section.oracles) + 2  # with the published and the hold-out bound
        return (len(pairs) + len(self._section.data_free)) * theorems

    def certifying_jobs(self) -> dict[str, dict[str, str]]:
        trained = {name: own[0].architecture for name, own in self.batches.items()}
        trained |= {DATA_FREE: DATA_FREE} if self._section.data_free else {}
        return {name: {"name": name, "architecture": each} for name, each in trained.items()}

    def work(self, batch: str) -> dict[str, dict[str, Any]]:
        """What to compute for each network of a certifying job."""
        if batch == DATA_FREE:
            return {name: self._work() for name in self.data_free_networks()}
        largest = max(self._section.sizes)
        return {
            network.name: self._work(
                is_listed=network in self.shown["table"],
                is_profiled=network in self.shown["curves"]
                and network.size == largest
                and bool(network.reach),
            )
            for network in self.batches[batch]
        }

    def data_free_networks(self) -> dict[str, dict[str, Any]]:
        return {
            f"network-{row.name}": {
                "title": row.name,
                "prior": f"prior-{row.name}",
                "prior_points": 0,
                "size": self._section.all_points,  # these priors need none of them
                "filters": row.pick("width", "smoothness", "window", "threshold", "edges")
                | {"mirrored": row.layer == "hidden"},
                "training": row.pick("layer", "noise", "p", "steps", "batch_size", "learning_rate"),
            }
            for row in self._section.data_free
        }

    def names_shown(self) -> dict[str, list[list[str]]]:
        return {use: [[n.architecture, n.name] for n in group] for use, group in self.shown.items()}

    def _work(self, is_listed: bool = False, is_profiled: bool = False) -> dict[str, Any]:
        section = self._section
        return {
            "oracles": [each for each in section.oracles if is_listed or each in _CURVE_ORACLES],
            "theorem13": is_listed,
            "profile_points": section.profile_points if is_profiled else 0,
        }


def _tuned(section: BoundsConfig, hidden: tuple[int, ...], points: int, move: Move) -> Network:
    reach = tuple(map(float, move.reach(len(hidden))))
    return Network(hidden, "stable", points, max(section.sizes), reach)


def _table(section: BoundsConfig) -> Iterator[Network]:
    for hidden in section.architectures:
        for points in (0, min(section.prior_points)):
            yield Network(hidden, "published", points, max(section.sizes))
        for points in section.prior_points:
            yield _tuned(section, hidden, points, section.table_move)
    for move in section.showcase_moves:
        for points in section.prior_points:
            yield _tuned(section, section.learning_widths, points, move)


def _curves(section: BoundsConfig) -> Iterator[Network]:
    reach = tuple(map(float, section.curve_move.reach(2)))
    for points in (0, max(section.prior_points)):
        for width in section.curve_widths if points else section.random_start_widths:
            for size in sorted(section.sizes):
                yield Network((width, width), "stable", points, size, reach if points else None)


def _learning(section: BoundsConfig) -> Iterator[Network]:
    for move in (Move(), *section.learning_moves, *section.showcase_moves):
        yield _tuned(section, section.learning_widths, max(section.prior_points), move)
