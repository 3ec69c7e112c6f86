"""A table, its cells, and how numbers are worded."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from typing import Any

NOT_RUN = "not run"


@dataclass(frozen=True)
class Cell:
    """`text` is for readers. A CSV gets `value` unrounded, and a column for each of `extra`."""

    text: str
    value: float | None = None
    extra: Mapping[str, float | str | bool | None] = field(default_factory=dict)


Row = list[Cell | str | None]
Values = dict[str, Any]  # of one row of raw numbers, by column


@dataclass(frozen=True)
class Table:
    """All text is plain: the writers escape it.

    Attributes:
        caption, notes: What is printed above it, and the sentences below.
        columns: The headings.
        rows: A cell or a text for each column. `None` is an empty cell.
        compared, keys, tolerance: A run must agree with the reference in the columns `compared`,
            to that relative tolerance. Its rows are matched by the columns `keys`.
        headline: A column. A finished run then prints the rows that fill it, turned on their side.
    """

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | str | None]]
    notes: Sequence[str] = ()
    keys: Sequence[str] = ()
    compared: Sequence[str] = ()
    headline: str | None = None
    tolerance: float = 0.15

    def __post_init__(self) -> None:
        for row in self.rows:
            if len(row) != len(self.columns):
                raise ValueError(f"a row has {len(row)} cells for {len(self.columns)} columns")


def departure_notes(changed: Sequence[str]) -> list[str]:
    return (
        [f"Settings that differ from the reference run's: {'; '.join(changed)}."] if changed else []
    )


def as_cell(cell: Cell | str | None) -> Cell:
    return cell if isinstance(cell, Cell) else Cell(cell or "")


def worded(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits; whole numbers in full up to a thousand million."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def number(value: float | None, digits: int = 3, mark: str = "") -> Cell | None:
    return None if value is None else Cell(worded(value, digits) + mark, value)


def percent(share: float | None) -> Cell | None:
    return None if share is None else number(100 * share)


def whole(value: int) -> Cell:
    """A cell with separators of thousands.

    Args:
        value: A count.
    """
    return Cell(f"{value:,}", value)


def exactly(value: float | None, mark: str = "") -> Cell | None:
    """A setting or a quoted figure, with the digits that it has."""
    if value is None:
        return None
    text = f"{value:,g}" if abs(value) < 1e6 else worded(value)
    return Cell(text + mark, value)


def rounded_up(value: float | None, decimals: int = 3, mark: str = "") -> Cell | None:
    """For an upper bound, which rounding must not lower."""
    if value is None or not math.isfinite(value) or value >= 1e9:
        return number(value, mark=mark)
    text = Decimal(repr(float(value))).quantize(Decimal(10) ** -decimals, ROUND_CEILING)
    return Cell(f"{text}{mark}", value)


def titled(title: str, sentences: Iterable[str | None]) -> list[str]:
    text = " ".join(dict.fromkeys(filter(None, sentences)))
    return [f"{title}: {text}"] if text else []
