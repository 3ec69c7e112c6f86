import html
import re

from biasbound.report import summary
from biasbound.report.sheet import draw_report
from biasbound.report.table import Table
from tests.report.conftest import REFERENCE

HOSTILE = "<script>x</script> | [a](b) *c* &amp; `d`"


def test_users_text_stays_text_and_absent_reports_are_left_out(tmp_path):
    def report(sheet):
        sheet.table("main", Table(HOSTILE, ["Task", HOSTILE], [[HOSTILE, "1"]], [HOSTILE]))
        sheet.finding("A claim", "Reproduced", HOSTILE)

    draw_report(report, tmp_path / "here", {}, {})
    section = {"title": "t", "text": "x", "reports": ["here", "gone"]}
    section["shows"] = ["gone/main", "here/gone", "here/main"]
    settings = {"title": "T", "sections": [section], "label": HOSTILE}
    draw_report(summary.draw, tmp_path / "page", settings, {"report/here": tmp_path / "here"})
    page = (tmp_path / "page/index.html").read_text()
    assert html.unescape(page).count(HOSTILE) == 6
    assert "<script>" not in page
    assert "gone" not in page


def test_the_references_page_links_only_to_what_is_there_and_has_narrow_tables():
    page = (REFERENCE / "summary/index.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:href|src)="(.*?)"', page)
    assert len(links) > 30
    assert [link for link in links if not (REFERENCE / "summary" / link).exists()] == []
    for name in ("table1/table1", "table2/table2"):
        header = (REFERENCE / f"{name}.md").read_text(encoding="utf-8").splitlines()[2]
        assert 4 <= header.count("|") - 1 <= 9
