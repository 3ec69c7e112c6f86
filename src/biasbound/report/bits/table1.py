"""Table 1: the bits that each task needs. The tables that explain it are drawn with it."""

import math

from biasbound.report.bits import cells
from biasbound.report.bits.bridges import kernel_bridge, network_bridge
from biasbound.report.bits.details import kernel_details, network_details
from biasbound.report.sheet import Sheet
from biasbound.report.table import NOT_RUN, Cell, Table, exactly, number, whole, worded
from biasbound.support.records import Record

_CAPPED = "‡"
_COLUMNS = (
    "Task",
    "Train points",
    "Test points",
    "Target MSE",
    "Upper bound, published",
    "Upper bound, computed",
    "Kernel, published",
    "Kernel, paper's route (step 1, nats)",
    "Kernel, exact (step 6)",
    "Kernel, exact, per test point",
    "Network, published",
    "Network, fitted (step 4)",
)


def draw(sheet: Sheet) -> None:
    sheet.table("table1", table1(sheet))
    sheet.table("kernel_bridge", kernel_bridge(sheet))
    sheet.table("network_bridge", network_bridge(sheet))
    sheet.table("kernel_details", kernel_details(sheet))
    sheet.table("network_details", network_details(sheet))


def table1(sheet: Sheet) -> Table:
    titles, published = sheet.settings["titles"], sheet.settings["published"]
    tasks, kernels, descents, networks = map(
        sheet.records, ("task", "kernel", "descent", "network")
    )
    upper_bounds = sheet.record("upper_bounds/all")
    rows: list[list[Cell | str | None]] = []
    notes = []
    for name, title in titles.items():
        quoted = {key: exactly(value) for key, value in published.get(name, {}).items()}
        bounds = [quoted.get("upper_bound"), number(upper_bounds.get(name))]
        if name not in tasks:
            kernel_cells = [quoted.get("kernel"), NOT_RUN, NOT_RUN, None]
            rows.append(
                [title, None, None, None, *bounds, *kernel_cells, quoted.get("network"), NOT_RUN]
            )
            continue
        task, kernel, descent, network = (
            tasks[name],
            kernels[name],
            descents.get(name),
            networks[name],
        )
        rows.append(
            [
                title,
                whole(task["n_train"]),
                whole(task["n_test"]),
                exactly(kernel["target"]),
                *bounds,
                quoted.get("kernel"),
                _route(descent, task),
                *_exact(kernel, task),
                quoted.get("network"),
                cells.fitted(network["fit"]),
            ]
        )
        remarks = [*_kernel_remarks(task, kernel, descent), *_network_remarks(network)]
        if name in published and published[name]["target"] != kernel["target"]:
            remarks.append(
                f"The published figures are for the target {published[name]['target']:g}."
            )
        notes += cells.titled(title, remarks)
    return Table(
        "Table 1. Inductive bias that each task needs, in bits. Published figures are quoted "
        "from Boopathy et al. (2024). Steps are those of the bridge tables; brackets hold 95% "
        "intervals.",
        _COLUMNS,
        rows,
        [
            cells.EXTRAPOLATION_NOTE,
            *notes,
            *cells.task_notes(sheet),
            "The upper bound is a formula in published constants, not in this run's data.",
            *cells.departure_notes(sheet, "kernel", "descent", "network"),
        ],
        keys=("Task",),
        compared=(_COLUMNS[7], _COLUMNS[8], _COLUMNS[11]),
    )


def _is_subset(kernel: Record, task: Record) -> bool:
    return (kernel["details"]["n_train"], kernel["n_test"]) != (task["n_train"], task["n_test"])


def _exact(kernel: Record, task: Record) -> list[Cell | None]:
    """In all, and per test point."""
    mark = _CAPPED if _is_subset(kernel, task) else ""
    if math.isinf(kernel["error_bits"]):
        return [Cell(f"unresolved{mark}"), None]
    return [cells.bits(kernel["bits"], mark), cells.bits(kernel["bits_per_test_point"])]


def _route(descent: Record | None, task: Record) -> Cell | str | None:
    if descent is None:
        return NOT_RUN
    if "failure" in descent:
        return "diverged"
    mark = _CAPPED if descent["n_test"] < task["n_test"] else ""
    return cells.bits(descent["bridge"][0]["value"], mark)


def _kernel_remarks(task: Record, kernel: Record, descent: Record | None) -> list[str]:
    details, remarks = kernel["details"], [kernel["infinite_reason"]]
    if _is_subset(kernel, task):
        remarks.append(
            f"{_CAPPED} The kernel space used the first {details['n_train']:,} training and "
            f"{kernel['n_test']:,} test points."
        )
    if descent and descent["n_test"] < kernel["n_test"]:
        remarks.append(
            f"{_CAPPED} The paper's route used the first {descent['n_test']:,} test points, where "
            f"the exact value is {cells.bits_text(descent['exact_bits'])} bits."
        )
    if details["jitter"]:
        remarks.append(f"The kernel matrix is singular and took a jitter of {details['jitter']:g}.")
    if math.isinf(kernel["error_bits"]):
        remarks.append("Rounding or jitter decides the kernel space's bits: see kernel_details.")
    elif kernel["error_bits"] >= 0.5:
        error = worded(kernel["error_bits"], 2)
        remarks.append(f"The solver estimates its error in the exact value at {error} bits.")
    return remarks


def _network_remarks(network: Record) -> list[str]:
    count, remarks = network["fit"]["sample_size"], []
    if network["diverged"] or network["collapsed"]:
        remarks.append(
            f"Of {count} networks, {network['diverged']} diverged and {network['collapsed']} did "
            "hardly better than a constant, or worse."
        )
    if network["pooled"]:
        losses = f"{worded(network['median'])}, and a constant's {worded(network['constant_loss'])}"
        remarks.append(f"The networks learned little or nothing: their median loss is {losses}.")
    if network["fit"]["warnings"]:
        remarks.append(
            "The network fit has warnings, listed in network_details. With the worst "
            f"{network['censored']['share']:.0%} of losses censored it gives "
            f"{cells.fitted(network['censored']).text}."
        )
    return remarks
