"""Take over artifacts whose keys changed with the code alone, on the user's word."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from biasbound.pipeline.claims import read_claims
from biasbound.pipeline.freshness import fresh_receipts, pending_jobs
from biasbound.pipeline.job import KEY_LENGTH, Job
from biasbound.pipeline.layout import ARTIFACTS, PRIVATE
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.provenance import current_commit
from biasbound.pipeline.receipts import (
    artifact_digest,
    intact_receipt,
    made_from,
    read_receipt,
    write_receipt,
)
from biasbound.pipeline.runner import put_in_place, unfinished
from biasbound.support.errors import SettingError
from biasbound.support.records import Record


def adopt(plan: Plan, rules: str | Sequence[str]) -> Iterator[str]:
    """Yield what was done. Reports are never adopted: they are quick to draw."""
    chosen = _chosen_rules(plan, rules)
    last_used, commit = read_claims(plan.results), current_commit()
    wanted = {job for job in _unmade(plan) if job.rule in chosen}
    digests: dict[Job, str] = {}
    seen: set[Path] = set()
    count = 0
    for job in plan.jobs:
        home = plan.home(job)
        inputs = {label: digests[up] for label, up in job.inputs.items() if up in digests}
        is_open = job in wanted and home not in seen and not _current(plan, job, inputs)
        if is_open and (old := _predecessor(job, home, inputs, last_used)):
            seen.add(home)
            old_home, parts = old
            if _has_own_parts(home):
                yield f"The current code made part of {home}. Delete it to adopt {old_home}."
            else:
                changed = _take_over(job, old_home, parts, home, commit)
                count += 1
                yield f"Adopted {old_home} as {home}; changed: {', '.join(changed) or 'no module'}"
        if receipt := _current(plan, job, inputs):
            digests[job] = artifact_digest(receipt)
    yield f"Artifacts adopted: {count}."
    if left := _unmade(plan):
        yield f"Still to be made: jobs of {', '.join(dict.fromkeys(job.rule for job in left))}."


def _unmade(plan: Plan) -> list[Job]:
    return [job for job in pending_jobs(plan, set(fresh_receipts(plan))) if not job.targets]


def _has_own_parts(home: Path) -> bool:
    """Then the older parts may be from before a fix, and the two must not be pooled."""
    return any(
        "adopted" not in part for part in filter(None, map(read_receipt, home.glob("[0-9]*/")))
    )


def _chosen_rules(plan: Plan, rules: str | Sequence[str]) -> set[str]:
    known = {job.rule for job in plan.jobs if not (job.targets or job.dataset)}
    named = set(rules.replace(",", " ").split() if isinstance(rules, str) else rules)
    if unknown := named - known:
        raise SettingError(
            f"rules: this run has no artifacts of {min(unknown)!r}; choose from "
            + ", ".join(sorted(known))
        )
    return named or known


def _current(plan: Plan, job: Job, inputs: Mapping[str, str]) -> Record | None:
    receipt = intact_receipt(plan.folder(job), job.key)
    return receipt if receipt and made_from(receipt, inputs) else None


def _predecessor(
    job: Job, home: Path, inputs: Mapping[str, str], last_used: set[Path]
) -> tuple[Path, dict[Path, Record]] | None:
    """Of the artifacts with this recipe and these inputs: the run's last, else the newest."""
    name = re.compile(rf"{re.escape(job.name)}-[0-9a-f]{{{KEY_LENGTH}}}")
    found: dict[Path, dict[Path, Record]] = {}
    for old in (*(ARTIFACTS / job.rule).glob("*"), *(PRIVATE / job.rule).glob("*")):
        if old == home or not name.fullmatch(old.name):
            continue
        for folder in [old] if job.part is None else old.glob("[0-9]*"):
            receipt = intact_receipt(folder)
            if receipt and receipt["recipe"] == job.recipe and made_from(receipt, inputs):
                found.setdefault(old, {})[folder] = receipt

    def recency(old: Path) -> tuple[bool, str]:
        return old in last_used, max(map(_last_event, found[old].values()))

    return ((best := max(sorted(found), key=recency)), found[best]) if found else None


def _last_event(receipt: Record) -> str:
    return [receipt["provenance"], *receipt.get("adopted", ())][-1].get("date", "")


def _take_over(
    job: Job, old_home: Path, parts: Mapping[Path, Record], home: Path, commit: str | None
) -> list[str]:
    """Copy, so that the old code still finds its artifacts. Return the modules that differ."""
    modules = {module: digests.syntax for module, digests in job.modules.items()}
    changed: list[str] = []
    for old, receipt in parts.items():
        folder = home / old.relative_to(old_home)
        changed = sorted({name for name, _ in modules.items() ^ receipt["modules"].items()})
        present = intact_receipt(folder, job.key)
        if present and present["inputs"] == receipt["inputs"]:
            continue
        workplace = unfinished(folder)
        shutil.rmtree(workplace, ignore_errors=True)
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(old, workplace, ignore=hidden, copy_function=_link_or_copy)
        adoption = {
            "from": old.as_posix(),
            "key": receipt["key"],
            "changed": changed,
            "commit": commit,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        history = [*receipt.get("adopted", ()), adoption]
        write_receipt(
            workplace, {**receipt, "key": job.key, "modules": modules, "adopted": history}
        )
        put_in_place(workplace, folder)
    return changed


def _link_or_copy(source: str, destination: str) -> None:
    """Artifacts are replaced and never edited, so two can share a file."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)
