"""Jobs that sample a small network's tail in two ways, fit laws to its bulk, and compare."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from biasbound.pipeline.config.rare import RareConfig
from biasbound.pipeline.job import Cost, Job, report

if TYPE_CHECKING:
    from biasbound.pipeline.config.run import Config

_STAGES = "biasbound.pipeline.stages.rare"
_DATA = ("train", "test", "pool")
_RECIPE = ("width", "depth", "epochs", "batch_size", "learning_rate")
_ESTIMATOR = ("chains", "moves", "repeats")
_FITS = ("fit_size", "fit_sets", "censor")
_CORE_MINUTES_PER_POINT = 6e-9  # of one epoch, at the default width


def jobs(config: Config, tasks: Mapping[str, Job], published: Mapping[str, Any]) -> list[Job]:
    rare = config.rare
    if not rare.enabled or rare.task not in tasks:
        return []
    space = {"data": rare.pick(*_DATA), "recipe": rare.pick(*_RECIPE), "seed": config.seed}
    inputs = {"task": tasks[rare.task]}
    brute_force = Job(
        "rare_brute_force",
        rare.task,
        f"{_STAGES}.brute_force:run",
        {**space, "count": rare.brute_force},
        inputs,
        _cost(rare, rare.brute_force),
    )
    deepest = max(rare.bits)
    splitting = Job(
        "rare_splitting",
        rare.task,
        f"{_STAGES}.splitting:run",
        {**space, "estimator": {**rare.pick(*_ESTIMATOR), "bits": deepest}},
        inputs,
        _cost(rare, (rare.repeats + 1) * rare.chains * rare.moves * math.ceil(deepest / 2)),
    )
    comparison = Job(
        "rare_comparison",
        rare.task,
        f"{_STAGES}.comparison:run",
        {**rare.pick(*_FITS), "bits": sorted(set(rare.bits))},
        {"brute_force": brute_force, "splitting": splitting},
        Cost(threads=8, core_minutes=0.003 * rare.fit_sets * len(rare.bits)),
    )
    departures = rare.departures("rare", *_DATA, *_RECIPE, "brute_force", *_ESTIMATOR, *_FITS)
    return [
        report(
            "rare",
            "biasbound.report.rare.extrapolation:draw",
            {"brute_force": brute_force, "comparison": comparison},
            ("figures",),
            {"departures": departures},
        )
    ]


def _cost(rare: RareConfig, trainings: int) -> Cost:
    minutes = trainings * rare.epochs * rare.train * _CORE_MINUTES_PER_POINT
    population_mb = 4 * rare.chains * rare.moves * rare.epochs * rare.train // 10**6
    return Cost(memory_mb=2000 + 2 * population_mb, gpu=True, core_minutes=minutes)
