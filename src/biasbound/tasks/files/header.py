"""Tells a title, a header and a data row apart, by comparing each with the rows further down."""

import re
from collections import Counter
from itertools import pairwise

from biasbound.support.errors import DataError
from biasbound.tasks.files.columns import fold
from biasbound.tasks.files.dialect import Row
from biasbound.tasks.files.numerals import TRUTH_VALUES, is_missing, is_number, readings

_SETTLE = (
    "Pass --header if it names the columns, --no-header if it is data, or --skip-rows to pass "
    "over it"
)
_DAMAGED_NUMBER = re.compile(r"[+-]?\d*[.,]\d")


class Body:
    """The shape of the data rows. It is taken from the later rows, which no title reaches."""

    def __init__(self, sample: list[Row]) -> None:
        self.sample = sample
        self.rows = [cells for _, cells in sample[len(sample) // 2 :]][-20:]
        widths = Counter(map(filled_width, self.rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.used = [i for i in range(self.width) if any(cell_at(row, i) for row in self.rows)]
        self.numeric = [i for i in self.used if self._is_numeric(i)]

    def unless_values(self, names: set[str]) -> set[str]:
        """A class may be called 'target'; then the word marks no header."""
        texts = sorted(set(self.used) - set(self.numeric))
        data = [cells for _, cells in self.sample if self._is_data(cells)] if texts else []
        return names - {fold(cell_at(cells, i)) for cells in data[1:] for i in texts}

    def first_table_row(self, wanted: set[str]) -> int:
        """The place in the sample of the header or, without one, of the first data row."""
        rows = [cells for _, cells in self.sample]
        data = next((i for i, cells in enumerate(rows) if self._is_data(cells)), 0)
        headers = [i for i in range(data) if self._names_every_column(rows[i])]
        if named := [i for i in headers if wanted & set(map(fold, rows[i]))]:
            return named[-1]
        # Of two rows of words, the second may hold units, unless a blank row parts them.
        apart = [i for i in headers if i == 0 or self.sample[i][0] > self.sample[i - 1][0] + 1]
        if apart and apart[-1] > 0:
            return apart[-1]
        return next((i for i, cells in enumerate(rows) if not self._is_title(cells)), 0)

    def is_header(self, place: int, wanted: set[str], where: str) -> bool:
        cells = self.sample[place][1]
        if wanted & set(map(fold, cells)):
            return True
        texts = [i for i in self.numeric if not _is_value(cell_at(cells, i))]
        words = [i for i in texts if _is_word(cell_at(cells, i))]
        if not self.numeric or (words and len(texts) == len(self.numeric)):
            return True
        if self._is_numbered_header(cells, where):
            return True
        if odd := words or self._lone_texts(place):
            raise DataError(
                f"{where} has numbers like the rows below, but also {cells[odd[0]]!r} in column "
                f"{odd[0] + 1}, unlike them. {_SETTLE}"
            )
        return False

    def _is_data(self, cells: list[str]) -> bool:
        return 2 * sum(_is_value(cell_at(cells, i)) for i in self.numeric) > len(self.numeric)

    def _names_every_column(self, cells: list[str]) -> bool:
        names = [cell_at(cells, i) for i in self.used]
        names = names if names[0] or len(names) == 1 else names[1:]  # a saved index has no name
        return not is_comment(cells) and all(map(_is_word, names))

    def _is_title(self, cells: list[str]) -> bool:
        if self._is_data(cells):
            return False
        if is_comment(cells):
            return True
        if len(self.used) == 1:
            return False
        filled = sum(bool(cell.strip()) for cell in cells)
        is_index_header = not cells[0].strip() and len(cells) >= self.width
        is_sparse = 2 * (filled + is_index_header) <= len(self.used)
        # Names for too few columns are a header with a fault, which the first data row will show.
        return is_sparse or (len(cells) < self.width - 1 and not all(map(_is_word, cells)))

    def _is_numbered_header(self, cells: list[str], where: str) -> bool:
        """pandas names columns 0, 1, 2; spectra and time series name them by rising numbers."""
        numbers = [cell.strip() for cell in cells if is_number(cell)]
        counts = bool(numbers) and numbers == [str(i) for i in range(len(numbers))]
        if counts and not cells[0].strip():
            return True
        whole_below = all(cell_at(row, i).isdigit() for row in self.rows for i in self.numeric)
        if counts and len(numbers) >= 3 and not whole_below:
            return True
        stands_out = len(numbers) >= 5 and _rises(cells) and not any(map(_rises, self.rows))
        if stands_out or (counts and (len(numbers) >= 3 or not whole_below)):
            raise DataError(
                f"{where} ({', '.join(numbers[:4])}) could be numbered columns or data. {_SETTLE}"
            )
        return False

    def _lone_texts(self, place: int) -> list[int]:
        """The columns of repeating words in which this row alone has a word of its own."""
        lone = []
        for i in sorted(set(self.used) - set(self.numeric)):
            first, *below = (cell_at(cells, i) for _, cells in self.sample[place:])
            counts = Counter(below)
            if _is_word(first) and first not in counts and min(counts.values(), default=0) > 1:
                lone.append(i)
        return lone

    def _is_numeric(self, position: int) -> bool:
        cells = [cell_at(row, position) for row in self.rows]
        values = sum(map(_is_value, cells))
        return 2 * values > len(cells) or values > sum(map(_is_word, cells))


def cell_at(cells: list[str], position: int) -> str:
    return cells[position].strip() if position < len(cells) else ""


def filled_width(cells: list[str]) -> int:
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 1)


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not is_missing(cells[0])


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in TRUTH_VALUES


def _is_word(cell: str) -> bool:
    return not (_is_value(cell) or is_missing(cell) or _DAMAGED_NUMBER.match(cell))


def _rises(cells: list[str]) -> bool:
    values = (min(found.values()) for found in map(readings, cells) if found)
    return all(earlier < later for earlier, later in pairwise(values))
