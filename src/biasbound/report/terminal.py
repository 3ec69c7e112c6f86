"""What a finished run prints: its headline, its files, and last its verdict."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biasbound.report.contents import SheetRecord, TableItem
from biasbound.report.verdict import FAIL, UNCHECKED, Outcome, checks_in, judged, verdict
from biasbound.support.records import RECORD, read_typed

_MOST_NAMED = 8  # more would scroll the headline away


def show(reports: Mapping[Path, Path], reference: Path) -> None:
    """`reports` maps the folder of each one's record to the folder of its files."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, 100)
    sheets = {folder: read_typed(folder / RECORD, SheetRecord) for folder in reports}
    for table in (table for sheet in sheets.values() for table in sheet.tables.values()):
        if table.headline:  # it may be too wide for a terminal, so its rows become columns
            filled = [row for row in table.rows if row[table.columns.index(table.headline)]]
            _print_table(console, table, list(zip(table.columns, *filled, strict=True)))
    # A report that was drawn without some task has more to say than the others.
    label = max((sheet.label for sheet in sheets.values()), key=len, default="")
    console.print(f"\n{label}".rstrip())
    console.print("Tables (CSV, Markdown, LaTeX), figures (PDF, PNG) and raw numbers (CSV):")
    names: dict[Path, list[str]] = {}
    for folder, place in reports.items():
        names.setdefault(place, []).extend(item.name for item in sheets[folder].items)
    for place, items in names.items():
        if (place / "index.html").exists():
            items = ["the findings on one page, as README.md and index.html"]
        console.print(f"  {place}/: {', '.join(dict.fromkeys(items))}", soft_wrap=True)
    _print_verdict(console, judged(sheets.values(), checks_in(reference)))


def _print_verdict(console: Console, outcomes: list[Outcome]) -> None:
    console.print()
    failed = [f"{each.name} ({each.reason})" for each in outcomes if each.result == FAIL]
    reasons = dict.fromkeys(each.reason for each in outcomes if each.result == UNCHECKED)
    for heading, lines in ((UNCHECKED.capitalize(), list(reasons)), (FAIL, failed)):
        for line in lines[:_MOST_NAMED]:
            console.print(f"{heading}: {line}", soft_wrap=True)
    console.print(verdict(outcomes), soft_wrap=True)


def _print_table(console: Console, item: TableItem, grid: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for column in zip(*grid, strict=True):
        longest_word = max(map(len, " ".join(column).split()), default=0)
        table.add_column(Text(column[0]), overflow="fold", min_width=longest_word)
    for row in grid[1:]:
        table.add_row(*map(Text, row))
    console.print(f"\n{item.caption}")
    console.print(table)
    for note in item.notes:
        console.print(note)
