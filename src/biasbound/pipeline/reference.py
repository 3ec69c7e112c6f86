"""results/reference/: a published run, whose reports can be redrawn from its records alone."""

import pkgutil
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.layout import TIDY
from biasbound.support.atomic import PARTIAL_PREFIX
from biasbound.support.errors import ArtifactError
from biasbound.support.records import RECORD, read_typed, typed

MANIFEST = "manifest.json"
_TABLE_SUFFIXES = (".csv", ".md", ".tex", ".html")


@dataclass(frozen=True)
class PublishedReport:
    name: str  # of its folder
    entry: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # folders within the reference, by label
    files: list[str] = field(default_factory=list)  # those that its rule declares
    code: list[str] = field(default_factory=list)  # what `entry` loads by name


@dataclass(frozen=True)
class Manifest:
    config: dict[str, Any]
    reports: list[PublishedReport]


@dataclass(frozen=True)
class Successor:
    """What draws a report of an earlier release today, or a part of it."""

    entry: str
    folder: str | None = None  # by default the report's
    needs: list[str] = field(default_factory=list)  # it has work only with one of these inputs
    takes: list[str] = field(default_factory=list)  # the report's tables that it draws
    shares: list[str] = field(default_factory=list)  # files of raw numbers, of which it has rows
    renames: dict[str, str] = field(default_factory=dict)  # today's names for the report's tables
    labels: dict[str, str] = field(default_factory=dict)  # its own names for the inputs
    settings: dict[str, Any] = field(default_factory=dict)  # beside the report's
    code: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Replotted:
    changed: list[Path]  # the reference's tables that came out otherwise
    skipped: list[PublishedReport]  # their code is gone
    moved: dict[Path, Path]  # from each table that is in a new folder to its place in the reference


def replot(reference: Path, destination: Path, successors: Path) -> Replotted:
    """Redraw every report whose code is here. The file `successors` lists those of old entries."""
    if not (reference / MANIFEST).exists():
        raise ArtifactError(
            f"there is no {reference}/ here to redraw; the publish target writes it"
        )
    known = typed(dict[str, list[Successor]], yaml.safe_load(successors.read_bytes()), successors)
    reports, skipped = [], []
    origins: dict[Path, Path] = {}  # the place in the reference of each file that is drawn
    undrawn: set[Path] = set()
    theirs = _tables(reference)
    for published in read_typed(reference / MANIFEST, Manifest).reports:
        for report, own in _as_drawn_today(published, known, theirs):
            if all(map(_is_here, [report.entry, *report.code])):
                reports.append(report)
                origins |= own
            else:
                skipped.append(report)
                undrawn |= set(own.values())
    with replacing(destination) as folder:
        draw_reports(reports, reference, folder)
    ours: dict[Path, list[bytes]] = {}
    for path, content in (drawn := _tables(destination)).items():
        if path in origins or path not in origins.values():  # or else a new table has its name
            ours.setdefault(origins.get(path, path), []).append(content)
    # A table that the manifest lists counts even if the reference has lost it.
    compared = sorted({*theirs, *(ours.keys() & origins.values())} - undrawn)
    return Replotted(
        [path for path in compared if not _is_same(ours.get(path, []), theirs.get(path))],
        skipped,
        {new: old for new, old in origins.items() if new != old and new in drawn},
    )


def draw_reports(reports: Sequence[PublishedReport], reference: Path, destination: Path) -> None:
    from biasbound.report.sheet import draw_report  # late: planning must not load matplotlib

    for report in reports:
        inputs = {label: reference / folder for label, folder in report.inputs.items()}
        draw = pkgutil.resolve_name(report.entry)
        draw_report(draw, destination / report.name, report.settings, inputs, report.files)
    for name, count in Counter(report.name for report in reports).items():
        if count > 1 or name == TIDY:
            (destination / name / RECORD).unlink()  # it tells of only one of the folder's reports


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


def _as_drawn_today(
    report: PublishedReport, known: Mapping[str, list[Successor]], tables: Iterable[Path]
) -> Iterator[tuple[PublishedReport, dict[Path, Path]]]:
    """Each successor, with the place in the reference of each file that it draws."""
    # A manifest need not list a report's files.
    files = report.files or [path.name for path in tables if path.parent.name == report.name]
    successors = known.get(report.entry, [Successor(report.entry, code=report.code)])
    taken = {stem for successor in successors for stem in successor.takes}
    labels = [label.partition("/") for label in report.inputs]
    given = {*report.inputs, *(group for group, _, _ in labels)}
    for successor in successors:
        if successor.needs and given.isdisjoint(successor.needs):
            continue
        stems = {*successor.takes, *successor.shares} or {Path(f).stem for f in files} - taken
        renamed = (successor.labels.get(group, group) + "".join(rest) for group, *rest in labels)
        folder = successor.folder or report.name
        places = {
            Path(folder, file).with_stem(successor.renames.get(stem, stem)): Path(report.name, file)
            for file in files
            if (stem := Path(file).stem) in stems
        }
        today = PublishedReport(
            folder,
            successor.entry,
            report.settings | successor.settings,
            dict(zip(renamed, report.inputs.values(), strict=True)),
            [place.name for place in places],
            successor.code,
        )
        yield today, places


def _is_here(import_string: str) -> bool:
    module, _, name = import_string.partition(":")
    try:
        return hasattr(import_module(module), name)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return False
        raise  # the code is here, but lacks a library


def _is_same(parts: list[bytes], published: bytes | None) -> bool:
    """Byte for byte, or row for row if several files now share the rows of one."""
    if len(parts) < 2 or published is None:
        return parts == [published]
    header, *rows = published.splitlines()
    found = [part.splitlines() for part in parts]
    has_columns = all(lines[0] == header for lines in found)
    return has_columns and Counter(row for lines in found for row in lines[1:]) == Counter(rows)
