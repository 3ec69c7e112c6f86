"""A table's label cells as integers, floats or text, by how they are written."""

import re
import unicodedata

import numpy as np

from biasbound.support.advice import option
from biasbound.support.errors import DataError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.numerals import StoredNumber, is_number
from biasbound.tasks.files.table import Cell, DataTable, shown

_LARGEST_EXACT_INTEGER = 2**53


def parse_labels(
    table: DataTable, column: Column, cells: list[str], rows: np.ndarray, kind: str | None
) -> np.ndarray:
    """No label is missing, so a cell such as None is a word."""
    values, _ = table.parse(cells)
    words = np.flatnonzero(np.isnan(values)).tolist()
    if not words:
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            raise DataError(
                f"{table.where(rows[infinite[0]], column)}: the value is {values[infinite[0]]}, "
                "but must be finite. Correct it or remove the row"
            )
        exact = np.abs(values).max() < _LARGEST_EXACT_INTEGER
        is_whole = exact and not _has_fractions(cells, table.decimal or ".")
        if exact and (kind == "classification" or (is_whole and kind is None)):
            table.notes += _spelling_notes(cells, values)
        if is_whole:
            return values.astype(np.int64)
        if exact or kind != "classification":
            return values
    texts = _clean_texts(table, column, cells, rows) if kind != "regression" else {}
    if words:
        stray = Cell(rows[words[0]], column, cells[words[0]])
        if kind == "regression":
            raise table.not_a_number(stray)
        if kind is None and (numbers := [text for text in texts.values() if is_number(text)]):
            # One stray word must not turn a column of measurements into a class for each value.
            raise table.not_a_number(
                stray,
                f"Other labels are, such as {numbers[0]}: correct it, or use "
                f"{option('kind', 'classification')} if all of them name classes",
            )
    return np.array([texts[cell] for cell in cells])


def normal_label(text: str) -> str:
    """macOS stores an accent as a letter of its own; that makes no other class."""
    return unicodedata.normalize("NFC", text.strip())


def _has_fractions(cells: list[str], decimal: str) -> bool:
    if re.search(f"[{decimal}eE]", "".join(cells)):
        return True
    return decimal != "." and any(isinstance(cell, StoredNumber) and "." in cell for cell in cells)


def _spelling_notes(cells: list[str], values: np.ndarray) -> list[str]:
    """1.1 and 1.10 are one number, but may be two codes."""
    spellings: dict[float, str] = {}
    for cell, value in dict(zip(map(str.strip, cells), values.tolist(), strict=True)).items():
        if (other := spellings.setdefault(value, cell)) != cell:
            return [f"The labels {other} and {cell} were taken as the same number."]
    return []


def _clean_texts(
    table: DataTable, column: Column, cells: list[str], rows: np.ndarray
) -> dict[str, str]:
    texts = {cell: normal_label(cell) for cell in dict.fromkeys(cells)}
    for cell, text in texts.items():
        if fault := _fault(text):
            raise DataError(f"{table.where(rows[cells.index(cell)], column)}: {fault}")
    return texts


def _fault(text: str) -> str | None:
    if len(text) > limits.LABEL_CHARACTERS:
        return f"the label is longer than the limit of {limits.LABEL_CHARACTERS} characters"
    if re.search(r"[\0-\x1f\x7f\u200b\ufeff]", text):
        return f"the label {shown(text)} holds an invisible character; remove it"
    return None
