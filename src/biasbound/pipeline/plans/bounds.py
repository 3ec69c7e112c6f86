"""For each architecture, one job that trains its networks, and jobs that certify them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from biasbound.certificates.oracles.registry import ORACLES
from biasbound.pipeline.config.bounds import BoundsConfig, Move
from biasbound.pipeline.config.run import Config
from biasbound.pipeline.job import Cost, Job, report
from biasbound.support.errors import SettingError

_STAGES = "biasbound.pipeline.stages.bounds"
_RECIPES = ("published", "stable", "from_random", "fine_tuning")
_NETWORKS_A_JOB = 14  # when certifying
_CURVE_ORACLES = ("global", "sparse", "per-input", "gradient")
_COSTED_INPUTS = 784
_PRODUCTS_A_MINUTE = 1e12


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


def jobs(config: Config, tasks: Mapping[str, Job], published: Mapping[str, Any]) -> list[Job]:
    section = config.bounds
    if not section.enabled or section.task not in tasks:
        return []
    if (files := config.tasks[section.task].files) and files.standardise:
        raise SettingError(
            f"bounds.task is {section.task!r}, whose standardising uses every training point, so "
            "that a prior would depend on the sample: set its standardise to false"
        )
    shown = {
        "table": list(dict.fromkeys(_table(section))),
        "curves": list(dict.fromkeys(_curves(section))),
        "learning": list(dict.fromkeys(_learning(section))),
    }
    networks = list(dict.fromkeys(network for group in shown.values() for network in group))
    _check_union_bound(section, networks)
    split = {"reserved": max(section.prior_points), "seed": config.seed}
    certified = {}
    for architecture in dict.fromkeys(network.architecture for network in networks):
        own = [network for network in networks if network.architecture == architecture]
        trained = _training(section, own, split, tasks[section.task])
        count = math.ceil(len(own) / _NETWORKS_A_JOB)
        for part in range(count):
            name = architecture if count == 1 else f"{architecture}.{part + 1}"
            certified[f"certified/{name}"] = _certifying(
                section, name, own[part::count], shown, trained
            )
    if data_free := _data_free(section, config.seed, tasks[section.task]):
        certified[f"certified/{data_free.name}"] = data_free
    settings = {
        "title": config.title(section.task),
        "shown": {use: [[n.architecture, n.name] for n in group] for use, group in shown.items()},
        "published": published.get("bounds", {}) if section.task == "mnist" else {},
        "departures": section.departures("bounds", "sizes", "prior_points", *_RECIPES),
        **section.pick("delta", "choices_exponent", "oracles"),
    }
    entry = "biasbound.report.bounds.overview:draw"
    return [report("bounds", entry, certified, ("bounds", "figures"), settings)]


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
        for width in section.curve_widths:
            for size in sorted(section.sizes):
                yield Network((width, width), "stable", points, size, reach if points else None)


def _learning(section: BoundsConfig) -> Iterator[Network]:
    for move in (Move(), *section.learning_moves, *section.showcase_moves):
        yield _tuned(section, section.learning_widths, max(section.prior_points), move)


def _check_union_bound(section: BoundsConfig, networks: list[Network]) -> None:
    """Networks that share a prior and a sample share each theorem's chance of failure."""
    pairs = {(network.hidden, network.prior, network.size) for network in networks}
    theorems = len(section.oracles) + 2  # with the published and the hold-out bound
    claims = (len(pairs) + len(section.data_free)) * theorems
    if claims > 10**section.choices_exponent:
        raise SettingError(
            f"bounds.choices_exponent is {section.choices_exponent}, but this run makes up to "
            f"{claims} claims that must hold at once: raise it"
        )


def _training(section: BoundsConfig, own: list[Network], split: dict[str, int], task: Job) -> Job:
    settings = {
        "hidden": list(own[0].hidden),
        "split": split,
        "networks": {network.name: network.described() for network in own},
        **section.pick(*_RECIPES),
    }
    cost = _cost(own, 4 * section.stable.steps * section.stable.batch_size)
    entry = f"{_STAGES}.train:run"
    return Job("train_for_bounds", own[0].architecture, entry, settings, {"task": task}, cost)


def _certifying(
    section: BoundsConfig,
    name: str,
    own: list[Network],
    shown: Mapping[str, list[Network]],
    trained: Job,
) -> Job:
    def work(network: Network) -> dict[str, Any]:
        is_listed = network in shown["table"]
        ends_curve = network in shown["curves"] and network.size == max(section.sizes)
        return {
            "oracles": [each for each in section.oracles if is_listed or each in _CURVE_ORACLES],
            "theorem13": is_listed,
            "profile_points": section.profile_points if ends_curve and network.reach else 0,
        }

    cost = _cost(own, 10 * max(section.sizes))
    return _certify_job(
        section, name, trained, {network.name: work(network) for network in own}, cost
    )


def _data_free(section: BoundsConfig, seed: int, task: Job) -> Job | None:
    """These priors need no points, so the sample takes the reserved ones too."""
    size = max(section.sizes) + max(section.prior_points)
    rows = {row.name: row for row in section.data_free}
    networks = {
        f"network-{title}": {
            "title": title,
            "prior": f"prior-{title}",
            "prior_points": 0,
            "size": size,
            "filters": row.pick("width", "smoothness", "window", "threshold", "edges")
            | {"mirrored": row.layer == "hidden"},
            "training": row.pick("layer", "noise", "p", "steps", "batch_size", "learning_rate"),
        }
        for title, row in rows.items()
    }
    if not networks:
        return None
    units = sum(row.width for row in rows.values())
    megabytes = 1500 + size * max(row.width for row in rows.values()) // 100_000
    minutes = 0.1 + 10 * size * units * _COSTED_INPUTS / _PRODUCTS_A_MINUTE
    cost = Cost(memory_mb=megabytes, gpu=True, core_minutes=minutes)
    settings = {"split": {"reserved": 0, "seed": seed}, "networks": networks}
    entry = f"{_STAGES}.train_data_free:run"
    trained = Job("train_for_bounds", "data-free", entry, settings, {"task": task}, cost)
    oracles = [name for name in section.oracles if name in _CURVE_ORACLES]
    work = {"oracles": oracles, "theorem13": False, "profile_points": 0}
    return _certify_job(section, trained.name, trained, dict.fromkeys(networks, work), cost)


def _certify_job(
    section: BoundsConfig, name: str, trained: Job, work: Mapping[str, Any], cost: Cost
) -> Job:
    return Job(
        "certify",
        name,
        f"{_STAGES}.certify:run",
        {"architecture": trained.name, "work": work, **section.pick("delta", "choices_exponent")},
        {"task": trained.inputs["task"], "trained": trained},
        cost,
        code=tuple(ORACLES[each] for each in dict.fromkeys(("global", *section.oracles))),
    )


def _cost(own: list[Network], passes: int) -> Cost:
    """For work like `passes` points through each network."""
    weights = sum(a * b for a, b in pairwise((_COSTED_INPUTS, *own[0].hidden)))
    megabytes = 1000 + max(network.size for network in own) // 25
    minutes = 0.1 + len(own) * passes * weights / _PRODUCTS_A_MINUTE
    return Cost(memory_mb=megabytes, gpu=True, core_minutes=minutes)
