"""Table 1's report: the table, every reading beside it, and the tables that explain them.

To add a reading, add an entry to `_COLUMNS`. A space that the config lists gets its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from biasbound.laws.estimate import Estimate
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.report.sheet import Sheet
from biasbound.report.table import NOT_RUN, Cell, Table, exactly, number, titled, whole, worded
from biasbound.studies.table1.records import (
    DescentBits,
    DivergedDescent,
    KernelBits,
    NetworkBits,
    SpaceBits,
    UpperBounds,
)
from biasbound.studies.table1.report import cells, headline
from biasbound.studies.table1.report.bridges import (
    kernel_bridge,
    kernel_details,
    network_bridge,
    network_details,
)
from biasbound.studies.table1.report.run import PublishedBits, Run

_CAPPED = "‡"


@dataclass(frozen=True)
class _Settings:
    published: dict[str, PublishedBits]  # by task
    spaces: list[tuple[str, str]] = field(default_factory=list)  # name and title
    network_sizes: str = ""


@dataclass(frozen=True)
class _Row:
    """One task. Its records are there only if it ran."""

    run: Run
    name: str
    published: PublishedBits
    upper_bound: float | None

    @property
    def task(self) -> TaskRecord:
        return self.run.tasks[self.name]

    @property
    def kernel(self) -> KernelBits:
        return self.run.kernels[self.name]

    @property
    def descent(self) -> DescentBits | None:
        return self.run.descents.get(self.name)

    @property
    def network(self) -> NetworkBits:
        return self.run.networks[self.name]


@dataclass(frozen=True)
class _Column:
    title: str
    cell: Callable[[_Row], Cell | str | None]
    always: bool = False  # whether it has a cell for a task that did not run
    is_result: bool = False  # then it reads "not run" there
    remarks: Callable[[_Row], list[str | None]] = lambda row: []  # for the task's note
    is_shown: Callable[[Run], object] = lambda run: True


def draw(sheet: Sheet) -> None:
    run, settings = Run(sheet), sheet.settings_as(_Settings)
    upper_bounds = sheet.record("upper_bounds/all", UpperBounds)
    spaces = list(_space_columns(sheet, settings.spaces))
    rows = {name: _Row(run, name, PublishedBits(), None) for name in run.tasks}
    more = [(each.title, {name: each.cell(row) for name, row in rows.items()}) for each in spaces]
    sheet.table("table1", headline.table1(run, settings.published, more))
    sheet.findings += headline.findings(run, settings.published, upper_bounds)
    sheet.checks += headline.checks(run, settings.network_sizes)
    sheet.table("table1_details", _details(run, settings, upper_bounds, spaces))
    sheet.table("kernel_bridge", kernel_bridge(run, settings.published))
    sheet.table("network_bridge", network_bridge(run, settings.published))
    sheet.table("kernel_details", kernel_details(run))
    sheet.table("network_details", network_details(run))


def _details(
    run: Run, settings: _Settings, upper_bounds: UpperBounds, spaces: list[_Column]
) -> Table:
    columns = [*_COLUMNS, *spaces]
    columns = [column for column in columns if column.is_shown(run)]
    rows, notes = [], []
    for name, title in run.titles.items():
        row = _Row(run, name, settings.published.get(name, PublishedBits()), upper_bounds.get(name))
        ran, absent = name in run.tasks, run.why_absent(name)
        rows.append(
            [
                column.cell(row) if ran or column.always else absent if column.is_result else None
                for column in columns
            ]
        )
        if ran:
            remarks = [remark for column in columns for remark in column.remarks(row)]
            notes += titled(title, [*remarks, _other_target(row)])
    return Table(
        "Every reading of Table 1, in bits unless marked. Published figures are quoted "
        "from Boopathy et al. (2024). Steps are those of the bridge tables; "
        f"{run.interval_brackets} hold 95% intervals.",
        [column.title for column in columns],
        rows,
        [
            cells.EXTRAPOLATION_NOTE,
            *run.resampling_notes(),
            *run.unfitted_notes(),
            *notes,
            *run.task_notes(),
            "The upper bound is a formula in published constants, not in this run's data.",
            *run.departure_notes("kernel", "descent", "network"),
        ],
    )


def _other_target(row: _Row) -> str | None:
    if row.published.target in (None, row.kernel.target):
        return None
    return f"The published figures are for the target {row.published.target:g}."


def _route(row: _Row) -> Cell | str:
    if (descent := row.descent) is None:
        return NOT_RUN
    if isinstance(descent, DivergedDescent):
        return "diverged"
    mark = _CAPPED if descent.n_test < row.task.n_test else ""
    resampled = row.run.descent_fits.get(row.name)
    return cells.authors_cell(descent.bridge[0].value, resampled, row.kernel.target, mark)


def _standardised(row: _Row) -> Cell | None:
    space = row.run.standardised.get(row.name)
    return cells.estimate_cell(space.fit) if space else None


def _is_subset(row: _Row) -> bool:
    return (row.kernel.solver.n_train, row.kernel.n_test) != (row.task.n_train, row.task.n_test)


def _exact(row: _Row) -> Cell:
    return cells.estimate_cell(row.kernel.estimate, _CAPPED if _is_subset(row) else "")


def _per_test_point(row: _Row) -> Cell | None:
    return cells.bits(row.kernel.bits_per_test_point) if row.kernel.estimate.is_resolved else None


def _kernel_remarks(row: _Row) -> list[str | None]:
    kernel, descent, solver = row.kernel, row.descent, row.kernel.solver
    remarks = [kernel.infinite_reason]
    if _is_subset(row):
        remarks.append(
            f"{_CAPPED} The kernel space used the first {solver.n_train:,} training and "
            f"{kernel.n_test:,} test points."
        )
    if descent and descent.n_test < kernel.n_test:
        exact = f", where the exact value is {cells.bits_text(descent.exact_bits)} bits"
        remarks.append(
            f"{_CAPPED} The paper's route used the first {descent.n_test:,} test points"
            f"{exact * kernel.estimate.is_resolved}."
        )
    if solver.jitter:
        remarks.append(f"The kernel matrix is singular and took a jitter of {solver.jitter:g}.")
    if not kernel.estimate.is_resolved:
        remarks.append("Rounding or jitter decides the kernel space's bits: see kernel_details.")
    return [*remarks, _solver_remark(kernel.estimate)]


def _solver_remark(estimate: Estimate) -> str | None:
    if not estimate.is_resolved or (error := estimate.solver_error or 0) < 0.5:
        return None
    return f"The solver estimates its error in the exact value at {worded(error, 2)} bits."


def _failures(network: NetworkBits) -> list[str | None]:
    remarks: list[str | None] = []
    if network.diverged or network.collapsed:
        remarks.append(
            f"Of {network.fit.sample_size} networks, {network.diverged} diverged and "
            f"{network.collapsed} did hardly better than a constant, or worse."
        )
    if network.pooled and network.median is not None:
        losses = f"{worded(network.median)}, and a constant's {worded(network.constant_loss)}"
        remarks.append(f"The networks learned little or nothing: their median loss is {losses}.")
    return remarks


def _network_remarks(row: _Row) -> list[str | None]:
    network, remarks = row.network, _failures(row.network)
    if network.fit.warnings:
        remarks.append(
            "The network fit has warnings, listed in network_details. With the worst "
            f"{network.censored.share:.0%} of losses censored it gives "
            f"{cells.estimate_cell(network.censored).text}."
        )
    return remarks


def _standardised_remarks(row: _Row) -> list[str | None]:
    """With the fit's warnings in full, since network_details has no row for it."""
    if (space := row.run.standardised.get(row.name)) is None:
        return []
    fit = cells.cautioned(space.fit, row.task, space.median, row.task.n_test)
    return [*titled("On standardised inputs", [*_failures(space), *fit.warnings])]


_COLUMNS = (
    _Column("Task", lambda row: row.run.titles[row.name], always=True),
    _Column("Train points", lambda row: whole(row.task.n_train)),
    _Column("Test points", lambda row: whole(row.task.n_test)),
    _Column("Target MSE", lambda row: exactly(row.kernel.target)),
    _Column("Upper bound, published", lambda row: exactly(row.published.upper_bound), always=True),
    _Column("Upper bound, computed", lambda row: number(row.upper_bound), always=True),
    _Column("Kernel, published", lambda row: exactly(row.published.kernel), always=True),
    _Column("Kernel, paper's route (step 1, nats)", _route, is_result=True),
    _Column("Kernel, exact (step 6)", _exact, is_result=True, remarks=_kernel_remarks),
    _Column("Kernel, exact, per test point", _per_test_point),
    _Column("Network, published", lambda row: exactly(row.published.network), always=True),
    _Column(
        "Network, fitted (step 4)",
        lambda row: cells.estimate_cell(row.network.fit),
        is_result=True,
        remarks=_network_remarks,
    ),
    _Column(
        "Network on standardised inputs, fitted",
        _standardised,
        is_result=True,
        remarks=_standardised_remarks,
        is_shown=lambda run: run.standardised,
    ),
    _Column(
        "Network, with no fit",
        lambda row: cells.estimate_cell(row.run.ranges[row.name].at_target),
        is_shown=lambda run: run.ranges,
    ),
    *(
        _Column(
            title,
            lambda row, space=space: row.run.limit_cell(row.name, space, row.kernel.target),  # type: ignore[misc]
            is_result=True,
            is_shown=lambda run: run.limits,
        )
        for space, title in cells.LIMITS.items()
    ),
)


def _space_columns(sheet: Sheet, spaces: list[tuple[str, str]]) -> Iterator[_Column]:
    records = sheet.records("space", SpaceBits)
    titles = [*(column.title for column in _COLUMNS), *(title for _, title in spaces)]
    for name, title in spaces:
        heading = title if titles.count(title) == 1 else f"{title} ({name})"
        yield _space_column(records, name, heading)


def _space_column(records: dict[str, SpaceBits], name: str, title: str) -> _Column:
    def cell(row: _Row) -> Cell | None:
        record = records.get(f"{row.name}/{name}")
        return cells.estimate_cell(record.estimate) if record else None

    def remarks(row: _Row) -> list[str | None]:
        if (record := records.get(f"{row.name}/{name}")) is None:
            return []
        estimate = record.estimate
        said = [estimate.reason, *estimate.warnings, _solver_remark(estimate)]
        return [*titled(f"For {title}", said)]

    return _Column(title, cell, always=True, is_result=True, remarks=remarks)
