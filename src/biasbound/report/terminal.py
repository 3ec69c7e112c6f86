"""What a finished run prints: the comparison with the reference, Table 1, and where the rest is."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biasbound.report.records.sheet import SheetRecord, TableItem
from biasbound.support.records import RECORD, read_typed

_MOST_COMPARED = 12  # Table 1 comes first, and has that many on four tasks


def show(reports: Mapping[Path, Path]) -> None:
    """`reports` maps the folder of each one's record to the folder of its files."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, 100)
    sheets = {folder.name: read_typed(folder / RECORD, SheetRecord) for folder in reports}
    comparison, table1 = (sheets[name].tables[name] for name in ("comparison", "table1"))
    if comparison.rows:
        _print_table(console, comparison, [comparison.columns, *comparison.rows[:_MOST_COMPARED]])
    if (more := len(comparison.rows) - _MOST_COMPARED) > 0:
        console.print(f"{more:,} more rows are in comparison.md.")
    # Table 1 is too wide for a terminal, so tasks become columns.
    size = table1.columns.index("Train points")  # only a task that ran has one
    measured = [row for row in table1.rows if row[size]]
    _print_table(console, table1, list(zip(table1.columns, *measured, strict=True)))
    console.print(f"\n{sheets['table1'].label}".rstrip())
    console.print("Tables (CSV, Markdown, LaTeX), figures (PDF, PNG) and raw numbers (CSV):")
    names: dict[Path, list[str]] = {}
    for folder, place in reports.items():
        names.setdefault(place, []).extend(item.name for item in sheets[folder.name].items)
    for place, items in names.items():
        console.print(f"  {place}/: {', '.join(dict.fromkeys(items))}", soft_wrap=True)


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
