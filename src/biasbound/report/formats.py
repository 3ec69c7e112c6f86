"""A table as CSV, Markdown and LaTeX. Text stays text in each."""

import csv
import io
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from biasbound.report.table import Table, as_cell

_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # not arguments of a preceding \\
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: Table, label: str = "") -> str:
    """Unrounded numbers. A reduced run's `label` gets a column, as a CSV has no notes."""
    rows = [[as_cell(cell) for cell in row] for row in table.rows]
    extras = [
        list(dict.fromkeys(name for row in rows for name in row[column].extra))
        for column in range(len(table.columns))
    ]
    header: list[object] = []
    for title, names in zip(table.columns, extras, strict=True):
        header += [title, *(f"{title}: {name}" for name in names)]
    lines = [[*header, "Run"] if label else header]
    for row in rows:
        line: list[object] = []
        for cell, names in zip(row, extras, strict=True):
            line += [cell.text if cell.value is None else cell.value, *map(cell.extra.get, names)]
        lines.append([*line, label] if label else line)
    return _csv(lines)


def as_tidy_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """`None`, NaN and a column that a row lacks are empty."""
    return _csv([columns, *([_without_nan(row.get(name)) for name in columns] for row in rows)])


def _without_nan(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value


def _csv(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_defused, line) for line in lines)
    return text.getvalue()


def as_markdown(table: Table, label: str = "") -> str:
    texts = [[as_cell(cell).text for cell in row] for row in table.rows]
    blocks = [
        f"**{markdown_text(label)}**" if label else "",
        markdown_text(table.caption),
        markdown_grid(table.columns, texts, numeric_columns(table)),
        "\n".join(f"- {markdown_text(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_latex(table: Table, label: str = "") -> str:
    """A float for \\input. It needs the packages booktabs and adjustbox."""
    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(table))
    header = " & ".join(map(_latex_heading, table.columns))
    body = [" & ".join(_latex_text(as_cell(cell).text) for cell in row) for row in table.rows]
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex_text(f'{label} {table.caption}')}}}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.6\textheight}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        rf"{header} \\",
        r"\midrule",
        *(rf"{row} \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\par\smallskip\raggedright\scriptsize",
        *(rf"{_latex_text(note)}\par" for note in table.notes),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def markdown_grid(
    columns: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    header, *body = ([*map(markdown_text, row)] for row in [columns, *rows])
    rule = ["---:" if is_numeric else "---" for is_numeric in numeric]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def markdown_text(text: str) -> str:
    # An underscore between letters or digits is no emphasis, so config keys stay readable.
    special = r"[\\`*|<>\[\]&$~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def numeric_columns(table: Table) -> list[bool]:
    return [
        any(as_cell(row[column]).value is not None for row in table.rows)
        for column in range(len(table.columns))
    ]


def _defused(value: object) -> object:
    """Spreadsheets run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _latex_text(text: str) -> str:
    def spelled(character: str) -> str:
        if character in _LATEX_ESCAPES:
            return _LATEX_ESCAPES[character]
        # pdfLaTeX stops at a letter that it has no glyph for; accented Latin ones it has.
        base = unicodedata.normalize("NFD", character)[0]
        is_safe = character.isprintable() and base.isascii() and ord(character) < 0x100
        return character if is_safe or character == "ß" else f"(U+{ord(character):04X})"

    return "".join(map(spelled, " ".join(text.split())))


def _latex_heading(title: str) -> str:
    lines = textwrap.wrap(title, 14, break_long_words=False, break_on_hyphens=False)
    return r"\shortstack{" + r"\\ ".join(map(_latex_text, lines)) + "}"
