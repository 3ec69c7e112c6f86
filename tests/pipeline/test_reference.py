"""The committed reference run, and the pages that quote it."""

import re
import shutil
from pathlib import Path

import pytest

from biasbound.pipeline.reference import MANIFEST, Manifest, replot
from biasbound.report.excerpts import EXCERPT, refreshed
from biasbound.support.atomic import write_text
from biasbound.support.records import read_typed, write_record

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "results/reference"
STUDIES = ROOT / "src/biasbound/studies"
SUCCESSORS = STUDIES / "moved_reports.yaml"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def unrendered(monkeypatch):
    """Rendering is slow, and the figures' data have their own tests."""
    monkeypatch.setattr("biasbound.report.sheet.save_figure", lambda _, path: write_text(path, ""))


def is_removed(report):
    """Whether it needs a study that has been deleted."""
    names = (each.split(".") for each in (report.entry, *report.code))
    return any(n[1] == "studies" and not (STUDIES / n[2] / "__init__.py").exists() for n in names)


def test_its_records_give_its_tables_byte_for_byte(tmp_path, unrendered):
    done = replot(REFERENCE, tmp_path / "replot", SUCCESSORS)
    assert (done.changed, done.moved) == ([], {})
    assert all(map(is_removed, done.skipped))
    published, drawn = (
        {path.relative_to(root) for path in root.glob("*/*.p[dn][fg]")}
        for root in (REFERENCE, tmp_path / "replot")
    )
    skipped = {Path(report.name, name) for report in done.skipped for name in report.files}
    assert published - skipped == drawn != set()


def test_a_table_that_it_has_lost_is_named(tmp_path, unrendered):
    copy, lost = shutil.copytree(REFERENCE, tmp_path / "copy"), Path("table1/table1.md")
    manifest = read_typed(copy / MANIFEST, Manifest)
    reports = [report for report in manifest.reports if report.name == "table1"]
    write_record(copy / MANIFEST, "manifest", Manifest(manifest.config, reports))
    (copy / lost).unlink()
    changed = replot(copy, tmp_path / "replot", SUCCESSORS).changed
    assert [path for path in changed if path.parent.name == "table1"] == [lost]


def test_it_comes_from_committed_code_and_names_its_downloads():
    records = (REFERENCE / "provenance/records.csv").read_text(encoding="utf-8")
    assert "dirty" not in records
    assert "fetch,mnist," in records


def test_it_is_small():
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*") if path.is_file()) < 10**7


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_page_has_drifted_from_it(page):
    text = page.read_text(encoding="utf-8")
    assert refreshed(text, REFERENCE) == text, "run python -m scripts.refresh_docs"


@pytest.mark.parametrize("page", ["README.md", "docs/sparse-bound.md"])
def test_an_edited_figure_is_noticed(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    edited = EXCERPT.sub(lambda excerpt: excerpt[0].replace("<!---->", "1<!---->"), text, count=1)
    assert refreshed(edited, REFERENCE) == text != edited


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_figures_exist(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)
