"""What every table gives, whatever its format: columns, and their cells as numbers or text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from biasbound.support.advice import option
from biasbound.support.errors import DataError
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.numerals import (
    TRUTH_VALUES,
    StoredNumber,
    is_no_value,
    parse_number,
    parse_plain,
    readings,
)

# With more rows of stray text than this, a table is not read to its end.
MOST_STRAYS = 1000
_MOST_SHOWN_CHARACTERS = 40


class Cell(NamedTuple):
    row: int
    column: Column
    text: str


@dataclass
class Cells:
    numbers: np.ndarray  # NaN for a missing value, and for a stray
    texts: dict[Column, list[str]]
    rows: np.ndarray  # as an editor or a spreadsheet numbers them
    # For each row that has one, the first cell that should be a number and is other text.
    strays: dict[int, Cell] = field(default_factory=dict)

    def without(self, dropped: np.ndarray) -> "Cells":
        kept, gone = ~dropped, set(self.rows[dropped].tolist())
        return Cells(
            self.numbers[kept],
            {column: list(compress(cells, kept)) for column, cells in self.texts.items()},
            self.rows[kept],
            {row: cell for row, cell in self.strays.items() if row not in gone},
        )


class DataTable(ABC):
    """`is_gap` says which cells, in a column of numbers, mark a missing value."""

    separator: str | None = None

    def __init__(
        self, name: str, decimal: str | None, is_gap: Callable[[str], bool] = is_no_value
    ) -> None:
        self.name, self.decimal, self.is_gap = name, decimal, is_gap
        self.columns: list[Column] = []
        self.index: list[Column] = []  # saved row labels: read past, unless the user names them
        self.categorical: list[Column] = []  # by the file's own declaration
        self.has_header = True
        self.notes: list[str] = []
        self.decimal_shown_by: Cell | None = None
        self._has_noted_thousands = False
        self.numeric: list[Column] = []  # set by the caller: they show the decimal mark

    @abstractmethod
    def read(
        self, numbers: Sequence[Column], texts: Sequence[Column] = (), *, features: bool = False
    ) -> Cells:
        """Non-finite numbers pass. If `numbers` are `features`, so do True and False."""

    @abstractmethod
    def text_cells(self, columns: Sequence[Column]) -> Iterator[tuple[int, Column, str]]:
        """Each with its row and column. Numbers that are stored as such may be left out."""

    @abstractmethod
    def first_cells(self, column: Column) -> list[str]:
        """Enough of them to judge the column by."""

    def parse(self, cells: list[str], *, features: bool = False) -> tuple[np.ndarray, list[int]]:
        """The values of `cells`, and the places of the strays among them."""
        joined = "".join(cells)
        if self.decimal is None and ("." in joined or "," in joined):
            self.decimal = self._find_decimal()
        decimal = self.decimal or "."
        if (plain := parse_plain(cells, joined, decimal)) is not None:
            return plain, []
        known: dict[str, float | None] = {}
        values = np.empty(len(cells))
        strays = []
        for place, cell in enumerate(cells):
            if isinstance(cell, StoredNumber):
                value: float | None = float(cell)
            elif cell in known:
                value = known[cell]
            else:
                value = known[cell] = self._value(cell, decimal, features)
            values[place] = np.nan if value is None else value
            if value is None:
                strays.append(place)
        return values, strays

    def where(self, row: int, column: Column) -> str:
        return f"{self.name}, row {row}, column {column}"

    def not_a_number(self, cell: Cell, remedy: str = "") -> DataError:
        if readings(cell.text):
            fault = (
                f"{shown(cell.text)} does not fit the decimal mark {self.decimal!r} of the other "
                f"cells or of {option('decimal')}. Write all numbers one way"
            )
        else:
            fault = f"{shown(cell.text)} is not a number. {remedy}".removesuffix(". ")
        return DataError(f"{self.where(cell.row, cell.column)}: {fault}")

    def doubtful_cell(self) -> Cell | None:
        """A cell whose value rests on a guess at the mark, or on a minority of the cells."""
        first, lead = None, 0
        for cell, found in self._marked_numbers():
            lead += 1 if len(found) > 1 else -1
            if len(found) > 1 and (str(self.decimal) not in cell.text or not self.decimal_shown_by):
                first = first or cell
        return first if lead > 0 else None

    def _value(self, cell: str, decimal: str, features: bool) -> float | None:
        if (value := parse_number(cell, decimal)) is None:
            truth = TRUTH_VALUES.get(cell.strip().lower()) if features else None
            return np.nan if self.is_gap(cell) else truth
        self._note_thousands(cell, decimal, value)
        return value

    def _note_thousands(self, cell: str, decimal: str, value: float) -> None:
        if (shower := self.decimal_shown_by) and not self._has_noted_thousands:
            other_mark = "," if decimal == "." else "."
            if other_mark in cell and len(readings(cell)) > 1:
                self._has_noted_thousands = True
                self.notes.append(
                    f"{self.name}: {shown(cell)} was read as {value:g}, because "
                    f"{shown(shower.text)} in row {shower.row} has the decimal mark {decimal!r}."
                )

    def _marked_numbers(self) -> Iterator[tuple[Cell, dict[str, float]]]:
        for row, column, text in self.text_cells(self.numeric):
            is_marked = ("." in text or "," in text) and not isinstance(text, StoredNumber)
            if is_marked and (found := readings(text)):
                yield Cell(row, column, text), found

    def _find_decimal(self) -> str:
        """The first cell that is a number under one mark only decides for the whole file."""
        doubtful: dict[str, Cell] = {}
        for cell, found in self._marked_numbers():
            if len(found) == 1:
                self.decimal_shown_by = cell
                return next(iter(found))
            doubtful.setdefault("," if "," in cell.text else ".", cell)
        # Semicolons come from the countries where 1.234 is above a thousand.
        mark = "." if self.separator == ";" and "," not in doubtful else ","
        if mark in doubtful:
            row, column, text = doubtful[mark]
            point, comma = readings(text).values()
            raise DataError(
                f"{self.where(row, column)}: {shown(text)} is {point:g} with "
                f"{option('decimal', '.')} and {comma:g} with {option('decimal', ',')} and no "
                "other cell tells which. Use one of them"
            )
        if doubtful and self.separator != "," and len(self.columns) > 1:
            self.notes.append(
                f"{self.name}: the point in {shown(doubtful['.'].text)} was read as a decimal "
                f"point; if it marks thousands, use {option('decimal', ',')}"
            )
        return "."


def check_same_decimal(train: DataTable, test: DataTable) -> list[str]:
    """Each file's cells decide its mark, so 1.192 could be 1192 in one and 1.192 in the other."""
    if train.decimal == test.decimal or None in (train.decimal, test.decimal):
        return []
    point, comma = (train, test) if train.decimal == "." else (test, train)
    doubts = []
    for table in (comma, point):
        if cell := table.doubtful_cell():
            value = readings(cell.text)[table.decimal or "."]
            doubts.append(f"{shown(cell.text)} would be {value:g} ({table.where(*cell[:2])})")
    if doubts:
        remedy = "Write both one way"
        if point.decimal_shown_by is None:
            remedy += f", or use {option('decimal', ',')} if points mark thousands in both"
        raise DataError(
            f"{comma.name} and {point.name} disagree on the decimal mark: the first has a comma, "
            f"the second a point. So {' and '.join(doubts)}. {remedy}"
        )
    if point.decimal_shown_by is None:
        return []
    return [f"{comma.name} was read with decimal commas, and {point.name} with decimal points."]


def shown(cell: str) -> str:
    """A cell for a message: quoted, with control characters spelled out, and short."""
    cell = cell.strip(" ")
    return repr(cell[:_MOST_SHOWN_CHARACTERS]) + "..." * (len(cell) > _MOST_SHOWN_CHARACTERS)
