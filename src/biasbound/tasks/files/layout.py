"""A table's columns and the row where its data begin, judged from its first rows."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from biasbound.support.errors import DataError
from biasbound.tasks.files.columns import Column, fold
from biasbound.tasks.files.dialect import Row
from biasbound.tasks.files.header import Body, cell_at, filled_width, is_comment
from biasbound.tasks.files.numerals import is_number

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")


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
    """`wanted` holds column names that the caller expects; a row with one of them is a header."""
    if not rows:
        raise DataError(f"{name} has no rows")
    body = Body(rows)
    wanted_names = body.unless_values({fold(name) for name in wanted if not is_number(name)})
    start = body.first_table_row(wanted_names)
    line, first = rows[start]
    if header is None:
        header = body.is_header(start, wanted_names, f"{name}, row {line}")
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
    if names and filled_width(names) == body.width - 1 and separator != ",":
        names = ["", *names] if len(names) < len(data[0][1]) else names  # R leaves out the first
    layout = Layout(_columns(names, body), data[0][0], bool(names))
    if names:
        layout.index = _index_columns(layout.columns, data)
    if titles:
        layout.notes.append(
            f"{name}: the text above row {rows[len(titles)][0]} was taken as a title."
        )
    return layout


def _columns(names: list[str], body: Body) -> list[Column]:
    """Columns with neither a name nor values are the margins of a spreadsheet."""
    if not names:
        return [Column(position, "") for position in body.used]
    named = {i for i, name in enumerate(names) if name.strip()}
    positions = sorted(named | {i for i in body.used if i < len(names)})
    return [Column(i, " ".join(names[i].split())) for i in positions]


def _index_columns(columns: list[Column], data: list[Row]) -> list[Column]:
    """pandas and R save row labels first and without a name; read back, they are 'Unnamed: 0'."""

    def holds_row_labels(column: Column) -> bool:
        values = (cell_at(cells, column.position) for _, cells in data)
        return not column.name and not any(is_number(v) and not v.isdigit() for v in values)

    renamed = [column for column in columns if _PANDAS_INDEX.fullmatch(column.name)]
    return [*takewhile(holds_row_labels, columns), *renamed]


def _commented_names(cells: list[str], width: int) -> list[str]:
    """The header of numpy.savetxt, which stands behind a #."""
    if not is_comment(cells):
        return []
    names = [cells[0].lstrip("# "), *cells[1:]]
    names = names[1:] if not names[0] and len(names) > width else names
    return names if filled_width(names) == width else []


def _may_be_data(cells: list[str]) -> bool:
    return not is_comment(cells) and any(is_number(cell) for cell in cells)
