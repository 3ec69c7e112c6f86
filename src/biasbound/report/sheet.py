"""The folder that one report fills with tables and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.figure import Figure

from biasbound.report.contents import (
    Check,
    DataItem,
    FigureItem,
    Finding,
    Item,
    SheetRecord,
    TableItem,
)
from biasbound.report.formats import as_csv, as_latex, as_markdown, as_tidy_csv, numeric_columns
from biasbound.report.style import panels, save_figure, stamp, styled
from biasbound.report.table import Cell, Table, as_cell
from biasbound.support.atomic import write_text
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import RECORD, RecordReader, typed, write_record

T = TypeVar("T")
_FIGURE_SUFFIXES = (".pdf", ".png")
_NOTHING_TO_DRAW = "This run's results leave nothing to draw here."


class Sheet(RecordReader):
    """A report is `draw(sheet)`: it reads `settings` and records, and adds tables and figures.

    It reads nothing else, so that `replot` can redraw it from the records alone.
    """

    def __init__(
        self, folder: Path, settings: Mapping[str, Any], inputs: Mapping[str, Path]
    ) -> None:
        self.folder, self.settings = Path(folder), settings
        self.inputs = {label: Path(source) for label, source in inputs.items()}
        self.label: str = settings.get("label", "")
        self.items: list[Item] = []
        self.findings: list[Finding] = []
        self.checks: list[Check] = []
        self.files: set[str] = set()

    def settings_as(self, kind: type[T]) -> T:
        return typed(kind, dict(self.settings), "what the report was given", SettingError)

    def table(self, name: str, table: Table) -> None:
        for suffix, write in ((".csv", as_csv), (".md", as_markdown), (".tex", as_latex)):
            write_text(self._path(name, suffix), write(table, self.label))
        rows = [[as_cell(cell) for cell in row] for row in table.rows]
        self.checks += _checks(name, table, rows)
        self.items.append(
            TableItem(
                name=name,
                caption=table.caption,
                columns=list(table.columns),
                notes=list(table.notes),
                rows=[[cell.text for cell in row] for row in rows],
                numeric=numeric_columns(table),
                headline=table.headline,
            )
        )

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        if self.label:
            stamp(figure, self.label)
        for suffix in _FIGURE_SUFFIXES:
            save_figure(figure, self._path(name, suffix))
        self.items.append(FigureItem(name=name, caption=caption))

    def data(
        self, name: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], caption: str
    ) -> None:
        """A CSV file of raw numbers. A column that a row lacks is empty there."""
        columns, rows = [*columns, "label"], ({**row, "label": self.label} for row in rows)
        write_text(self._path(name, ".csv"), as_tidy_csv(columns, rows))
        self.items.append(DataItem(name=name, caption=caption, columns=list(columns)))

    def finding(self, claim: str, verdict: str, evidence: str) -> None:
        """A line for the run's summary."""
        self.findings.append(Finding(claim, verdict, evidence))

    def check(self, check: Check) -> None:
        """A figure or a sample for the run's verdict."""
        self.checks.append(check)

    def page(self, file: str, text: str) -> None:
        write_text(self._path(file, ""), text)

    def _path(self, name: str, suffix: str) -> Path:
        self.files.add(name + suffix)
        return self.folder / (name + suffix)


def draw_report(
    draw: Callable[[Sheet], None],
    folder: Path,
    settings: Mapping[str, Any],
    inputs: Mapping[str, Path],
    expected: Iterable[str | Path] = (),
) -> None:
    """Run a report, and write its own record, which lists what it drew.

    Args:
        draw: The report.
        folder: Where its files go.
        settings: Its settings. A `label` is printed on every table and figure.
        inputs: Folders that hold a record, by label.
        expected: The names of the files that its rule declares. A figure among them that the data
            left nothing to draw for gets a placeholder. Any other that is missing is an error.
    """
    sheet = Sheet(folder, settings, inputs)
    with styled():
        draw(sheet)
        missing = [Path(file) for file in expected if Path(file).name not in {*sheet.files, RECORD}]
        if absent := [file.name for file in missing if file.suffix not in _FIGURE_SUFFIXES]:
            raise ArtifactError(
                f"the report in {folder} did not write {', '.join(absent)}, which its rule declares"
            )
        figures = {file for file in sheet.files if file.endswith(_FIGURE_SUFFIXES)}
        undeclared = figures - {Path(file).name for file in expected}
        if missing and undeclared:
            raise ArtifactError(
                f"the report in {folder} drew {min(undeclared)}, but its rule declares "
                f"{missing[0].name}"
            )
        for name in dict.fromkeys(file.stem for file in missing):
            sheet.figure(name, _placeholder(), _NOTHING_TO_DRAW)
    contents = sheet.items, sheet.findings, sheet.checks, settings.get("is_borrowed", False)
    write_record(sheet.folder / RECORD, "draw", SheetRecord(sheet.label, *contents))


def _placeholder() -> Figure:
    figure, (panel,) = panels(height=1.2)
    panel.set_axis_off()
    panel.text(0.5, 0.5, _NOTHING_TO_DRAW, ha="center", transform=panel.transAxes)
    return figure


def _checks(name: str, table: Table, rows: list[list[Cell]]) -> list[Check]:
    named = [dict(zip(table.columns, row, strict=True)) for row in rows]
    return [
        Check(f"{name}: {place}, {column}", [value], table.tolerance)
        for row in named
        for place in [", ".join(row[key].text for key in table.keys)]
        for column in table.compared
        if (value := row[column].value) is not None
    ]
