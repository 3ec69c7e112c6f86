"""Check a published run's certificates again, with no training."""

import csv
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from scipy import optimize, special

from biasbound.certificates.certify import certify_each
from biasbound.certificates.network import ReluNetwork
from biasbound.pipeline.layout import PUBLISHED
from biasbound.studies.bounds.records import Networks
from biasbound.studies.bounds.splits import Splits
from biasbound.studies.bounds.weights_file import read_weights, weights_path
from biasbound.support.records import RECORD, read_typed
from biasbound.tasks.task import Task

_TOLERANCE = 1e-6
# Another processor's rounding may lead the search to a neighbouring setting.
_SEARCH_TOLERANCE = 0.01

Result = tuple[str, float, float, bool]  # what, the stated bound, the one found, and if they agree


def from_terms(reference: Path) -> Iterator[Result]:
    """Each row of the files certificates.csv, by formulas that share no code with the library."""
    for path in (reference / "data/certificates.csv", reference / "drawn/certificates.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                if (found := _formula(row)) is not None:
                    what = f"{row['network']} by {row['method']} on {row['sample_size']} points"
                    yield _result(what, float(row["bound"]), found, _TOLERANCE)


def from_weights(reference: Path, task: Task, settings: Mapping[str, Any]) -> Iterator[Result]:
    """The networks that were published, by `certify_each`. `settings` is the config's `bounds`."""
    records = sorted(reference.glob(f"records/candidates/pretrained-*/{RECORD}"))
    for network in (each for path in records for each in read_typed(path, Networks).networks):
        folders = reference.glob(
            f"records/bound_curves/pretrained-seed-{network.seed}-*/{PUBLISHED}"
        )
        for folder in (each for each in folders if weights_path(each, network.name).exists()):
            model, prior = (
                ReluNetwork(*read_weights(weights_path(folder, name))).to_sequential()
                for name in (network.name, network.design.name)
            )
            splits = Splits(task, max(settings["prior_points"]), network.seed, torch.device("cpu"))
            options = {
                "choices": 10 ** settings["choices_exponent"],
                "discrete": settings["discrete"],
            }
            (x, y), oracles = splits.sample(network.size), ("global", "sparse")
            found = certify_each(model, x, y, prior, settings["delta"], oracles, **options)
            for oracle, certificate in found.items():
                what = f"seed {network.seed}, {network.name}, by {oracle}"
                stated = network.certificates[oracle].bound
                yield _result(what, stated, certificate.bound, _SEARCH_TOLERANCE)


def _result(what: str, stated: float, found: float, tolerance: float) -> Result:
    return what, stated, found, math.isclose(stated, found, rel_tol=tolerance)


def _formula(row: Mapping[str, str]) -> float | None:
    """`None` for a hold-out bound, whose row lacks the count of its choices."""
    if row["method"] == "theorem13":
        return sum(float(value) for name, value in row.items() if name.startswith("theorem13_"))
    if not row["log_settings"]:
        return None
    is_drawn, m = row["method"] == "drawn", int(row["sample_size"])
    names = ("sample_error", "log_ratio") if is_drawn else ("empirical_loss", "kl")
    loss, nats = (float(row[name]) for name in names)
    c = (nats + float(row["log_settings"]) + math.log(2 * math.sqrt(m) / float(row["delta"]))) / m

    def excess(b: float) -> float:
        return float(special.rel_entr(loss, b) + special.rel_entr(1 - loss, 1 - b)) - c

    top = 1 - 1e-15
    root = optimize.brentq(excess, loss, top) if loss < top and excess(top) > 0 else 1.0
    return min(1.0, root / (1 - float(row["p"] or 0)))
