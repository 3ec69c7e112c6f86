"""Numbers as people write them: with a decimal point or comma, and with thousands marks."""

import re

import numpy as np

DECIMAL_MARKS = (".", ",")
# As pandas and spreadsheets write one-hot features.
TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans(
    {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'", "\uff0e": "."}
)
_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_MISSING = re.compile(r"|-+|\?|n/?a|nan|null|<na>|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)
_FAILED = re.compile(
    r"fail(ed|ure)?|crash(ed)?|diverged|killed|cancell?ed|aborted|oom|time(d )?out|dnf",
    re.IGNORECASE,
)


class StoredNumber(str):
    """The text of a number that its file holds as a number, so that no decimal mark is in doubt."""

    __slots__ = ()


def cell_text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return StoredNumber(float(value))
    return "" if value is None else str(value)


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    fraction = rf"[{decimal}]\d*"
    return re.compile(
        rf"[+-]?(?:{grouped}(?:{fraction})?|(?:\d+(?:{fraction})?|[{decimal}]\d+)(?:[eE][+-]?\d+)?)"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def parse_number(cell: str, decimal: str) -> float | None:
    """The value of `cell` under one decimal mark, or None if it has none."""
    cell = cell.strip() if cell.isascii() else cell.translate(_TYPOGRAPHY).strip()
    if match := _GRAMMARS[decimal].fullmatch(cell):
        digits = cell.replace(match["gap"], "") if match["gap"] else cell
        return float(digits.replace(",", "."))
    return float(cell) if _NON_FINITE.fullmatch(cell) else None


def readings(cell: str) -> dict[str, float]:
    """The value under each decimal mark that gives one: 1,234 has two and 1,5 has one."""
    values = {mark: parse_number(cell, mark) for mark in DECIMAL_MARKS}
    return {mark: value for mark, value in values.items() if value is not None}


def is_number(cell: str) -> bool:
    return bool(_GRAMMARS["."].fullmatch(cell) or readings(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def is_no_value(cell: str) -> bool:
    """Among numbers, Python's None is missing too. Among labels it may name a class."""
    return is_missing(cell) or cell.strip().lower() == "none"


def is_failed_run(cell: str) -> bool:
    return is_no_value(cell) or says_failed(cell)


def says_failed(cell: str) -> bool:
    return bool(_FAILED.fullmatch(cell.strip()))


def parse_plain(cells: list[str], joined: str, decimal: str) -> np.ndarray | None:
    """The fast path: all of `cells` at once, or None if one needs `parse_number`."""
    # float() reads 2020_01 as 202001, and would take a thousands point for a decimal one.
    if "_" in joined or (decimal == "," and "." in joined):
        return None
    plain = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
    try:
        return np.fromiter(map(float, plain), np.float64, len(cells))
    except ValueError:
        return None
