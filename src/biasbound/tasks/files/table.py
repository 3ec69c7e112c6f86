"""Reads chosen columns of a delimited text file, in one pass and a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from operator import itemgetter

import numpy as np

from biasbound.support.errors import DataError
from biasbound.support.progress import progress
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.dialect import Row, Rows, TableFormat
from biasbound.tasks.files.layout import find_layout
from biasbound.tasks.files.numerals import (
    TRUTH_VALUES,
    is_missing,
    parse_number,
    parse_plain,
    readings,
)
from biasbound.tasks.files.sources import Source
from biasbound.tasks.files.text import Text

_BLOCK_CELLS = 20_000
_MOST_SHOWN_CHARACTERS = 40


@dataclass
class Cells:
    numbers: np.ndarray
    texts: list[list[str]]  # a list for each column
    rows: np.ndarray  # as an editor or a spreadsheet numbers them


class Table:
    def __init__(self, source: Source, stated: TableFormat, wanted: Sequence[str] = ()) -> None:
        self.name, self.decimal = source.name, stated.decimal
        self._text = Text(source, stated.encoding)
        self._rows = Rows(self._text, stated)
        self.separator = self._rows.separator
        self.layout = find_layout(
            self._rows.sample(), self.name, self.separator, stated.header, list(wanted)
        )
        self.columns = self.layout.columns
        self.notes = [*self._text.notes, *self.layout.notes]
        self._read_columns: list[Column] = []

    def read(
        self, numbers: Sequence[Column], texts: Sequence[Column] = (), *, features: bool = False
    ) -> Cells:
        """Non-finite numbers pass. If `numbers` are `features`, so do True and False."""
        self._read_columns = [*numbers, *texts]
        capacity = self._text.line_count
        limits.check_memory(8 * capacity * len(numbers), f"the numbers in {self.name}")
        values, rows = np.empty((capacity, len(numbers))), np.empty(capacity, np.int64)
        strings: list[list[str]] = [[] for _ in texts]
        done, data = 0, self._data()
        with progress(f"Reading {self.name}", capacity) as advance:
            while block := list(islice(data, max(1, _BLOCK_CELLS // len(self.columns)))):
                here = slice(done, done + len(block))
                rows[here] = [line for line, _ in block]
                values[here] = self._block_numbers(block, numbers, features)
                for column, kept in zip(texts, strings, strict=True):
                    kept += [cells[column.position] for _, cells in block]
                done += len(block)
                advance(len(block))
        return Cells(values[:done], strings, rows[:done])

    def parse(self, cells: list[str], *, truth_values: bool = False) -> np.ndarray | int:
        """The values of `cells`, or the place of the first one that is not a number."""
        joined = "".join(cells)
        if self.decimal is None and ("." in joined or "," in joined):
            self.decimal = self._find_decimal()
        decimal = self.decimal or "."
        if (plain := parse_plain(cells, joined, decimal)) is not None:
            return plain
        values = np.empty(len(cells))
        for place, cell in enumerate(cells):
            value = TRUTH_VALUES.get(cell.strip().lower()) if truth_values else None
            if value is None and (value := parse_number(cell, decimal)) is None:
                return place
            values[place] = value
        return values

    def has_one_row(self) -> bool:
        return len(list(islice(self._data(), 2))) == 1

    def where(self, row: int, column: Column) -> str:
        return f"{self.name}, row {row}, column {column}"

    def not_a_number(self, row: int, column: Column, cell: str, remedy: str = "") -> DataError:
        if is_missing(cell):
            fault = f"the value is missing ({cell.strip()!r}). Fill it in or remove the row"
        elif readings(cell):
            fault = (
                f"{shown(cell)} does not fit the decimal mark {self.decimal!r} of the other cells "
                "or of --decimal. Write all numbers one way"
            )
        else:
            fault = f"{shown(cell)} is not a number. {remedy}".removesuffix(". ")
        if self._could_be_header(row):
            fault += f". If this row is the header, pass --skip-rows {row - 1}"
        return DataError(f"{self.where(row, column)}: {fault}")

    def _could_be_header(self, row: int) -> bool:
        line, cells = next(self._data())
        is_words = not any(readings(cell) for cell in cells) and not all(map(is_missing, cells))
        return row == line and self.layout.has_header and is_words

    def _block_numbers(
        self, block: list[Row], columns: Sequence[Column], features: bool
    ) -> np.ndarray:
        if len(columns) > 1:
            pick = itemgetter(*(column.position for column in columns))
            cells = list(chain.from_iterable(pick(cells) for _, cells in block))
        else:
            cells = [cells[column.position] for _, cells in block for column in columns]
        values = self.parse(cells, truth_values=features)
        if isinstance(values, int):
            row, place = divmod(values, len(columns))
            column = columns[place]
            remedy = f"Correct the cell, or leave the column out with --ignore {column.as_option}"
            raise self.not_a_number(
                block[row][0], column, cells[values], remedy if features else ""
            )
        return values.reshape(len(block), len(columns))

    def _data(self) -> Iterator[Row]:
        """The data rows, each checked to have its values where the columns are."""
        width = self.columns[-1].position + 1
        margins = sorted(set(range(width)) - {column.position for column in self.columns})
        for line, cells in dropwhile(lambda row: row[0] < self.layout.first_row, self._rows):
            if len(cells) != width or margins:
                self._check_shape(line, cells, width, margins)
            yield line, cells

    def _check_shape(self, line: int, cells: list[str], width: int, margins: list[int]) -> None:
        if len(cells) < width:
            lacking = next(column for column in self.columns if column.position >= len(cells))
            raise DataError(
                f"{self.where(line, lacking)}: the value is missing, as the row ends after "
                f"{len(cells)} of {width} cells. Complete or remove the row; for text above the "
                "table pass --skip-rows, and for another separator --separator"
            )
        for position in chain(margins, range(width, len(cells))):
            if cells[position].strip():
                raise DataError(
                    f"{self.name}, row {line}, column {position + 1}: {shown(cells[position])} "
                    f"lies outside the table's {len(self.columns)} columns. Quote cells that hold "
                    f"the separator {self.separator!r}, or pass --separator, --decimal or "
                    "--skip-rows"
                )

    def _find_decimal(self) -> str:
        """The first cell that is a number under one mark only decides for the whole file."""
        doubtful: dict[str, tuple[int, Column, str]] = {}
        for line, cells in self._data():
            for column in self._read_columns:
                cell = cells[column.position]
                if "." in cell or "," in cell:
                    found = readings(cell)
                    if len(found) == 1:
                        return next(iter(found))
                    if found:
                        doubtful.setdefault("," if "," in cell else ".", (line, column, cell))
        # Semicolons come from the countries where 1.234 is above a thousand.
        mark = "." if self.separator == ";" and "," not in doubtful else ","
        if mark in doubtful:
            line, column, cell = doubtful[mark]
            point, comma = readings(cell).values()
            raise DataError(
                f"{self.where(line, column)}: {shown(cell)} is {point:g} with --decimal . and "
                f"{comma:g} with --decimal , and no other cell tells which. Pass one of them"
            )
        if doubtful and self.separator != "," and len(self.columns) > 1:
            self.notes.append(
                f"{self.name}: the point in {shown(doubtful['.'][2])} was read as a decimal point; "
                "if it marks thousands, pass --decimal ,"
            )
        return "."


def shown(cell: str) -> str:
    """A cell for a message: quoted, with control characters spelled out, and short."""
    cell = cell.strip(" ")
    return repr(cell[:_MOST_SHOWN_CHARACTERS]) + "..." * (len(cell) > _MOST_SHOWN_CHARACTERS)
