"""A table that is written out in rows, as in a CSV file or a sheet: read a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, dropwhile, islice
from operator import itemgetter

import numpy as np

from biasbound.support.advice import option
from biasbound.support.errors import DataError
from biasbound.support.progress import progress
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.dialect import Row, Rows, TableFormat
from biasbound.tasks.files.layout import find_layout
from biasbound.tasks.files.numerals import is_missing, is_no_value, readings
from biasbound.tasks.files.table import MOST_STRAYS, Cell, Cells, DataTable, shown

_BLOCK_CELLS = 20_000
_JUDGED_CELLS = 200_000


class RowTable(DataTable):
    """`wanted` holds column names that the caller expects; a row with one of them is a header."""

    def __init__(
        self,
        rows: Rows,
        stated: TableFormat,
        wanted: Sequence[str] = (),
        is_gap: Callable[[str], bool] = is_no_value,
    ) -> None:
        super().__init__(rows.name, stated.decimal, is_gap)
        self._rows, self.separator = rows, rows.separator
        layout = find_layout(rows, stated.header, wanted, is_gap)
        self.columns, self.index, self.has_header = layout.columns, layout.index, layout.has_header
        self._first_row = layout.first_row
        self.notes += [*rows.notes, *layout.notes]

    def read(
        self, numbers: Sequence[Column], texts: Sequence[Column] = (), *, features: bool = False
    ) -> Cells:
        capacity = self._rows.capacity
        limits.check_memory(8 * capacity * len(numbers), f"the numbers in {self.name}")
        values, rows = np.empty((capacity, len(numbers))), np.empty(capacity, np.int64)
        strings: dict[Column, list[str]] = {column: [] for column in texts}
        strays: dict[int, Cell] = {}
        done, data = 0, self._data()
        with progress(f"Reading {self.name}", capacity) as advance:
            while block := list(islice(data, max(1, _BLOCK_CELLS // len(self.columns)))):
                here = slice(done, done + len(block))
                rows[here] = [line for line, _ in block]
                values[here] = self._block_numbers(block, numbers, features, strays)
                for column, kept in strings.items():
                    kept += [cells[column.position] for _, cells in block]
                done += len(block)
                advance(len(block))
                if len(strays) > MOST_STRAYS:
                    break
        return Cells(values[:done], strings, rows[:done], strays)

    def text_cells(self, columns: Sequence[Column]) -> Iterator[tuple[int, Column, str]]:
        for line, cells in self._data():
            for column in columns:
                yield line, column, cells[column.position]

    def first_cells(self, column: Column) -> list[str]:
        return [cells[column.position] for _, cells in self._first_rows]

    def not_a_number(self, cell: Cell, remedy: str = "") -> DataError:
        error = super().not_a_number(cell, remedy)
        line, cells = next(self._data())
        is_words = not any(map(readings, cells)) and not all(map(is_missing, cells))
        if cell.row == line and self.has_header and is_words:
            skip = option("skip_rows", line - 1)
            return DataError(f"{error}. If this row is the header, use {skip}")
        return error

    @cached_property
    def _first_rows(self) -> list[Row]:
        return list(islice(self._data(), max(12, _JUDGED_CELLS // len(self.columns))))

    def _block_numbers(
        self, block: list[Row], columns: Sequence[Column], features: bool, strays: dict[int, Cell]
    ) -> np.ndarray:
        if len(columns) > 1:
            pick = itemgetter(*(column.position for column in columns))
            cells = list(chain.from_iterable(pick(cells) for _, cells in block))
        else:
            cells = [cells[column.position] for _, cells in block for column in columns]
        values, places = self.parse(cells, features=features)
        for place in places:
            line, column = block[place // len(columns)][0], columns[place % len(columns)]
            strays.setdefault(line, Cell(line, column, cells[place]))
        return values.reshape(len(block), len(columns))

    def _data(self) -> Iterator[Row]:
        """The data rows, each checked to have its values where the columns are."""
        width = self.columns[-1].position + 1
        margins = sorted(set(range(width)) - {column.position for column in self.columns})
        for line, cells in dropwhile(lambda row: row[0] < self._first_row, self._rows):
            if len(cells) != width or margins:
                self._check_shape(line, cells, width, margins)
            yield line, cells

    def _check_shape(self, line: int, cells: list[str], width: int, margins: list[int]) -> None:
        if len(cells) < width:
            lacking = next(column for column in self.columns if column.position >= len(cells))
            raise DataError(
                f"{self.where(line, lacking)}: the value is missing, as the row ends after "
                f"{len(cells)} of {width} cells. Complete or remove the row; for text above the "
                f"table use {option('skip_rows')}, and for another separator {option('separator')}"
            )
        for position in chain(margins, range(width, len(cells))):
            if cells[position].strip():
                remedy = f"Remove it, name its column, or use {option('skip_rows')}"
                if self.separator:
                    remedy = (
                        f"Quote cells that hold the separator {self.separator!r}, or use "
                        f"{option('separator')}, {option('decimal')} or {option('skip_rows')}"
                    )
                raise DataError(
                    f"{self.name}, row {line}, column {position + 1}: {shown(cells[position])} "
                    f"lies outside the table's {len(self.columns)} columns. {remedy}"
                )
