"""References that earlier releases published, in released/: tiny runs, without their figures."""

import shutil
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

from biasbound.pipeline.reference import replot
from tests.pipeline.test_reference import SUCCESSORS, is_removed, unrendered  # noqa: F401

OVERVIEW = "biasbound.report.bounds.overview:draw"  # its bounds are in data/certificates.csv
pytestmark = pytest.mark.usefixtures("unrendered")


def unpacked(release, folder):
    shutil.unpack_archive(Path(__file__).with_name("released") / f"{release}.zip", folder / "old")
    return folder / "old"


def redrawn_whole(old, new):
    """What `replot` returns, and each drawn table's place in the reference."""
    done = replot(old, new, SUCCESSORS)
    assert all(is_removed(each) or each.entry == OVERVIEW for each in done.skipped)
    drawn = (path.relative_to(new) for path in new.glob("*/*.csv"))
    places = {
        path: done.moved.get(path, path)
        for path in drawn
        if path not in done.moved.values() or path.parent.name == "data"
    }
    places = {path: place for path, place in places.items() if (old / place).exists()}
    lost = {path.relative_to(old) for path in old.glob("*/*.csv")} - set(places.values())
    assert {path.name for path in lost} <= files_of(done.skipped)
    return done, places


def files_of(reports):
    return {name for report in reports for name in report.files}


def test_the_first_releases_reference_is_redrawn_with_the_same_numbers(tmp_path):
    """Its notes and its prose on recipes were worded otherwise."""
    old, new = unpacked("c8d251b", tmp_path), tmp_path / "new"
    _, places = redrawn_whole(old, new)
    for path, place in places.items():
        published = pd.read_csv(old / place).drop(columns="Recipe", errors="ignore")
        pd.testing.assert_frame_equal(pd.read_csv(new / path)[published.columns], published)


def changed_numbers(done):
    """The other formats have notes, some of which are now worded otherwise."""
    changed = [path for path in done.changed if path.suffix == ".csv"]
    return [path for path in changed if path.name != "provenance.csv"]  # it has more columns


def test_the_second_releases_numbers_are_redrawn_byte_for_byte_but_for_edited_tables(tmp_path):
    old = unpacked("564b52a", tmp_path)
    edited = [Path("data/losses.csv"), Path("table2/dropout.csv"), Path("table2/table2.csv")]
    for path in edited:
        (old / path).write_text((old / path).read_text().replace("0.", "1.", 1))
    done, _ = redrawn_whole(old, tmp_path / "new")
    assert changed_numbers(done) == [
        path for path in edited if path.name not in files_of(done.skipped)
    ]


def test_a_report_whose_code_is_gone_is_skipped_and_named(tmp_path):
    table1 = "biasbound.report.bits.table1:draw"
    listed = {
        table1: yaml.safe_load(SUCCESSORS.read_text())[table1],
        "biasbound.report.bits.table2:draw": [{"entry": "biasbound.studies.gone.report:draw"}],
        "biasbound.report.bounds.overview:draw": [{"entry": "biasbound.report.table:gone"}],
    }
    (tmp_path / "fewer.yaml").write_text(yaml.safe_dump(listed))
    done = replot(unpacked("564b52a", tmp_path), tmp_path / "new", tmp_path / "fewer.yaml")
    assert {"table2", "bounds", "rare"} <= {report.name for report in done.skipped}
    assert {path.name for path in (tmp_path / "new").iterdir()} == {"table1", "provenance"}
    assert changed_numbers(done) == []


def test_every_successor_of_a_study_that_is_here_exists():
    listed = yaml.safe_load(SUCCESSORS.read_text())
    for entry in (successor["entry"] for successors in listed.values() for successor in successors):
        assert is_removed(SimpleNamespace(entry=entry, code=[])) or callable(resolve_name(entry))
