"""The folder that one report fills with tables and figures."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from biasbound.pipeline.atomic import write_text
from biasbound.pipeline.context import JobContext
from biasbound.report.formats import as_csv, as_latex, as_markdown
from biasbound.report.style import save_figure, stamp, styled
from biasbound.report.table import Table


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
        self._items.append({"kind": "table", "name": name, "caption": table.caption})

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        if self._label:
            stamp(figure, self._label)
        for suffix in (".pdf", ".png"):
            save_figure(figure, self._folder / f"{name}{suffix}")
        self._items.append({"kind": "figure", "name": name, "caption": caption})


def fill_sheet(job: JobContext, draw: Callable[[Sheet], None]) -> None:
    """Run a report. Its own record lists what it drew, with the captions."""
    sheet = Sheet(job)
    with styled():
        draw(sheet)
    job.write({"label": sheet._label, "items": sheet._items})
