"""How a table's lines divide into cells."""

import csv
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from biasbound.support.advice import option
from biasbound.support.checks import one_of, whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files.numerals import DECIMAL_MARKS
from biasbound.tasks.files.text import Text

# A row's line number in the file, and its cells.
Row = tuple[int, list[str]]

SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 200_000
_FEWEST_SAMPLE_ROWS = 12
# On a tie the earlier wins: commas in a file of tabs or semicolons are decimal commas.
_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


@dataclass(frozen=True)
class TableFormat:
    """What the user states about a table. None means: find out, or refuse if it is ambiguous."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int = 0
    sheet: str | None = None
    summary_rows: str | None = None

    # What a format that names its own columns has no use for.
    LAYOUT: ClassVar = ("header", "separator", "encoding", "skip_rows", "sheet")

    def __post_init__(self) -> None:
        whole_number(self.skip_rows, option("skip_rows"), minimum=0)
        if self.summary_rows is not None:
            one_of(self.summary_rows, option("summary_rows"), ("drop", "keep"))
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise SettingError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or separator in '"\r\n':
                raise SettingError(
                    f"{option('separator')} must be one character, tab or space, not "
                    f"{self.separator!r}"
                )
            object.__setattr__(self, "separator", separator)

    def refuse(self, keywords: Iterable[str], because: str) -> None:
        """An option that would do nothing must not seem to have been followed."""
        for keyword in keywords:
            if getattr(self, keyword) != getattr(TableFormat, keyword):
                raise SettingError(f"{because}, so {option(keyword)} does not apply")


class Rows(ABC):
    """The rows that are not blank, of which there are at most `capacity`."""

    separator: str | None = None

    def __init__(self, name: str, capacity: int, notes: Iterable[str] = ()) -> None:
        self.name, self.capacity, self.notes = name, capacity, list(notes)

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    def sample(self) -> list[Row]:
        """The first rows, fewer if they are wide."""
        rows, characters = [], 0
        for row in islice(self, SAMPLE_ROWS):
            rows.append(row)
            characters += sum(map(len, row[1])) + len(row[1])
            if characters > _SAMPLE_CHARACTERS and len(rows) >= _FEWEST_SAMPLE_ROWS:
                break
        return rows


class TextRows(Rows):
    """Each iteration reads the file again."""

    separator: str

    def __init__(self, text: Text, stated: TableFormat) -> None:
        super().__init__(text.name, text.line_count, text.notes)
        stated.refuse(["sheet"], f"{text.name} is not a workbook")
        self.text, self.skipped = text, stated.skip_rows
        hint = _EXCEL_HINT.fullmatch(next(text.lines(), ""))
        if hint:
            self.skipped = max(self.skipped, 1)
        self.separator = stated.separator or (hint[1] if hint else self._detect(stated.decimal))

    def __iter__(self) -> Iterator[Row]:
        reader = csv.reader(
            _prepared(self._lines(), self.separator),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        line = self.skipped + 1
        try:
            for cells in reader:
                # A lone "" is how a missing value is saved in a table of one column.
                if len(cells) == 1 or any(map(str.strip, cells)):
                    yield line, cells
                line = self.skipped + reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"{self.text.name}, row {line}: a quotation mark is unmatched or misplaced, or a "
                f"cell is too long ({error})"
            ) from None

    def _lines(self) -> Iterator[str]:
        return islice(self.text.lines(), self.skipped, None)

    def _detect(self, decimal: str | None) -> str:
        """The separator that gives the most lines the same number of cells."""
        content = (line for line in self._lines() if line and not line.startswith("# "))
        lines = list(islice(content, _FEWEST_SAMPLE_ROWS))
        if sum(map(len, lines)) < _SAMPLE_CHARACTERS:
            lines += islice(content, SAMPLE_ROWS)
        commas_are_decimal = decimal == "," and not any('"' in line for line in lines)
        commas_are_decimal |= bool(lines) and _has_spaced_decimal_commas(lines[-1])
        candidates = [mark for mark in _SEPARATORS if mark != "," or not commas_are_decimal]
        for group in (candidates, [" "]):
            agreement = {mark: _agreeing_lines(lines, mark) for mark in group}
            if any(agreement.values()):
                return max(group, key=agreement.__getitem__)
        return "\t"  # one column


def _prepared(lines: Iterable[str], separator: str) -> Iterable[str]:
    if separator == " ":
        return (line.replace("\t", " ").strip() for line in lines)
    # A strict reader takes a space after a line's closing quotation mark for damage.
    return (line.rstrip(" \n") + "\n" for line in lines)


def _has_spaced_decimal_commas(line: str) -> bool:
    """As in '1,5 2,25': each of several words with a comma is one number."""
    words = [word for word in line.split() if "," in word]
    return len(words) > 1 and all(re.fullmatch(r"[+-]?\d+,\d+([eE].*)?", word) for word in words)


def _agreeing_lines(lines: list[str], separator: str) -> int:
    try:
        rows = csv.reader(_prepared(lines, separator), delimiter=separator, skipinitialspace=True)
        widths = Counter(map(len, rows))
    except csv.Error:
        return 0
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return count if width > 1 else 0
