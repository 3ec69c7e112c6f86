"""A table of true and predicted classes, as any framework can write one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files.columns import Column, find_column, fold, listed
from biasbound.tasks.files.dialect import TableFormat
from biasbound.tasks.files.formats import open_table
from biasbound.tasks.files.labels import normal_label
from biasbound.tasks.files.numerals import TRUTH_VALUES, StoredNumber, is_missing, parse_number
from biasbound.tasks.files.sources import Source
from biasbound.tasks.files.summaries import is_summary_name, naming_columns
from biasbound.tasks.files.table import DataTable, shown

_NAMES = {
    "--label": ("label", "labels", "class", "target", "y", "y_true", "true", "truth", "actual"),
    "--prediction": ("prediction", "predictions", "predicted", "pred", "y_pred", "y_hat", "yhat"),
}


@dataclass(frozen=True)
class Predictions:
    wrong: np.ndarray  # for each row
    notes: list[str]


def read_predictions(
    path: Path, label: str | None, prediction: str | None, stated: TableFormat
) -> Predictions:
    """3 and 3.0 are one class. A missing prediction counts as wrong."""
    given = dict(zip(_NAMES, (label, prediction), strict=True))
    wanted = [name for option, own in given.items() for name in ([own] if own else _NAMES[option])]
    table = open_table(Source(path), stated, wanted)
    columns = _columns(table, given)
    naming = naming_columns(table, columns)
    cells = table.read([], [*columns, *naming])
    if not len(cells.rows):
        raise DataError(f"{table.name} has no rows")
    labels, guesses = (
        _classes(table, column, cells.texts[column], cells.rows) for column in columns
    )
    # Its two counts would agree, and so pass for a right answer.
    if labels.count(labels[-1]) == 1 and any(is_summary_name(cells.texts[c][-1]) for c in naming):
        raise DataError(
            f"{table.name}, row {cells.rows[-1]} looks like a summary of the others. Delete it, or "
            "rename it if it is a point"
        )
    if mistaken := {column.name for column in columns if column.name} & {*labels, *guesses}:
        raise DataError(
            f"{table.name}: {shown(min(mistaken))} is both a column's name and a class. If the "
            "first row is a point, pass --no-header; if not, rename the column"
        )
    spellings: dict[object, str] = {}
    for cell, name in dict(zip(cells.texts[columns[0]], labels, strict=True)).items():
        text = re.sub(r"[.,]0*$", "", normal_label(cell)).lower()
        if spellings.setdefault(name, text) != text:
            raise DataError(
                f"{table.name}: the labels {shown(spellings[name])} and {shown(cell)} are the same "
                "number. Write them one way, or as words if they are two classes"
            )
    if "" in labels:
        where = table.where(cells.rows[labels.index("")], columns[0])
        raise DataError(f"{where}: the label is missing. Fill it in")
    notes = [
        *table.notes,
        f"The labels are in column {columns[0]}, the predictions in {columns[1]}.",
    ]
    if strange := sorted({repr(guess) for guess in set(guesses) - set(labels)}):
        notes.append(f"No label is {listed(strange)}, so those predictions count as errors.")
    # Two cells that both say NA may be a class, or may be a row that was never filled in.
    if blank := sorted(name for name in set(labels) if isinstance(name, str) and is_missing(name)):
        notes.append(f"Rows with the label {listed(blank)}, which may be missing, count as errors.")
    pairs = zip(labels, guesses, strict=True)
    return Predictions(np.array([true != guess or true in blank for true, guess in pairs]), notes)


def _columns(table: DataTable, given: dict[str, str | None]) -> list[Column]:
    found: dict[str, list[Column]] = {}
    for option, name in given.items():
        usual = [column for column in table.columns if fold(column.name) in _NAMES[option]]
        found[option] = (
            usual if name is None else [find_column(table.columns, name, option[2:], table.name)]
        )
    if len(table.columns) == 2 and not table.has_header:  # either order gives one count
        for option, columns in found.items():
            taken = [column for each in found.values() for column in each]
            found[option] = columns or [each for each in table.columns if each not in taken][:1]
    for option, columns in found.items():
        if len(columns) != 1:
            raise SettingError(
                f"say which column of {table.name} holds the {option[2:]}s, with {option}. It has "
                f"{listed(table.columns)}"
            )
    if found["--label"] == found["--prediction"]:
        raise SettingError("--label and --prediction name the same column")
    return [columns[0] for columns in found.values()]


def _classes(
    table: DataTable, column: Column, cells: Sequence[str], rows: np.ndarray
) -> list[object]:
    classes: dict[str, object] = {}
    for cell in dict.fromkeys(cells):
        text = normal_label(cell)
        mark = "." if isinstance(cell, StoredNumber) else table.decimal or "."
        number = TRUTH_VALUES.get(text.lower(), parse_number(text, mark))
        if number is None and table.decimal is None:
            number = parse_number(text, ",")
        if number is None or not abs(number) < 2**53:  # beyond that, different numbers would merge
            classes[cell] = text
        elif number % 1:
            raise DataError(
                f"{table.where(rows[cells.index(cell)], column)}: {shown(cell)} is a fraction, not "
                "a class. Turn a probability into a class, with a threshold fixed beforehand"
            )
        else:
            classes[cell] = int(number)
    return [classes[cell] for cell in cells]
