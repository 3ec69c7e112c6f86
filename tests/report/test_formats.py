import csv
import io
import math
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from biasbound.report.formats import as_csv, as_latex, as_markdown
from biasbound.report.table import Cell, Table, number, rounded_up, worded

HOSTILE = [
    r"\input{/dev/null} 50% of $x_1 & #2 ~ ^",
    "[1cm] *a* _b_ `c` | <b>d</b> [e](f) &amp;",
    "=1+1",
    "Ünïcode 数据\nsecond line",
]
REFERENCE = Path(__file__).parents[2] / "results/reference"


def hostile_table():
    rows = [[text, number(1 / 3)] for text in HOSTILE]
    return Table(HOSTILE[0], [HOSTILE[1], "Bits"], rows, HOSTILE)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (431030.4, "431,030"),
        (37.64, "37.6"),
        (0.0012345, "0.00123"),
        (1.4849e16, "1.48e16"),
        (3e-12, "3.00e-12"),
        (math.inf, "infinite"),
    ],
)
def test_numbers_are_worded(value, text):
    assert worded(value) == text


@given(st.floats(0, 100))
def test_a_printed_bound_is_never_below_the_bound(value):
    printed = Fraction(rounded_up(value).text)
    assert Fraction(repr(value)) <= printed < Fraction(repr(value)) + Fraction("0.001")


def test_csv_holds_unrounded_numbers_their_extras_and_the_label():
    table = Table(
        "", ["Task", "Bits"], [["a", Cell("1.2", 1.2345, {"low": 1.0})], ["b", "not run"]]
    )
    assert as_csv(table, "Reduced").splitlines() == [
        "Task,Bits,Bits: low,Run",
        "a,1.2345,1.0,Reduced",
        "b,not run,,Reduced",
    ]


def test_text_stays_text_in_csv():
    _, *rows = csv.reader(io.StringIO(as_csv(hostile_table())))
    assert [row[0] for row in rows] == [*HOSTILE[:2], "'=1+1", HOSTILE[3]]


def test_text_stays_text_in_markdown():
    tokens = MarkdownIt().enable("table").parse(as_markdown(hostile_table()))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert {" ".join(text.split()) for text in HOSTILE} <= {child.content for child in inline}
    assert sum(token.type == "td_open" for token in tokens) == 2 * len(HOSTILE)


def test_a_ragged_table_is_refused():
    with pytest.raises(ValueError, match="1 cells for 2 columns"):
        Table("", ["a", "b"], [["only"]])


@pytest.mark.tools
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_hostile_text_and_the_reference_tables_compile(tmp_path):
    tables = [as_latex(hostile_table(), HOSTILE[1])]
    tables += [path.read_text() for path in sorted(REFERENCE.glob("*/*.tex"))]
    preamble = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}"
    document = "\n\\clearpage\n".join([preamble, *tables, r"\end{document}"])
    (tmp_path / "tables.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert "/dev/null" not in result.stdout
    assert "Float too large" not in result.stdout
