"""One page of a run's findings, main tables and figures: as Markdown, and as HTML."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import product

from markdown_it import MarkdownIt

from biasbound.report.contents import DataItem, FigureItem, Item, SheetRecord, TableItem
from biasbound.report.formats import markdown_grid, markdown_text
from biasbound.report.sheet import Sheet

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 64rem; margin: 2rem auto; }
body { padding: 0 1rem; }
table { border-collapse: collapse; border-block: 2px solid; display: block; overflow-x: auto; }
table { font-size: 0.9em; font-variant-numeric: tabular-nums; width: fit-content; max-width: 100%; }
th { border-bottom: 1px solid; vertical-align: bottom; }
th, td { padding: 0.3rem 0.6rem; text-align: left; vertical-align: top; }
tbody tr:nth-child(even) { background: #f3f4f6; }
img { max-width: 100%; max-height: 28rem; }
table + ul { font-size: 0.9em; color: #4b5563; }
"""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    reports: list[str]  # whose findings it lists
    shows: list[str]  # REPORT/NAME: the figure of that name, or else the table


@dataclass(frozen=True)
class _Settings:
    title: str
    sections: list[Section]


def draw(sheet: Sheet) -> None:
    settings = sheet.settings_as(_Settings)
    page = "\n\n".join(_blocks(settings, sheet)) + "\n"
    sheet.page("README.md", page)
    # Without raw HTML, users' text stays text.
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(page)
    head = f'<meta charset="utf-8"><title>{escape(settings.title)}</title><style>{_STYLE}</style>'
    sheet.page("index.html", f'<!doctype html>\n<html lang="en">{head}\n{body}</html>\n')


def _blocks(settings: _Settings, sheet: Sheet) -> Iterator[str]:
    reports = sheet.records("report", SheetRecord)
    yield f"# {markdown_text(settings.title)}"
    if sheet.label:
        yield f"**{markdown_text(sheet.label)}**"
    if "verdict" in sheet.inputs:
        said = sheet.record("verdict", SheetRecord).tables["comparison"].caption
        yield f"{markdown_text(said)} [Every check](../comparison/comparison.md)."
    for section in settings.sections:
        findings = [
            f for name in section.reports if name in reports for f in reports[name].findings
        ]
        if findings:
            yield f"## Findings: {markdown_text(section.title)}"
            yield markdown_text(section.text)
            rows = [[each.claim, each.verdict, each.evidence] for each in findings]
            yield markdown_grid(("The claim", "Verdict", "What this run found"), rows, [False] * 3)
    for section in settings.sections:
        places = (place.partition("/") for place in section.shows)
        found = [(at, _item(reports[at], name)) for at, _, name in places if at in reports]
        if any(item for _, item in found):
            yield f"## Tables and figures: {markdown_text(section.title)}"
        for folder, item in found:
            yield from _shown(folder, item)
    yield "## Everything that the run wrote"
    yield "Tables are also CSV and LaTeX files, and figures PDF. There are [raw numbers](../data)."
    yield "\n".join(
        f"- {markdown_text(folder)}: {', '.join(_link(folder, item) for item in report.items)}"
        for folder, report in reports.items()
    )


def _item(report: SheetRecord, name: str) -> Item | None:
    kinds = product((FigureItem, TableItem), report.items)
    return next(
        (item for kind, item in kinds if isinstance(item, kind) and item.name == name), None
    )


def _shown(folder: str, item: Item | None) -> Iterator[str]:
    if isinstance(item, FigureItem):
        yield f"![{markdown_text(item.name)}](../{folder}/{item.name}.png)"
        yield markdown_text(item.caption)
    elif isinstance(item, TableItem):
        yield f"**{markdown_text(item.caption)}**"
        yield markdown_grid(item.columns, item.rows, item.numeric)
        yield "\n".join(f"- {markdown_text(note)}" for note in item.notes)


def _link(folder: str, item: Item) -> str:
    suffix = {FigureItem: "png", TableItem: "md", DataItem: "csv"}[type(item)]
    words = item.name + " (figure)" * isinstance(item, FigureItem)
    return f"[{markdown_text(words)}](<../{folder}/{item.name}.{suffix}>)"
