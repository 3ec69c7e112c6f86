"""Which of a table's columns are the labels, which the features, and which neither."""

import re

import numpy as np

from biasbound.support.advice import option
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column, find_column, fold, listed, name_words
from biasbound.tasks.files.labels import normal_label, parse_labels
from biasbound.tasks.files.numerals import TRUTH_VALUES, is_missing, is_number
from biasbound.tasks.files.points import Points, Reading
from biasbound.tasks.files.summaries import naming_columns, without_summaries
from biasbound.tasks.files.table import Cells, DataTable, check_same_decimal

LABEL_NAMES = ("label", "class", "target")
_EVERY_CATEGORICAL = "auto"
_ROW_INDEX = re.compile(r"id|idx|index|level_0|row|row ?(id|number)|\.\.\.1")
_SAMPLE_NUMBER = re.compile(
    r"(.* )?(id|idx|index|uid|key|code|serial|no|nr|num|number|#)"
    r"|id .*|(sample|subject|patient|participant|case|record|obs|observation)(id|no)?"
)
# $1,200, 12%, (1.5) and 2.5 kg are numbers that need correcting, not categories.
_AMOUNT = re.compile(r"\W{0,4}(\d[\d., ]*+\W{0,4}|\d++[.,]\d++ ?\w{1,4} *)")
# Fewer rows may count up, or be distinct, by chance.
_FEWEST_TELLING_ROWS = 5
_DISTINCT_SHARE = 0.8  # some samples are measured twice


def read_table_points(table: DataTable, reading: Reading, like: Points | None = None) -> Points:
    """`like` is the training table, when this is the test table."""
    labels = _label_columns(table, reading, like)
    unmatched: dict[str, SettingError] = {}
    kept = _find_each(table, reading.keep, "keep", unmatched)
    index = [column for column in table.index if column not in (*kept, *labels)]
    left_out = {*labels, *index, *_find_each(table, reading.ignore, "ignore", unmatched)}
    features = [column for column in table.columns if column not in left_out]
    if not features:
        split = f"; if its cells were not told apart, use {option('separator')}"
        raise DataError(
            f"{table.name} has no column besides the label{split * bool(table.separator)}"
        )
    categorical = _categorical_columns(table, reading, features, kept, like)
    numeric = [column for column in features if column not in categorical]

    table.numeric = [*numeric, *labels]
    texts = dict.fromkeys([*naming_columns(table, numeric), *labels, *categorical])
    cells = table.read(numeric, list(texts), features=True)
    targets = [table.parse(cells.texts[column])[0] for column in labels]
    cells = without_summaries(
        table, cells, reading.table.summary_rows, targets, {*labels, *categorical}
    )
    for cell in cells.strays.values():
        raise table.not_a_number(cell, _text_remedy(cell.column, reading))
    categories = _add_codes(cells, features, categorical, kept)
    cells = _settle_missing(table, cells, features, labels, kept, reading)

    kind = "regression" if len(labels) > 1 else reading.kind
    kind = kind or ("classification" if labels[0] in table.categorical else None)
    y = [parse_labels(table, column, cells.texts[column], cells.rows, kind) for column in labels]
    notes = [*table.notes]
    notes += [f"{table.name}: column {c} is a saved row index and was left out." for c in index]
    if like is None:
        notes += _counter_notes(table, cells.numbers, features, {*kept, *categorical})
    elif like.table:
        notes += check_same_decimal(like.table, table)
    return Points(
        x=cells.numbers,
        y=y[0] if len(y) == 1 else np.stack(y, axis=1).astype(np.float64),
        file=table.name,
        label_name=f"column {listed(labels)}",
        notes=notes,
        kind=kind,
        table=table,
        features=features,
        labels=labels,
        rows=cells.rows,
        categories=categories,
        unmatched=unmatched,
    )


def _label_columns(table: DataTable, reading: Reading, like: Points | None) -> list[Column]:
    wanted = reading.labels
    if like and table.has_header and all(column.name for column in like.labels):
        # A number, or the default, meant a place in the training file; the order may differ here.
        wanted = tuple(column.name for column in like.labels)
    if wanted:
        labels = [find_column(table.columns, name, "label", table.name) for name in wanted]
        if len(set(labels)) < len(labels):
            raise SettingError(f"{option('label')} names the same column twice")
        if len(labels) > 1 and reading.kind == "classification":
            raise SettingError(
                f"several columns in {option('label')} are the outputs of a regression only"
            )
        return labels
    last = table.columns[-1]
    labels = [column for column in table.columns if fold(column.name) in LABEL_NAMES]
    labels += [last] if fold(last.name) == "y" else []  # elsewhere y is a coordinate
    if len(labels) != 1:
        raise SettingError(
            f"say which column of {table.name} holds the labels, such as "
            f"{(labels or [last])[-1].as_option('label')}. It has {listed(table.columns)}"
        )
    table.notes.append(f"The labels are in column {labels[0]} ({option('label')}).")
    return labels


def _find_each(
    table: DataTable, names: tuple[str, ...], keyword: str, unmatched: dict[str, SettingError]
) -> list[Column]:
    """Only one of the two tables need have the column, so the caller judges those not found."""
    found = []
    for name in names:
        try:
            found.append(find_column(table.columns, name, keyword, table.name))
        except SettingError as error:
            unmatched[name] = error
    return found


def _categorical_columns(
    table: DataTable,
    reading: Reading,
    features: list[Column],
    kept: list[Column],
    like: Points | None,
) -> set[Column]:
    if like:
        wanted = {fold(column.name) or like.features.index(column) for column in like.categories}
        return {c for place, c in enumerate(features) if (fold(c.name) or place) in wanted}
    declared = set(table.categorical) - set(kept)
    found = set()
    for name in reading.categorical:
        if name == _EVERY_CATEGORICAL and all(column.name != name for column in features):
            found |= {c for c in features if c in declared or _is_text(table, c)}
        elif (column := find_column(table.columns, name, "categorical", table.name)) in features:
            found.add(column)
        else:
            raise SettingError(f"{option('categorical', name)} is not a feature of {table.name}")
    for column in features if not reading.as_stored else ():
        if column in declared and column not in found:
            codes = (
                ""
                if _is_text(table, column)
                else f"{column.as_option('keep')} to take its codes as numbers, "
            )
            raise DataError(
                f"{table.name} declares column {column} as categories. Use {_encoding(column)}, "
                f"{codes}or {column.as_option('ignore')} to leave it out"
            )
    return found


def _is_text(table: DataTable, column: Column) -> bool:
    cells = [cell for cell in table.first_cells(column) if not table.is_gap(cell)]
    values = sum(
        bool(is_number(c) or _AMOUNT.fullmatch(c) or c.strip().lower() in TRUTH_VALUES)
        for c in cells
    )
    return 2 * values <= len(cells) > 0


def _encoding(column: Column) -> str:
    return (
        f"{column.as_option('categorical')} to give each category a feature of its own "
        f"({option('categorical', _EVERY_CATEGORICAL)} for every such column)"
    )


def _text_remedy(column: Column, reading: Reading) -> str:
    encoding = "" if reading.as_stored else f"use {_encoding(column)}, "
    return f"Correct the cell, {encoding}or leave the column out with {column.as_option('ignore')}"


def _add_codes(
    cells: Cells, features: list[Column], categorical: set[Column], kept: list[Column]
) -> dict[Column, list[str]]:
    """Put each category's number among the features, and return the categories by number."""
    if not categorical:
        return {}
    limits.check_memory(8 * len(cells.rows) * len(features), "the features")
    x = np.empty((len(cells.rows), len(features)))
    x[:, [column not in categorical for column in features]] = cells.numbers
    categories = {}
    for place, column in enumerate(features):
        if column in categorical:
            # pandas writes whole numbers as 3.0 in a file where one is missing.
            names = {
                cell: re.sub(r"^(-?\d+)\.0$", r"\1", normal_label(cell))
                for cell in set(cells.texts[column])
                if not _is_absent(cell, column in kept)
            }
            categories[column] = sorted(set(names.values()))
            codes = {name: code for code, name in enumerate(categories[column])}
            x[:, place] = [codes[names[c]] if c in names else np.nan for c in cells.texts[column]]
    cells.numbers = x
    return categories


def _is_absent(cell: str, is_kept: bool) -> bool:
    return not cell.strip() if is_kept else is_missing(cell)


def _settle_missing(
    table: DataTable,
    cells: Cells,
    features: list[Column],
    labels: list[Column],
    kept: list[Column],
    reading: Reading,
) -> Cells:
    """Drop the rows that `missing` drops. Values are filled in later, once the points are split."""
    x, gaps = cells.numbers, np.zeros(len(cells.rows), bool)
    faulty = np.isinf(x) if reading.missing else ~np.isfinite(x)
    if faulty.any():
        point, place = divmod(int(faulty.argmax()), len(features))
        fault = f"the value is {x[point, place]}, but must be finite. Correct it or remove the row"
        if np.isnan(x[point, place]):
            fault = "the value is missing. Fill it in or remove the row"
            if not reading.as_stored:
                fault = (
                    f"the value is missing. Use {option('missing', 'drop')} to leave out such "
                    f"rows, or {option('missing', 'mean')} to fill them from the training points"
                )
        raise DataError(f"{table.where(cells.rows[point], features[place])}: {fault}")
    for column in labels:
        texts, is_kept = cells.texts[column], column in kept
        if absent := {cell for cell in set(texts) if _is_absent(cell, is_kept)}:
            gaps |= [cell in absent for cell in texts]
            if not reading.missing:
                point = int(gaps.argmax())
                raise _missing_label(table, cells.rows[point], column, texts[point], reading)
    if reading.missing == "drop":
        gaps |= np.isnan(x).any(axis=1)
    if not gaps.any():
        return cells
    what = "a missing value" if reading.missing == "drop" else "no label"
    if gaps.all():
        raise DataError(
            f"every row of {table.name} has {what}. Check {option('label')}, or leave out an "
            f"empty column with {option('ignore')}"
        )
    table.notes.append(
        f"{table.name}: {gaps.sum():,} of {len(gaps):,} rows have {what} and were left out: "
        f"{listed(cells.rows[gaps].tolist())}."
    )
    return cells.without(gaps)


def _missing_label(
    table: DataTable, row: int, column: Column, cell: str, reading: Reading
) -> DataError:
    fault = "the label is missing. Fill it in or remove the row"
    if not reading.as_stored:
        fault = f"the label is missing. Use {option('missing', 'drop')} to leave out such rows"
    if cell.strip() and not is_number(cell):
        fault += f", or use {column.as_option('keep')} if {cell.strip()!r} names a class"
    return DataError(f"{table.where(row, column)}: {fault}")


def _counter_notes(
    table: DataTable, x: np.ndarray, features: list[Column], exempt: set[Column]
) -> list[str]:
    """A row number among the features gives away the labels of a file that is sorted by them."""
    if len(x) < _FEWEST_TELLING_ROWS:
        return []
    notes: list[str] = []
    head = x[:_FEWEST_TELLING_ROWS]
    starts_rising = np.asarray((head[1:] > head[:-1]).all(axis=0))
    for place, column in enumerate(features):
        is_index = bool(_ROW_INDEX.fullmatch(fold(column.name)))
        is_named_so = is_index or _SAMPLE_NUMBER.fullmatch(" ".join(name_words(column.name)))
        if column in exempt or not (is_named_so or starts_rising[place]):
            continue
        if not ((values := x[:, place]) == values.round()).all():
            continue
        distinct = len(np.unique(values)) / len(values)
        counts = bool((values[1:] == values[:-1] + 1).all())
        ignore, keep = column.as_option("ignore"), column.as_option("keep")
        if (is_index and distinct == 1) or (counts and not column.name and len(features) > 1):
            raise DataError(
                f"{table.name}: column {column} looks like a row index. Use {ignore} to leave it "
                f"out, or {keep} if it is a feature"
            )
        rises = len(features) > 1 and (values[1:] > values[:-1]).all()
        if (counts or rises or (is_named_so and distinct >= _DISTINCT_SHARE)) and len(notes) < 3:
            notes.append(
                f"Column {column} looks like a sample number, which can give away the labels, and "
                f"was used as a feature. Use {ignore} to leave it out, or {keep} if it is one."
            )
    return notes
