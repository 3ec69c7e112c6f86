"""A list of test losses, one for each sampled hypothesis: text, a table's column, NPY or JSON."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files import limits
from biasbound.tasks.files.arrays import Archive, read_npy
from biasbound.tasks.files.columns import Column, find_column, fold, listed
from biasbound.tasks.files.dialect import TableFormat
from biasbound.tasks.files.numerals import parse_number
from biasbound.tasks.files.sources import Source
from biasbound.tasks.files.table import Table, shown
from biasbound.tasks.files.text import Text

_LOSS_NAMES = ("loss", "losses", "test_loss", "test_losses", "test loss", "mse", "test_mse")


@dataclass
class Losses:
    values: np.ndarray
    where: Callable[[int], str]
    notes: list[str] = field(default_factory=list)


def read_losses(
    path: str | Path,
    column: str | None = None,
    stated: TableFormat | None = None,
    *,
    allow_diverged: bool = False,
) -> Losses:
    """With `allow_diverged`, NaN and infinity pass: they stand for runs that failed."""
    source, stated = Source(path, limits.LOSS_LIST_BYTES), stated or TableFormat()
    if source.format == "text":
        text = Text(source, stated.encoding)
        is_json = next(filter(None, text.lines()), "").lstrip().startswith(("[", "{", "//"))
        losses = _from_json(text, column) if is_json else _from_table(source, stated, column)
    elif source.format == "npy":
        losses = _from_array(read_npy(source), source.name)
    elif source.format == "npz":
        archive = Archive(source)
        name = _choose(_as_columns(archive.names), column, source.name).name
        losses = _from_array(archive[name], f"{source.name}, {name}")
    else:
        raise DataError(f"{source.name} is an IDX file, not a list of losses")
    _check(losses, allow_diverged)
    return losses


def _check(losses: Losses, allow_diverged: bool) -> None:
    values = losses.values
    if (negative := np.flatnonzero(values < 0)).size:
        raise DataError(
            f"{losses.where(negative[0])}: the loss is {values[negative[0]]:g}, but a squared "
            "error cannot be negative"
        )
    if (broken := np.flatnonzero(~np.isfinite(values))).size and not allow_diverged:
        raise DataError(
            f"{losses.where(broken[0])}: the loss is {values[broken[0]]}. If that run diverged, "
            "pass --allow-diverged to count it as one that misses the target"
        )


def _choose(columns: Sequence[Column], wanted: str | None, file: str) -> Column:
    if wanted is not None:
        return find_column(columns, wanted, "--column", file)
    likely = [column for column in columns if fold(column.name) in _LOSS_NAMES] or columns
    if len(likely) != 1:
        comma = "" if columns[0].name else "; for decimal commas, pass --decimal ,"
        raise SettingError(
            f"say which column of {file} holds the test losses with --column. It has "
            f"{listed(columns)}{comma}"
        )
    return likely[0]


def _from_table(source: Source, stated: TableFormat, wanted: str | None) -> Losses:
    table = Table(source, stated, [wanted] if wanted else _LOSS_NAMES)
    if wanted is None and not table.layout.has_header and table.has_one_row():
        cells = table.read(table.columns)
        row = cells.rows[0]
        return Losses(cells.numbers[0], lambda i: table.where(row, table.columns[i]), table.notes)
    columns = [c for c in table.columns if wanted or c not in table.layout.index]
    column = _choose(columns or table.columns, wanted, table.name)
    cells = table.read([column])
    if wanted is None and len(cells.rows) > 1 and (cells.numbers == cells.numbers.round()).all():
        raise DataError(
            f"{table.name}: column {column} has whole numbers only, like seeds or epochs. If "
            f"they are the losses, pass --column {column.as_option}"
        )
    if wanted is None and column.name:
        table.notes.append(f"The losses are in column {column} (--column).")
    return Losses(cells.numbers[:, 0], lambda i: table.where(cells.rows[i], column), table.notes)


def _from_array(array: np.ndarray, name: str) -> Losses:
    if array.dtype.kind not in "iuf" or sum(length != 1 for length in array.shape) > 1:
        raise DataError(
            f"{name} holds {array.dtype} of shape {array.shape}; losses are one list of numbers"
        )
    return Losses(array.astype(np.float64).ravel(), lambda i: f"{name}[{i}]")


def _from_json(text: Text, wanted: str | None) -> Losses:
    """A list, an object with a list, or objects with a loss each, in a list or one a line."""
    content, name = _parse_json(text), text.name
    if isinstance(content, dict):
        lists = [key for key, value in content.items() if isinstance(value, list)]
        if not lists:
            raise DataError(f"{name} holds no list of losses")
        holds_records = len(lists) == 1 and any(isinstance(v, dict) for v in content[lists[0]])
        key = lists[0] if holds_records else _choose(_as_columns(lists), wanted, name).name
        content, name = content[key], f"{name}, {key}"
        wanted = wanted if holds_records else None
    if content and isinstance(content[0], dict) and content[0]:
        key = _choose(_as_columns(list(content[0])), wanted, name).name
        content = [item.get(key) if isinstance(item, dict) else None for item in content]
    values = [_json_number(item, f"{name}[{i}]") for i, item in enumerate(content)]
    return Losses(np.array(values, np.float64), lambda i: f"{name}[{i}]", text.notes)


def _parse_json(text: Text) -> Any:
    lines = [line or "\n" for line in text.lines()]
    try:
        try:
            return json.loads("".join(lines), parse_int=float)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or not all(line[0] in "{\n" for line in lines):
                raise
            return json.loads(f"[{','.join(line for line in lines if line != chr(10))}]")
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"{text.name} starts like JSON but is not valid: {error}") from None


def _json_number(item: Any, where: str) -> float:
    is_scalar = isinstance(item, int | float | str) and not isinstance(item, bool)
    value = parse_number(str(item), ".") if is_scalar and "," not in str(item) else None
    if value is None:
        raise DataError(f"{where}: {shown(json.dumps(item))} is not a number")
    return value


def _as_columns(names: Sequence[str]) -> list[Column]:
    return [Column(position, name) for position, name in enumerate(names)]
