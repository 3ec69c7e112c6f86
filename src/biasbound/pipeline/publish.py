"""Copy a finished run to results/reference/, with the records that its reports were drawn from."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from biasbound.pipeline.freshness import fresh_receipts
from biasbound.pipeline.layout import PUBLISHED, REFERENCE, TIDY, find
from biasbound.pipeline.plan import DEFAULT_TARGET, Job, Plan
from biasbound.pipeline.receipts import intact_receipt
from biasbound.pipeline.reference import (
    MANIFEST,
    Manifest,
    PublishedReport,
    draw_reports,
    replacing,
)
from biasbound.pipeline.stand_ins import RECEIPTS, record_folder, stored_receipts
from biasbound.support.atomic import write_bytes
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import RECORD, read_record, write_record

_COMPARISON = "biasbound.report.comparison:draw"
_DOWNLOAD = "fetch"
_SUMMARY = "biasbound.report.summary:draw"
_PROVENANCE = PublishedReport(
    "provenance", "biasbound.report.provenance:draw", {}, {"all": RECEIPTS}
)


def publish(plan: Plan) -> None:
    """The old reference stays whole until the new one is complete."""
    if plan.config["private"]:
        raise SettingError(f"the run {plan.config['run']!r} is private, so it cannot be published")
    # The verdict is left out, since the reference needs none.
    reports = [
        job
        for job in plan.reports
        if job.stage != _COMPARISON and all(up.kind != "report" for up in plan.inputs(job).values())
    ]
    if unfit := [job.rule for job in reports if job.reads_files]:
        raise SettingError(f"{unfit[0]} reads more than records, so a reference cannot redraw it")
    fresh = fresh_receipts(plan)
    needed = {*reports, *(upstream for job in reports for upstream in plan.inputs(job).values())}
    if stale := [job for job in plan.jobs if job in needed and job not in fresh]:
        raise ArtifactError(
            f"{stale[0].folder} is missing or out of date: delete {plan.results}/, then publish "
            "again"
        )
    works: dict[str, list[Job]] = {}
    for job in plan.jobs:
        if job.kind != "report":
            works.setdefault(_record_folder(job), []).append(job)
    stands_in = any(job.kind == "stand-in" for job in plan.jobs)
    old = stored_receipts(find(REFERENCE, plan.root)) if stands_in else []
    keys_of_papers = {each["key"] for each in old if each.get("target") == DEFAULT_TARGET}
    with replacing(REFERENCE) as folder:
        receipts = []
        papers = plan.with_ancestors(job for job in reports if job.target == DEFAULT_TARGET)
        for name, jobs in works.items():
            # Where a record was also made here, the reports were still drawn from the stand-in.
            chosen = [job for job in jobs if job.kind == "stand-in"] or jobs
            if all(job in fresh for job in chosen):
                _copy_record(chosen, folder / name / RECORD)
            # What lies behind a stand-in is known only from the old reference.
            is_papers = chosen[0] in papers or chosen[0].key in keys_of_papers
            target = {"target": DEFAULT_TARGET if is_papers else "beyond"}
            receipts += [each | target for each in _receipts(chosen[0], old)]
        # A download has no record to stand in for it, so the plan does not list it.
        fetched = {each["name"] for each in receipts if each["rule"] == _DOWNLOAD}
        receipts += [e for e in old if e["rule"] == _DOWNLOAD and e["name"] not in fetched]
        write_record(folder / RECEIPTS / RECORD, "provenance", {"artifacts": receipts})
        config = {key: value for key, value in plan.config.items() if key != "mirror"}
        described = [*(_described(plan, job) for job in reports), _PROVENANCE]
        described += [
            _summary(plan, job, described) for job in plan.reports if job.stage == _SUMMARY
        ]
        write_record(folder / MANIFEST, "manifest", Manifest(config, described))
        # Drawn anew, which proves that the records suffice.
        draw_reports(described, folder, folder)


def _record_folder(job: Job) -> str:
    return record_folder(job.rule, job.name, job.key)


def _copy_record(jobs: list[Job], path: Path) -> None:
    """The records of parts are joined: each lists its items under the rule's name."""
    first = jobs[0]
    if first.part and first.kind != "stand-in":
        items = [item for job in jobs for item in read_record(job.folder / RECORD)[job.rule]]
        write_record(path, first.rule, {first.rule: items})
    elif (first.folder / RECORD).exists():
        write_bytes(path, (first.folder / RECORD).read_bytes())
        for file in first.folder.glob(f"{PUBLISHED}/*"):
            write_bytes(path.parent / PUBLISHED / file.name, file.read_bytes())


def _described(plan: Plan, report: Job) -> PublishedReport:
    inputs: dict[str, str] = {}
    for label, job in plan.inputs(report).items():
        if not (job.part and _record_folder(job) in inputs.values()):
            inputs[label] = _record_folder(job)
    settings = {**report.settings, "label": plan.config["label"]}
    settings.pop("is_borrowed", None)
    files = [output.name for output in report.outputs]
    folder = report.outputs[0].parent.name
    return PublishedReport(folder, report.stage, settings, inputs, files, list(report.code))


def _summary(plan: Plan, page: Job, others: list[PublishedReport]) -> PublishedReport:
    """It reads the reports that are drawn before it, those of `beyond` too."""
    folders = Counter(report.name for report in others)
    own = (name for name, count in folders.items() if count == 1 and name != TIDY)
    return replace(_described(plan, page), inputs={f"report/{name}": name for name in own})


def _receipts(job: Job, old: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of the whole piece of work, however it was divided, without the files' digests."""
    if job.kind == "stand-in":
        return [each for each in old if (each["name"], each["key"]) == (job.name, job.key)]
    folders = sorted(job.home.glob("[0-9]*-*")) if job.part else [job.folder]
    found = (intact_receipt(folder, job.key) for folder in folders)
    stored = (asdict(receipt) for receipt in found if receipt)
    left_out = ("files", "inputs", "modules")
    return [
        {name: value for name, value in each.items() if name not in left_out and value is not None}
        for each in stored
    ]
