"""The folder that one report fills with tables and figures."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from biasbound.pipeline.context import JobContext
from biasbound.report.formats import as_csv, as_latex, as_markdown, numeric_columns
from biasbound.report.style import save_figure, stamp, styled
from biasbound.report.table import Cell, Table, as_cell
from biasbound.support.atomic import write_text


class Sheet:
    """A report is `draw(sheet)`: it reads `settings` and records, and adds tables and figures.

    It reads nothing else, so that `replot` can redraw it from the records alone.
    """

    def __init__(self, job: JobContext) -> None:
        self.settings, self.record, self.records = job.settings, job.record, job.records
        self._folder = job.folder
        self._label: str = job.settings.get("label", "")
        self._items: list[dict[str, Any]] = []

    def table(self, name: str, table: Table) -> None:
        for suffix, write in ((".csv", as_csv), (".md", as_markdown), (".tex", as_latex)):
            write_text(self._folder / f"{name}{suffix}", write(table, self._label))
        rows = [[as_cell(cell) for cell in row] for row in table.rows]
        self._items.append(
            {
                "kind": "table",
                "name": name,
                **{key: getattr(table, key) for key in ("caption", "columns", "notes")},
                "rows": [[cell.text for cell in row] for row in rows],
                "numeric": numeric_columns(table),
                "compared": _compared_cells(table, rows),
            }
        )

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        if self._label:
            stamp(figure, self._label)
        for suffix in (".pdf", ".png"):
            save_figure(figure, self._folder / f"{name}{suffix}")
        self._items.append({"kind": "figure", "name": name, "caption": caption})


def _compared_cells(table: Table, rows: list[list[Cell]]) -> list[dict[str, Any]]:
    named = [dict(zip(table.columns, row, strict=True)) for row in rows]
    return [
        {
            "row": ", ".join(row[key].text for key in table.keys),
            "column": column,
            "text": row[column].text,
            "value": row[column].value,
        }
        for row in named
        for column in table.compared
        if row[column].value is not None
    ]


def fill_sheet(job: JobContext, draw: Callable[[Sheet], None]) -> None:
    """Run a report. Its own record lists what it drew, with the captions."""
    sheet = Sheet(job)
    with styled():
        draw(sheet)
    job.write({"label": sheet._label, "items": sheet._items})
