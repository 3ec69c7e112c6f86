"""Where and with what code a published run's artifacts were made, and how long they took."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from biasbound.report.sheet import Sheet
from biasbound.report.table import Row, Table, number, whole

_ADOPTED = (
    "An adopted artifact was made at the commit shown and kept through a later change of code."
)


@dataclass(frozen=True)
class Made:
    commit: str | None
    date: str
    seconds: float
    device: str
    versions: dict[str, str]
    cpu_seconds: float | None = None
    peak_mb: int | None = None


@dataclass(frozen=True)
class Artifact:
    """The parts of one piece of work have the same rule, name and key."""

    rule: str
    name: str
    key: str
    provenance: Made
    adopted: Any = None  # its history, if it was kept through a change of code
    target: str | None = None


@dataclass(frozen=True)
class Artifacts:
    artifacts: list[Artifact]


def draw(sheet: Sheet) -> None:
    artifacts = sheet.record("all", Artifacts).artifacts
    sheet.table("provenance", _by_rule(artifacts))
    sheet.table("records", _by_record(artifacts))


def _by_rule(artifacts: list[Artifact]) -> Table:
    rules, versions = defaultdict(list), defaultdict(list)
    for artifact in artifacts:
        rules[artifact.rule].append(artifact)
        for library, version in artifact.provenance.versions.items():
            versions[library].append(version)
    if papers := [each for each in artifacts if each.target == "all"]:
        rules["The default target"] = papers
    rows = [
        [
            rule,
            whole(len(own)),
            number(sum(each.provenance.seconds for each in own)),
            *_usage(own),
            _devices(own),
            _commits(own),
            _dates(own),
            whole(_adopted(own)),
        ]
        for rule, own in {**rules, "All": artifacts}.items()
    ]
    notes = [
        "Seconds are the jobs' own wall times, added up. Jobs ran side by side, and may have "
        "shared a device. CPU minutes include each job's start, and the peak is one job's.",
        _ADOPTED,
        "; ".join(f"{library} {_distinct(found)}" for library, found in sorted(versions.items())),
    ]
    columns = (
        "Rule",
        "Jobs",
        "Seconds",
        "CPU minutes",
        "Peak GB",
        "Devices",
        "Commits",
        "Dates",
        "Adopted",
    )
    return Table("How this run was made.", columns, rows, notes)


def _by_record(artifacts: list[Artifact]) -> Table:
    works = defaultdict(list)
    for artifact in artifacts:
        works[artifact.rule, artifact.name, artifact.key].append(artifact)
    rows = []
    for work, parts in sorted(works.items()):
        adopted = {0: "no", len(parts): "yes"}.get(_adopted(parts), "in part")
        rows.append([*work, _commits(parts), _dates(parts), _devices(parts), adopted])
    notes = [
        "A record lies in records/RULE/NAME-KEY/. Datasets have none, and the losses of networks "
        "are in the records of network_bits. Work that was done in parts has one row.",
        _ADOPTED,
    ]
    columns = ("Rule", "Name", "Key", "Commit", "Date", "Device", "Adopted")
    return Table("The code that made each record.", columns, rows, notes)


def _usage(artifacts: list[Artifact]) -> Row:
    """Empty unless every job recorded it."""
    seconds = [each.provenance.cpu_seconds or 0 for each in artifacts]
    peak = max(each.provenance.peak_mb or 0 for each in artifacts)
    return [number(sum(seconds) / 60), number(peak / 1000, 2)] if all(seconds) else [None, None]


def _devices(artifacts: list[Artifact]) -> str:
    return _distinct(each.provenance.device for each in artifacts)


def _commits(artifacts: list[Artifact]) -> str:
    return _distinct(each.provenance.commit or "unknown" for each in artifacts)


def _dates(artifacts: list[Artifact]) -> str:
    return _distinct(each.provenance.date[:10] for each in artifacts)


def _adopted(artifacts: list[Artifact]) -> int:
    return sum(each.adopted is not None for each in artifacts)


def _distinct(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))
