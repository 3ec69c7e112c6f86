"""The report that compares architectures by their bits for an accuracy."""

from collections.abc import Iterable
from dataclasses import dataclass

from biasbound.laws.estimate import Estimate
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.report.sheet import Sheet
from biasbound.report.spaces.cells import bits_cell, warnings_of
from biasbound.report.spaces.curves import draw_curves
from biasbound.report.style import literal, panels
from biasbound.report.table import (
    Cell,
    Row,
    Table,
    departure_notes,
    exactly,
    number,
    titled,
    whole,
    worded,
)
from biasbound.studies.architectures.records import ArchitectureBits
from biasbound.studies.table2.report import PublishedModel


@dataclass(frozen=True)
class _Settings:
    titles: dict[str, str]  # of the tasks
    spaces: dict[str, str]  # their titles
    published: dict[str, list[PublishedModel]]  # by task, in the order of the record's estimates
    compared: list[str]  # TASK/SPACE, in the order of the rows
    notes: dict[str, str]  # by task
    departures: dict[str, list[str]]  # from the reference run, under "bits"


def draw(sheet: Sheet) -> None:
    settings = sheet.settings_as(_Settings)
    loaded, measured = sheet.records("task", TaskRecord), sheet.records("bits", ArchitectureBits)

    def notes(tasks: Iterable[str]) -> list[str]:
        lines = departure_notes(settings.departures["bits"])
        for task in tasks:
            lines += titled(settings.titles[task], [*loaded[task].notes, settings.notes.get(task)])
        return lines

    by_task: dict[str, dict[str, ArchitectureBits]] = {}
    for label in filter(measured.__contains__, settings.compared):
        task, space = label.split("/")
        by_task.setdefault(task, {})[space] = measured[label]
    if by_task:
        sheet.table("architectures", _spaces(by_task, settings, notes(by_task)))
        _draw_curves(sheet, by_task, settings)
    if published := sheet.records("published", ArchitectureBits):
        sheet.table("table2_accuracy", _published(published, settings, notes(published)))


def _spaces(
    by_task: dict[str, dict[str, ArchitectureBits]], settings: _Settings, notes: list[str]
) -> Table:
    rows: list[Row] = []
    for task, records in by_task.items():
        for space, record in records.items():
            (estimate,) = record.estimates
            rows.append(
                [
                    settings.titles[task],
                    _percent(estimate.target),
                    settings.spaces[space],
                    _percent(record.mean_accuracy),
                    bits_cell(estimate.with_error(record.filter_error)),
                    _per_point(estimate, record),
                    number(record.filter_error, 2),
                    whole(record.n_train),
                    whole(record.n_test),
                ]
            )
    columns = "Task", "Target (%)", "Space", "Mean's accuracy (%)", "Bits", "Per test point"
    estimates = [each.estimates[0] for records in by_task.values() for each in records.values()]
    return Table(
        "Bits that each architecture needs to reach a test accuracy, at infinite width. Fewer bits "
        "mean more of the inductive bias that the task needs.",
        (*columns, "Filter error", "Train points", "Test points"),
        rows,
        [
            "The ± is one standard error, of the simulation and the random filters together. The "
            "filter error is the standard deviation of the bits over three draws of those. Neither "
            "covers the choice of the training and test points, which are each task's first.",
            *warnings_of(estimates),
            *notes,
        ],
        keys=("Task", "Target (%)", "Space"),
        compared=("Per test point",),
    )


def _published(
    records: dict[str, ArchitectureBits], settings: _Settings, notes: list[str]
) -> Table:
    rows: list[Row] = []
    for task, record in records.items():
        for model, estimate in zip(settings.published[task], record.estimates, strict=True):
            quoted = exactly(model.error, "?" * model.unsure), exactly(model.bits)
            ours = bits_cell(estimate), _per_point(estimate, record)
            rows.append([settings.titles[task], model.model, *quoted, *ours])
    spaces = [
        f"{settings.titles[task]}: {record.n_train:,} training and {record.n_test:,} test points, "
        f"where the mean hypothesis has an error of {worded(100 - 100 * record.mean_accuracy)}%."
        for task, record in records.items()
    ]
    return Table(
        "Table 2, with each published error rate read as an accuracy: the bits that the model "
        "brings over the paper's network at infinite width. Errors and published bits are quoted.",
        ("Task", "Model", "Published error (%)", "Published bits", "Ours", "Ours, per test point"),
        rows,
        [
            "The paper takes an error rate for a mean squared error, so its bits measure another "
            "event, and need not agree. The published models had whole training sets, and some "
            "augmentation: our bits count what those bring too. A ? marks an error rate that is "
            "unconfirmed or one of several; Table 2 has the sources.",
            "A typical hypothesis is less accurate than the mean one, so a model can bring bits "
            "without beating the mean. An error rate is rounded down to whole test points, so "
            "close rates can have the same bits.",
            *spaces,
            *warnings_of(at for record in records.values() for at in record.estimates),
            *notes,
        ],
        keys=("Task", "Model"),
        compared=("Ours, per test point",),
    )


def _draw_curves(
    sheet: Sheet, by_task: dict[str, dict[str, ArchitectureBits]], settings: _Settings
) -> None:
    figure, all_axes = panels(len(by_task), columns=3, height=2.8)
    for axes, (task, records) in zip(all_axes, by_task.items(), strict=True):
        curves = {
            settings.spaces[space]: {at.target: at for at in (*each.curve, *each.estimates)}
            for space, each in records.items()
        }
        draw_curves(axes, curves, {})
        axes.set_title(literal(settings.titles[task]))
    handles = all_axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2 if len(by_task) == 1 else 5)
    sheet.figure(
        "architectures",
        figure,
        "Bits against the test accuracy to be reached, for each space. Straight lines join the "
        "measured points. A logarithmic axis is linear up to 10 bits.",
    )


def _per_point(estimate: Estimate, record: ArchitectureBits) -> Cell:
    share = estimate.bits / record.n_test
    return Cell(f"{share:.4f}", share)


def _percent(share: float) -> Cell:
    return Cell(f"{100 * share:.2f}", 100 * share)
