"""results/reference/: a published run, whose reports can be redrawn from its records alone."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.layout import REFERENCE, REPLOT
from biasbound.pipeline.runner import call_entry
from biasbound.support.atomic import PARTIAL_PREFIX
from biasbound.support.errors import ArtifactError
from biasbound.support.records import read_record

MANIFEST = "manifest.json"
_TABLE_SUFFIXES = (".csv", ".md", ".tex")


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
    for report in read_record(reference / MANIFEST)["reports"]:
        inputs = {label: reference / folder for label, folder in report["inputs"].items()}
        job = JobContext("draw", destination / report["name"], report["settings"], inputs)
        call_entry(report["entry"], job, is_report=True)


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
