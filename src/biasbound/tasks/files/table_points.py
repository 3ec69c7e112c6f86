"""Which of a table's columns are the labels, which the features, and which neither."""

import re

import numpy as np

from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files.columns import Column, find_column, fold, listed
from biasbound.tasks.files.labels import check_finite, parse_labels
from biasbound.tasks.files.points import Points, Reading
from biasbound.tasks.files.sources import Source
from biasbound.tasks.files.table import Table

_LABEL_NAMES = ("label", "class", "target")
_IDENTIFIER = re.compile(r"id|idx|index|level_0|row|row ?(id|number)|\.\.\.1")
# Fewer rows may count up, or be distinct, by chance.
_FEWEST_TELLING_ROWS = 5


def read_table_points(source: Source, reading: Reading, like: Points | None = None) -> Points:
    """`like` is the training table, when this is the test table."""
    table = Table(source, reading.table, reading.labels or _LABEL_NAMES)
    labels = _label_columns(table, reading, like)
    unmatched: dict[str, SettingError] = {}
    kept = _find_each(table, reading.keep, "--keep", unmatched)
    index = [column for column in table.layout.index if column not in (*kept, *labels)]
    left_out = {*labels, *index, *_find_each(table, reading.ignore, "--ignore", unmatched)}
    features = [column for column in table.columns if column not in left_out]
    if not features:
        raise DataError(
            f"{table.name} has no column besides the label; if its cells were not told apart, "
            "pass --separator"
        )
    cells = table.read(features, labels, features=True)
    check_finite(table, cells.numbers, cells.rows, features)
    kind = "regression" if len(labels) > 1 else reading.kind
    y = [
        parse_labels(table, column, texts, cells.rows, kind, column in kept)
        for column, texts in zip(labels, cells.texts, strict=True)
    ]
    notes = [*table.notes]
    notes += [f"{table.name}: column {c} is a saved row index and was left out." for c in index]
    if like is None:
        notes += _counter_notes(table, cells.numbers, features, kept)
    return Points(
        x=cells.numbers,
        y=y[0] if len(y) == 1 else np.stack(y, axis=1).astype(np.float64),
        file=table.name,
        label_name=f"column {listed(labels)}",
        notes=notes,
        features=features,
        labels=labels,
        rows=cells.rows,
        unmatched=unmatched,
    )


def _label_columns(table: Table, reading: Reading, like: Points | None) -> list[Column]:
    wanted = reading.labels
    if like and table.layout.has_header and all(column.name for column in like.labels):
        # A number, or the default, meant a place in the training file; the order may differ here.
        wanted = tuple(column.name for column in like.labels)
    if wanted:
        labels = [find_column(table.columns, name, "--label", table.name) for name in wanted]
        if len(set(labels)) < len(labels):
            raise SettingError("--label names the same column twice")
        if len(labels) > 1 and reading.kind == "classification":
            raise SettingError("several --label columns are the outputs of a regression only")
        return labels
    last = table.columns[-1]
    labels = [column for column in table.columns if fold(column.name) in _LABEL_NAMES]
    labels += [last] if fold(last.name) == "y" else []  # elsewhere y is a coordinate
    if len(labels) != 1:
        raise SettingError(
            f"say which column of {table.name} holds the labels, such as --label "
            f"{(labels or [last])[-1].as_option}. It has {listed(table.columns)}"
        )
    table.notes.append(f"The labels are in column {labels[0]} (--label).")
    return labels


def _find_each(
    table: Table, names: tuple[str, ...], option: str, unmatched: dict[str, SettingError]
) -> list[Column]:
    """Only one of the two tables need have the column, so the caller judges those not found."""
    found = []
    for name in names:
        try:
            found.append(find_column(table.columns, name, option, table.name))
        except SettingError as error:
            unmatched[name] = error
    return found


def _counter_notes(
    table: Table, x: np.ndarray, features: list[Column], kept: list[Column]
) -> list[str]:
    """A row number among the features gives away the labels of a file that is sorted by them."""
    if len(x) < _FEWEST_TELLING_ROWS:
        return []
    notes: list[str] = []
    starts_counting = (np.diff(x[:_FEWEST_TELLING_ROWS], axis=0) == 1).all(axis=0)
    for place, column in enumerate(features):
        is_named_so = bool(column.name and _IDENTIFIER.fullmatch(fold(column.name)))
        if column in kept or not (is_named_so or starts_counting[place]):
            continue
        values, option = x[:, place], column.as_option
        counts = bool((np.diff(values) == 1).all())
        identifies = (values == values.round()).all() and len(np.unique(values)) == len(values)
        if (is_named_so and identifies) or (counts and not column.name and len(features) > 1):
            raise DataError(
                f"{table.name}: column {column} looks like a row index. Pass --ignore {option} to "
                f"leave it out, or --keep {option} if it is a feature"
            )
        if counts and not notes:
            notes.append(
                f"Column {column} counts the rows and was used as a feature; if it is an index, "
                f"pass --ignore {option}."
            )
    return notes
