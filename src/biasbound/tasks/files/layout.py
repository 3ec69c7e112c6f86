"""Where a table's header and data begin, judged from its first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from biasbound.errors import DataError
from biasbound.tasks.files.columns import Column, fold
from biasbound.tasks.files.dialect import Row
from biasbound.tasks.files.numerals import is_missing, is_number, readings

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")
_SETTLE = "Pass --header if it names the columns, or --no-header if it is data"


@dataclass
class Layout:
    columns: list[Column]
    first_row: int
    has_header: bool
    # A saved row index: read past, unless the user names it.
    index: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_layout(
    rows: list[Row], name: str, separator: str, header: bool | None, wanted: list[str]
) -> Layout:
    """`wanted` holds the column names that the user gave; a row with one of them is a header."""
    if not rows:
        raise DataError(f"{name} has no rows")
    body = _Body(rows)
    start = next((i for i, (_, cells) in enumerate(rows) if not body.is_title(cells)), 0)
    line, first = rows[start]
    if header is None:
        header = body.is_header(first, wanted, f"{name}, row {line}")
    if header:
        names, titles, data = first, rows[:start], rows[start + 1 :]
    else:
        # With no header to mark the start, a broken first row must not pass for a title.
        start = next((i for i in range(start) if _may_be_data(rows[i][1])), start)
        titles, data = rows[:start], rows[start:]
        names = _commented_names(titles[-1][1], body.width) if titles else []
        if names:
            titles = titles[:-1]
    if not data:
        raise DataError(f"{name} has a header, in row {line}, but no data below it")
    if names and _filled_width(names) == body.width - 1 and separator != ",":
        names = ["", *names] if len(names) < len(data[0][1]) else names  # R leaves out the first
    layout = Layout(_columns(names, body), data[0][0], bool(names))
    if names:
        layout.index = [column for column in layout.columns if _is_index(column, data)]
    if titles:
        layout.notes.append(
            f"{name}: the text above row {rows[len(titles)][0]} was taken as a title."
        )
    return layout


class _Body:
    """The shape of the data rows. It is taken from the later rows, which no title reaches."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = [cells for _, cells in rows[len(rows) // 2 :]][-20:]
        widths = Counter(map(_filled_width, self.rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.used = [i for i in range(self.width) if any(map(str.strip, self._column(i)))]
        self.numeric = [i for i in self.used if self._is_numeric(i)]

    def is_title(self, cells: list[str]) -> bool:
        numbers = sum(is_number(_cell(cells, i)) for i in self.numeric)
        if 2 * numbers > len(self.numeric):
            return False
        if _is_comment(cells):
            return True
        if len(self.used) == 1:
            return False
        filled = sum(bool(cell.strip()) for cell in cells)
        is_index_header = not cells[0].strip() and len(cells) >= self.width
        is_sparse = 2 * (filled + is_index_header) <= len(self.used)
        return is_sparse or (len(cells) < self.width - 1 and not self._has_every_name(cells))

    def is_header(self, cells: list[str], wanted: list[str], where: str) -> bool:
        if {fold(name) for name in wanted if not is_number(name)} & set(map(fold, cells)):
            return True
        texts = [i for i in self.numeric if not is_number(_cell(cells, i))]
        words = [i for i in texts if not is_missing(_cell(cells, i))]
        if not self.numeric or (words and len(texts) == len(self.numeric)):
            return True
        if self._is_numbered_header(cells, where):
            return True
        if words:
            raise DataError(
                f"{where} has both numbers and text ({cells[words[0]]!r} in column "
                f"{words[0] + 1}) above columns of numbers. {_SETTLE}"
            )
        return False

    def _is_numbered_header(self, cells: list[str], where: str) -> bool:
        """pandas names columns 0, 1, 2; spectra and time series name them by rising numbers."""
        numbers = [cell.strip() for cell in cells if is_number(cell)]
        counts = bool(numbers) and numbers == [str(i) for i in range(len(numbers))]
        if counts and not cells[0].strip():
            return True
        whole_below = all(
            _cell(row, i).strip().isdigit() for row in self.rows for i in self.numeric
        )
        if counts and len(numbers) >= 3 and not whole_below:
            return True
        stands_out = len(numbers) >= 5 and _rises(cells) and not any(map(_rises, self.rows))
        if stands_out or (counts and (len(numbers) >= 3 or not whole_below)):
            raise DataError(
                f"{where} ({', '.join(numbers[:4])}) could be numbered columns or data. {_SETTLE}"
            )
        return False

    def _has_every_name(self, cells: list[str]) -> bool:
        """Names for too few columns are a header with a fault, which the first row will show."""
        return all(cell.strip() and not is_number(cell) for cell in cells)

    def _column(self, position: int) -> list[str]:
        return [_cell(cells, position) for cells in self.rows]

    def _is_numeric(self, position: int) -> bool:
        cells = [cell for cell in self._column(position) if not is_missing(cell)]
        return 2 * sum(map(is_number, cells)) > len(cells)


def _columns(names: list[str], body: _Body) -> list[Column]:
    """Columns with neither a name nor values are the margins of a spreadsheet."""
    if not names:
        return [Column(position, "") for position in body.used]
    named = {i for i, name in enumerate(names) if name.strip()}
    positions = sorted(named | {i for i in body.used if i < len(names)})
    return [Column(i, " ".join(names[i].split())) for i in positions]


def _is_index(column: Column, data: list[Row]) -> bool:
    if _PANDAS_INDEX.fullmatch(column.name):
        return True
    cells = [_cell(cells, column.position).strip() for _, cells in data]
    has_fractions = any(is_number(cell) and not cell.isdigit() for cell in cells)
    return column.position == 0 and not column.name and not has_fractions


def _commented_names(cells: list[str], width: int) -> list[str]:
    """The header of numpy.savetxt, which stands behind a #."""
    if not _is_comment(cells):
        return []
    names = [cells[0].lstrip("# "), *cells[1:]]
    names = names[1:] if not names[0] and len(names) > width else names
    return names if _filled_width(names) == width else []


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not is_missing(cells[0])


def _may_be_data(cells: list[str]) -> bool:
    return not _is_comment(cells) and any(is_number(cell) for cell in cells)


def _rises(cells: list[str]) -> bool:
    values = [min(found.values()) for found in map(readings, cells) if found]
    return all(earlier < later for earlier, later in pairwise(values))


def _cell(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _filled_width(cells: list[str]) -> int:
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 1)
