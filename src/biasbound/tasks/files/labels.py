"""A table's label cells as integers, floats or text, by how they are written."""

import re
import unicodedata

import numpy as np

from biasbound.support.errors import DataError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.numerals import is_missing, is_number
from biasbound.tasks.files.table import Table, shown

_LARGEST_EXACT_INTEGER = 2**53


def parse_labels(
    table: Table, column: Column, cells: list[str], rows: np.ndarray, kind: str | None, keep: bool
) -> np.ndarray:
    """With `keep`, a label such as NA is a class and not a missing value."""
    values = table.parse(cells)
    if isinstance(values, np.ndarray):
        check_finite(table, values[:, None], rows, [column])
        fractional = re.escape(table.decimal or ".") + "|[eE]"
        exact = np.abs(values).max() < _LARGEST_EXACT_INTEGER
        is_whole = exact and not re.search(fractional, "".join(cells))
        if exact and (kind == "classification" or (is_whole and kind is None)):
            table.notes += _spelling_notes(cells, values)
        if is_whole:
            return values.astype(np.int64)
        if exact or kind != "classification":
            return values
    elif kind == "regression":
        raise table.not_a_number(rows[values], column, cells[values])
    texts = _clean_texts(table, column, cells, rows, keep)
    if kind is None and (numbers := [text for text in texts.values() if is_number(text)]):
        # One stray word must not turn a column of measurements into a class for each value.
        place = int(values)
        raise table.not_a_number(
            rows[place],
            column,
            cells[place],
            f"Other labels are, such as {numbers[0]}: correct it, or pass --kind classification "
            "if all of them name classes",
        )
    return np.array([texts[cell] for cell in cells])


def check_finite(table: Table, values: np.ndarray, rows: np.ndarray, columns: list[Column]) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        point, place = divmod(int(finite.argmin()), len(columns))
        raise DataError(
            f"{table.where(rows[point], columns[place])}: the value is {values[point, place]}, "
            "but must be finite. Correct it or remove the row"
        )


def normal_label(text: str) -> str:
    """macOS stores an accent as a letter of its own; that makes no other class."""
    return unicodedata.normalize("NFC", text.strip())


def _spelling_notes(cells: list[str], values: np.ndarray) -> list[str]:
    """1.1 and 1.10 are one number, but may be two codes."""
    spellings: dict[float, str] = {}
    for cell, value in dict(zip(map(str.strip, cells), values.tolist(), strict=True)).items():
        if (other := spellings.setdefault(value, cell)) != cell:
            return [f"The labels {other} and {cell} were taken as the same number."]
    return []


def _clean_texts(
    table: Table, column: Column, cells: list[str], rows: np.ndarray, keep: bool
) -> dict[str, str]:
    texts = {cell: normal_label(cell) for cell in dict.fromkeys(cells)}
    for cell, text in texts.items():
        if fault := _fault(text, column, keep):
            raise DataError(f"{table.where(rows[cells.index(cell)], column)}: {fault}")
    return texts


def _fault(text: str, column: Column, keep: bool) -> str | None:
    if not text:
        return "the label is missing. Fill it in or remove the row"
    if is_missing(text) and not keep:
        return (
            f"{text!r} marks a missing label. Fill it in, remove the row, or pass "
            f"--keep {column.as_option} if it names a class"
        )
    if len(text) > limits.LABEL_CHARACTERS:
        return f"the label is longer than the limit of {limits.LABEL_CHARACTERS} characters"
    if re.search(r"[\0-\x1f\x7f\u200b\ufeff]", text):
        return f"the label {shown(text)} holds an invisible character; remove it"
    return None
