import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from biasbound.report.sheet import Sheet
from biasbound.report.style import styled
from biasbound.support.records import RECORD, read_record, write_record

REFERENCE = Path(__file__).parents[2] / "results/reference"


class KeptSheet(Sheet):
    """Keeps tables and figures as objects, and writes no file for them."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tables, self.figures = {}, {}

    def table(self, name, table):
        self.tables[name] = table

    def figure(self, name, figure, caption):
        self.figures[name] = figure


@dataclass(frozen=True)
class Report:
    """A report of the reference run, whose settings and inputs a test may change."""

    entry: str
    settings: dict
    inputs: dict
    scratch: Path

    def record(self, label):
        return read_record(self.inputs[label] / RECORD)

    def with_record(self, label, content):
        folder = self.scratch / str(len(list(self.scratch.iterdir())))
        write_record(folder / RECORD, "test", content)
        return replace(self, inputs={**self.inputs, label: folder})

    def with_changes(self, label, **changes):
        return self.with_record(label, {**self.record(label), **changes})

    def with_settings(self, **changes):
        return replace(self, settings={**self.settings, **changes})

    def drawn(self):
        sheet = KeptSheet(self.scratch, self.settings, self.inputs)
        with styled():
            pkgutil.resolve_name(self.entry)(sheet)
        return sheet


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The reference's reports, by name."""
    scratch = tmp_path_factory.mktemp("records")
    return {
        report["name"]: Report(
            report["entry"],
            report["settings"],
            {label: REFERENCE / folder for label, folder in report["inputs"].items()},
            scratch,
        )
        for report in read_record(REFERENCE / "manifest.json")["reports"]
    }
