"""Take over artifacts whose keys changed with the code alone, on the user's word."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from biasbound.pipeline.freshness import (
    current_receipt,
    fresh_receipts,
    other_versions,
    pending_jobs,
)
from biasbound.pipeline.layout import BORROWED
from biasbound.pipeline.plan import Job, Plan
from biasbound.pipeline.receipts import (
    Receipt,
    current_commit,
    intact_receipt,
    now,
    read_receipt,
    write_receipt,
)
from biasbound.pipeline.runner import put_in_place, unfinished
from biasbound.pipeline.upkeep.superseded import read_claims
from biasbound.support.errors import SettingError


def adopt(plan: Plan, rules: str | Sequence[str]) -> Iterator[str]:
    """Yield what was done. Reports are never adopted: they are quick to draw."""
    chosen = _chosen_rules(plan, rules)
    last_used, commit = read_claims(plan.results), current_commit()
    wanted = {job for job in _unmade(plan) if job.rule in chosen}
    digests: dict[Job, str] = {}
    seen: set[Path] = set()
    count = 0
    for job in plan.jobs:
        inputs = {label: digests[up] for label, up in plan.inputs(job).items() if up in digests}
        is_open = job in wanted and job.home not in seen and not current_receipt(plan, job, inputs)
        if is_open and (old := _predecessor(job, inputs, last_used)):
            seen.add(job.home)
            old_home, parts = old
            if _has_own_parts(job.home):
                yield f"The current code made part of {job.home}. Delete it to adopt {old_home}."
            else:
                changed = ", ".join(_take_over(job, old_home, parts, commit)) or "no module"
                count += 1
                yield f"Adopted {old_home} as {job.home}; changed: {changed}"
        if receipt := current_receipt(plan, job, inputs):
            digests[job] = receipt.digest
    yield f"Artifacts adopted: {count}."
    if left := _unmade(plan):
        yield f"Still to be made: jobs of {', '.join(dict.fromkeys(job.rule for job in left))}."


def _unmade(plan: Plan) -> list[Job]:
    return [job for job in pending_jobs(plan, fresh_receipts(plan)) if job.kind != "report"]


def _has_own_parts(home: Path) -> bool:
    """Then the older parts may be from before a fix, and the two must not be pooled."""
    return any(not part.adopted for part in filter(None, map(read_receipt, home.glob("[0-9]*/"))))


def _chosen_rules(plan: Plan, rules: str | Sequence[str]) -> set[str]:
    known = {job.rule for job in plan.jobs if job.kind == "artifact"}
    named = set(rules.replace(",", " ").split() if isinstance(rules, str) else rules)
    if unknown := named - known:
        raise SettingError(
            f"rules: this run has no artifacts of {min(unknown)!r}; choose from "
            + ", ".join(sorted(known))
        )
    return named or known


def _predecessor(
    job: Job, inputs: Mapping[str, str], last_used: set[Path]
) -> tuple[Path, dict[Path, Receipt]] | None:
    """Of the artifacts with this recipe and these inputs: the run's last, else the newest."""
    found: dict[Path, dict[Path, Receipt]] = {}
    for old in other_versions(job):
        # What came from the reference's records must not pass for a run's own work.
        if old.is_relative_to(BORROWED) != job.home.is_relative_to(BORROWED):
            continue
        for folder in old.glob("[0-9]*") if job.part else [old]:
            receipt = intact_receipt(folder)
            if receipt and receipt.recipe == job.recipe and receipt.is_made_from(inputs):
                found.setdefault(old, {})[folder] = receipt

    def recency(old: Path) -> tuple[bool, str]:
        return old in last_used, max(map(_last_event, found[old].values()))

    return ((best := max(sorted(found), key=recency)), found[best]) if found else None


def _last_event(receipt: Receipt) -> str:
    return receipt.adopted[-1].get("date", "") if receipt.adopted else receipt.provenance.date


def _take_over(
    job: Job, old_home: Path, parts: Mapping[Path, Receipt], commit: str | None
) -> list[str]:
    """Copy, so that the old code still finds its artifacts. Return the modules that differ."""
    modules = {module: digests.syntax for module, digests in job.modules.items()}
    changed: list[str] = []
    for old, receipt in parts.items():
        folder = job.home / old.relative_to(old_home)
        changed = job.code_changed_since(receipt)
        present = intact_receipt(folder, job.key)
        if present and present.inputs == receipt.inputs:
            continue
        workplace = unfinished(folder)
        shutil.rmtree(workplace, ignore_errors=True)
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(old, workplace, ignore=hidden, copy_function=_link_or_copy)
        adoption = {
            "from": old.as_posix(),
            "key": receipt.key,
            "changed": changed,
            "commit": commit,
            "date": now(),
        }
        history = [*(receipt.adopted or ()), adoption]
        write_receipt(
            workplace,
            replace(receipt, key=job.key, modules=modules, stage=job.stage, adopted=history),
        )
        put_in_place(workplace, folder)
    return changed


def _link_or_copy(source: str, destination: str) -> None:
    """Artifacts are replaced and never edited, so two can share a file."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)
