"""Does the order by bits predict the order of the same architectures, really trained?"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
from scipy.stats import kendalltau

from biasbound.laws.estimate import Estimate
from biasbound.report.records.architectures import Candidate, Usefulness
from biasbound.report.table import Cell, Row, Table, exactly, number, whole, worded

# Each is higher for a better architecture.
_SCORES: dict[str, Callable[[Candidate], float]] = {
    "Bits at the target": lambda each: -each.bits[0].bits,
    "Bits for no error": lambda each: -each.bits[1].bits,
    "LogME": lambda each: each.logme,
    "Mean's accuracy": lambda each: each.mean_accuracy,
    "Marginal likelihood": lambda each: each.log_likelihood,
}
_WITH_UNITS = {
    "Mean's accuracy": "Mean's accuracy (%)",
    "Marginal likelihood": "ln marginal likelihood per target value",
}
_FEWEST_RANKED = 3


def bits_cell(estimate: Estimate) -> Cell:
    bits, error = estimate.bits, estimate.standard_error or 0.0
    text = worded(bits)
    if math.isfinite(bits) and math.isfinite(error):
        text = (
            "under 0.01" if bits + 2 * error < 0.01 else f"{worded(bits, 4)} ± {worded(error, 1)}"
        )
    collapsed = bool(estimate.warnings)
    extra = {"standard error": error, "collapsed": collapsed}
    return Cell(text + " (collapsed)" * collapsed, bits, extra)


def warnings_of(estimates: Iterable[Estimate]) -> list[str]:
    return list(dict.fromkeys(line for estimate in estimates for line in estimate.warnings))


def ranks(tasks: Mapping[str, Usefulness], pretrained: Collection[str], notes: list[str]) -> Table:
    rows: list[Row] = []
    for title, record in tasks.items():
        groups = {"All": list(record.candidates.values())}
        on_pixels = [each for name, each in record.candidates.items() if name not in pretrained]
        if _FEWEST_RANKED <= len(on_pixels) < len(record.candidates):
            groups["Not pretrained"] = on_pixels
        for group, candidates in groups.items():
            taus = (_tau(list(map(score, candidates)), candidates) for score in _SCORES.values())
            rows.append([title, group, whole(len(candidates)), *taus])
    return Table(
        "Kendall's tau between the order of architectures by each score and their order when "
        "trained: 1 is the same order, and 0 no relation. In brackets, its range over single runs.",
        ("Task", "Spaces", "Count", *_SCORES),
        rows,
        [
            "Among n architectures, one swapped pair moves tau by 4 / (n (n - 1)): 0.04 for 10, "
            "and 0.13 for 6. Differences of a pair or two say little.",
            "Bits and the mean hypothesis's accuracy use some test points, and the trained "
            "networks are tested on the others. LogME and the marginal likelihood use training "
            "points only. LogME scores what the last layer takes, before training.",
            *_collapses(tasks),
            *notes,
        ],
        keys=("Task", "Spaces", "Count"),
        compared=("Bits at the target", "LogME"),
    )


def scores(tasks: Mapping[str, Usefulness], spaces: Mapping[str, str], notes: list[str]) -> Table:
    rows: list[Row] = []
    for title, record in tasks.items():
        for name, space in spaces.items():
            each = record.candidates[name]
            trained = 100 * np.array(each.trained_accuracies)
            spread = f" ({trained.min():.2f} to {trained.max():.2f})" * (len(trained) > 1)
            scored = each.logme, 100 * each.mean_accuracy, each.log_likelihood
            result = Cell(f"{trained.mean():.2f}{spread}", float(trained.mean()))
            cells = [*map(bits_cell, each.bits), *map(number, scored), exactly(each.learning_rate)]
            rows.append([title, space, *cells, result])
    sizes = [
        f"{title}: {record.n_train:,} training points, {record.n_scored:,} test points for the "
        f"scores and the learning rate, and {record.n_other:,} others for the trained accuracy. "
        f"The target is {100 * next(iter(record.candidates.values())).bits[0].target:g}%."
        for title, record in tasks.items()
    ]
    columns = [_WITH_UNITS.get(name, name) for name in _SCORES]
    return Table(
        "The scores behind Kendall's tau, and the accuracy of each architecture when trained at a "
        "finite width by AdamW on the squared error: the mean of its runs, and their range.",
        ("Task", "Space", *columns, "Learning rate", "Trained accuracy (%)"),
        rows,
        [*sizes, *_collapses(tasks), *notes],
    )


def _collapses(tasks: Mapping[str, Usefulness]) -> list[str]:
    return [
        f"{title}, {name}: {line}"
        for title, record in tasks.items()
        for name, each in record.candidates.items()
        for line in warnings_of(each.bits)
    ]


def _tau(scores: list[float], candidates: Sequence[Candidate]) -> Cell:
    runs = np.array([each.trained_accuracies for each in candidates])
    tau, *singles = (kendalltau(scores, of).statistic for of in (runs.mean(axis=1), *runs.T))
    if math.isnan(tau):
        return Cell("undefined")
    low, high = float(np.min(singles)), float(np.max(singles))
    spread = f" ({low:.2f} to {high:.2f})" * (len(singles) > 1)
    return Cell(f"{tau:.2f}{spread}", float(tau), {"lowest": low, "highest": high})
