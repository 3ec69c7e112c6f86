"""A table whose columns have names and types: a pandas DataFrame, or a file that gives one."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from biasbound.support.errors import DataError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import Column, is_saved_index
from biasbound.tasks.files.numerals import cell_text, is_no_value
from biasbound.tasks.files.table import MOST_STRAYS, Cell, Cells, DataTable

_JUDGED_ROWS = 10_000


class FrameTable(DataTable):
    """Without `rows`, the rows are numbered from 0."""

    def __init__(
        self,
        frame: pd.DataFrame,
        name: str,
        decimal: str | None = None,
        is_gap: Callable[[str], bool] = is_no_value,
        rows: Sequence[int] | None = None,
    ) -> None:
        super().__init__(name, decimal, is_gap)
        if frame.empty:
            raise DataError(f"{name} has no {'columns' if len(frame) else 'rows'}")
        self._rows = np.arange(len(frame)) if rows is None else np.array(rows)
        index = frame.index
        is_plain = index.names == [None] and index.dtype.kind in "iu"
        levels = [] if is_plain else [index.get_level_values(i) for i in range(index.nlevels)]
        # The index comes last, so that a column's number is its place in the frame.
        named = [*frame.items(), *((level.name, pd.Series(level)) for level in levels)]
        every = [Column(place, _spelled(label)) for place, (label, _) in enumerate(named)]
        self._series = {column: series for column, (_, series) in zip(every, named, strict=True)}
        own, labels = every[: frame.shape[1]], every[frame.shape[1] :]
        self.columns = [*labels, *own]
        self.index = [*labels, *filter(is_saved_index, own)]
        self.categorical = [
            column for column in own if isinstance(self._series[column].dtype, pd.CategoricalDtype)
        ]

    def read(
        self, numbers: Sequence[Column], texts: Sequence[Column] = (), *, features: bool = False
    ) -> Cells:
        limits.check_memory(8 * len(self._rows) * len(numbers), f"the numbers in {self.name}")
        values = np.full((len(self._rows), len(numbers)), np.nan)
        strays: dict[int, Cell] = {}
        for place, column in enumerate(numbers):
            if (series := self._series[column]).dtype.kind in ("biuf" if features else "iuf"):
                values[:, place] = series.to_numpy(np.float64, na_value=np.nan)
            elif len(strays) <= MOST_STRAYS:
                cells = _texts(series)
                values[:, place], points = self.parse(cells, features=features)
                for point in points:
                    row = int(self._rows[point])
                    strays.setdefault(row, Cell(row, column, cells[point]))
        strings = {column: _texts(self._series[column]) for column in texts}
        return Cells(values, strings, self._rows, dict(sorted(strays.items())))

    def text_cells(self, columns: Sequence[Column]) -> Iterator[tuple[int, Column, str]]:
        for column in columns:
            if (series := self._series[column]).dtype.kind not in "biuf":
                for row, text in zip(self._rows.tolist(), _texts(series), strict=True):
                    yield row, column, text

    def first_cells(self, column: Column) -> list[str]:
        series = self._series[column]
        return _texts(series.iloc[: 2 if series.dtype.kind in "biuf" else _JUDGED_ROWS])


def _texts(series: pd.Series) -> list[str]:
    cells = zip(series.astype(object).tolist(), series.isna().tolist(), strict=True)
    return ["" if is_absent else cell_text(value) for value, is_absent in cells]


def _spelled(label: object) -> str:
    parts = label if isinstance(label, tuple) else [label]
    return " ".join(" ".join(str(part) for part in parts if part is not None).split())
