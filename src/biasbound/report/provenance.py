"""Where and with what a published run's artifacts were made, and how long they took."""

from collections import defaultdict
from collections.abc import Iterable

from biasbound.report.sheet import Sheet
from biasbound.report.table import Cell, Table, number, whole
from biasbound.support.records import Record


def draw(sheet: Sheet) -> None:
    artifacts = sheet.record("all")["artifacts"]
    rules = defaultdict(list)
    for artifact in artifacts:
        rules[artifact["rule"]].append(artifact)
    rows = [_row(rule, members) for rule, members in {**rules, "All": artifacts}.items()]
    versions = defaultdict(list)
    for artifact in artifacts:
        for library, version in artifact["provenance"]["versions"].items():
            versions[library].append(version)
    notes = [
        "Seconds are the jobs' own wall times, added up. Jobs ran side by side, and may have "
        "shared a device.",
        "An adopted artifact was made at the commit shown and kept through a later change of code.",
        "; ".join(f"{library} {_distinct(found)}" for library, found in sorted(versions.items())),
    ]
    columns = ("Rule", "Jobs", "Seconds", "Devices", "Commits", "Dates", "Adopted")
    sheet.table("provenance", Table("How this run was made.", columns, rows, notes))


def _row(rule: str, artifacts: list[Record]) -> list[Cell | str | None]:
    made = [artifact["provenance"] for artifact in artifacts]
    return [
        rule,
        whole(len(made)),
        number(sum(each["seconds"] for each in made)),
        _distinct(each["device"] for each in made),
        _distinct(each["commit"] or "unknown" for each in made),
        _distinct(each["date"][:10] for each in made),
        whole(sum("adopted" in artifact for artifact in artifacts)),
    ]


def _distinct(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))
