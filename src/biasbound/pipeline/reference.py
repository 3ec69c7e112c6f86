"""results/reference/: a published run, whose reports can be redrawn from its records alone."""

import pkgutil
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from biasbound.pipeline.layout import REFERENCE, REPLOT, TIDY
from biasbound.report.records.sheet import SheetRecord
from biasbound.support.atomic import PARTIAL_PREFIX
from biasbound.support.errors import ArtifactError
from biasbound.support.records import RECORD, read_typed

MANIFEST = "manifest.json"
_TABLE_SUFFIXES = (".csv", ".md", ".tex")


@dataclass(frozen=True)
class PublishedReport:
    name: str  # of its folder
    entry: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # folders within the reference, by label
    files: list[str] = field(default_factory=list)  # those that its rule declares


@dataclass(frozen=True)
class Manifest:
    config: dict[str, Any]
    reports: list[PublishedReport]


def replot(reference: Path = REFERENCE, destination: Path = REPLOT) -> list[Path]:
    """Redraw every report, and return the tables that are not the reference's byte for byte."""
    if not (reference / MANIFEST).exists():
        raise ArtifactError(
            f"there is no {reference}/ here to redraw; the publish target writes it"
        )
    with replacing(destination) as folder:
        draw_reports(reference, folder)
    ours, theirs = _tables(destination), _tables(reference)
    return sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))


def draw_reports(reference: Path, destination: Path) -> None:
    from biasbound.report.sheet import draw_report  # late: planning must not load matplotlib

    for report in read_typed(reference / MANIFEST, Manifest).reports:
        inputs = {label: reference / folder for label, folder in report.inputs.items()}
        draw = pkgutil.resolve_name(report.entry)
        draw_report(draw, destination / report.name, report.settings, inputs, report.files)
    (destination / TIDY / RECORD).unlink(missing_ok=True)  # it tells of only one of its reports


def compared_cells(reference: Path) -> dict[str, list[dict[str, Any]]]:
    """The figures in which a run is compared with the reference, by table."""
    sheets = (read_typed(path, SheetRecord) for path in sorted(reference.glob(f"*/{RECORD}")))
    tables = (table for sheet in sheets for table in sheet.tables.values() if table.compared)
    return {table.name: list(map(asdict, table.compared)) for table in tables}


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `folder` once it is complete."""
    new, old = (folder.with_name(f"{PARTIAL_PREFIX}{age}-{folder.name}") for age in ("new", "old"))
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir(parents=True)
    try:
        yield new
        if folder.exists():
            shutil.rmtree(old, ignore_errors=True)
            folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _tables(folder: Path) -> dict[Path, bytes]:
    files = (file for file in folder.glob("*/*") if file.suffix in _TABLE_SUFFIXES)
    return {file.relative_to(folder): file.read_bytes() for file in files}
