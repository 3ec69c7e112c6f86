"""losses.csv and bits.csv, a row for each observation. docs/workflow.md has the columns."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from biasbound.laws.estimate import Estimate
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.report.sheet import Sheet
from biasbound.report.table import Values
from biasbound.studies.table1.loss_records import Networks, SpaceLaw
from biasbound.studies.table1.records import (
    DescentBits,
    DivergedDescent,
    KernelBits,
    NetworkBits,
    SpaceBits,
)
from biasbound.studies.table1.report.cells import cautioned

_STANDARDISED = "network-standardised"
_LOSSES = ("task", "space", "seed", "loss", "error", "index", "source")
_BITS = (
    *("task", "space", "target", "bits", "low", "high", "method", "extrapolated", "resolved"),
    *("standard_error", "solver_error", "count", "sample_size", "count_bits", "test_points"),
    *("model", "source", "reason", "warnings"),
)


@dataclass(frozen=True)
class _LossesSettings:
    seed: int


def losses(sheet: Sheet) -> None:
    write_losses(sheet, _loss_rows(sheet))


def bits(sheet: Sheet) -> None:
    write_bits(sheet, _bits_rows(sheet), "The bits of each space at its task's target.")


def write_losses(sheet: Sheet, rows: Iterable[Values]) -> None:
    """A row has the run's seed unless it names its own."""
    seed = sheet.settings_as(_LossesSettings).seed
    seeded = _by_task({"seed": seed, **row} for row in rows)
    sheet.data("losses", _LOSSES, seeded, "The test loss of every drawn hypothesis.")


def write_bits(sheet: Sheet, rows: Iterable[Values], caption: str) -> None:
    sheet.data("bits", _BITS, _by_task(rows), caption)


def _by_task(rows: Iterable[Values]) -> list[Values]:
    """With each task's rows together, in the order in which they came."""
    tasks: dict[str, list[Values]] = {}
    for row in rows:
        tasks.setdefault(row["task"], []).append(row)
    return [row for own in tasks.values() for row in own]


def loss_row(task: str, space: str, source: str, **values: Any) -> Values:
    return {"task": task, "space": space, "source": source, **values}


def _loss_rows(sheet: Sheet) -> Iterator[Values]:
    networks: dict[tuple[str, str], dict[int, Values]] = {}
    for name, space in (("networks", "network"), ("standardised", _STANDARDISED)):
        for label, part in sheet.records(name, Networks).items():
            task = label.partition("/")[0]
            own = networks.setdefault((task, space), {})
            for each in part.networks:  # parts may come in any order
                values = {"index": each.index, "loss": each.loss, "error": each.error_rate}
                own[each.index] = loss_row(task, space, "network", **values)
    for own in networks.values():
        yield from (own[index] for index in sorted(own))
    for label, law in sheet.records("space", SpaceLaw).items():
        task, name = label.split("/", 1)
        for index, loss in enumerate(law.losses):
            known = index if law.is_in_order else None
            yield loss_row(task, name, "spaces", seed=law.seed, index=known, loss=loss)


def _bits_rows(sheet: Sheet) -> Iterator[Values]:
    kernels, tasks = sheet.records("kernel", KernelBits), sheet.records("task", TaskRecord)
    for task, kernel in kernels.items():
        estimate = cautioned(kernel.estimate, tasks[task], kernel.mean, kernel.n_test)
        yield bits_row(task, "kernel", "kernel", estimate, test_points=kernel.n_test)
    for task, descent in sheet.records("descent", DescentBits).items():
        estimate = _descent_estimate(descent, kernels[task].target if task in kernels else math.nan)
        yield bits_row(task, "descent", "descent", estimate, test_points=descent.n_test)
    for task, network in sheet.records("network", NetworkBits).items():
        fit = cautioned(network.fit, tasks[task], network.median, tasks[task].n_test)
        # A record of release 0.1.0 does not name its method.
        yield bits_row(
            task, "network", "network", fit if network.fit.scale else replace(fit, method="count")
        )
    for task, network in sheet.records("standardised", NetworkBits).items():
        fit = cautioned(network.fit, tasks[task], network.median, tasks[task].n_test)
        yield bits_row(task, _STANDARDISED, "network", fit)
    for label, space in sheet.records("space", SpaceBits).items():
        task, name = label.split("/", 1)
        yield bits_row(task, name, "spaces", space.estimate)


def bits_row(task: str, space: str, source: str, estimate: Estimate, **more: Any) -> Values:
    row = {**asdict(estimate), "task": task, "space": space, "source": source, **more}
    row |= {"resolved": estimate.is_resolved, "warnings": " ".join(estimate.warnings)}
    return row if estimate.is_resolved else {**row, "bits": None, "low": None, "high": None}


def _descent_estimate(descent: DescentBits, kernel_target: float) -> Estimate:
    """Of the law that Algorithm 1 ended with: step 5 of the bridge."""
    target = descent.target or kernel_target
    if isinstance(descent, DivergedDescent):
        return Estimate(target, math.nan, method="exact", reason=descent.failure)
    return Estimate(
        target,
        descent.own_bits,
        method="exact",
        reason=descent.own_infinite_reason,
        warnings=tuple(descent.solver.warnings),
    )
