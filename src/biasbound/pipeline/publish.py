"""Copy a finished run to results/reference/, with the records that its reports were drawn from."""

import shutil
from pathlib import Path

from biasbound.pipeline.freshness import fresh_receipts
from biasbound.pipeline.job import Job
from biasbound.pipeline.layout import REFERENCE
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.receipts import intact_receipt
from biasbound.pipeline.reference import MANIFEST, draw_reports, replacing
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import RECORD, Record, write_record

_RECEIPTS = "records/provenance"
_PROVENANCE_REPORT = {
    "name": "provenance",
    "entry": "biasbound.report.provenance:draw",
    "settings": {},
    "inputs": {"all": _RECEIPTS},
}


def publish(plan: Plan) -> None:
    """The old reference stays whole until the new one is complete."""
    if plan.config.private:
        raise SettingError(f"the run {plan.config.run!r} is private, so it cannot be published")
    fresh = fresh_receipts(plan)
    reports = [job for job in plan.jobs if job.targets and job is not plan.summary]
    needed = {*reports, *(upstream for job in reports for upstream in job.inputs.values())}
    if stale := [job for job in plan.jobs if job in needed and job not in fresh]:
        raise ArtifactError(
            f"{plan.folder(stale[0])} is missing or out of date: delete {plan.results}/, then "
            "publish again"
        )
    with replacing(REFERENCE) as folder:
        for job in fresh:
            record = plan.folder(job) / RECORD
            if record.exists() and not job.targets and job.part is None:
                (folder / _record_folder(job)).mkdir(parents=True)
                shutil.copyfile(record, folder / _record_folder(job) / RECORD)
        write_record(folder / _RECEIPTS / RECORD, "provenance", {"artifacts": _provenance(plan)})
        manifest = {
            "config": plan.config.model_dump(mode="json", exclude={"mirror"}),
            "reports": [*map(_described, reports), _PROVENANCE_REPORT],
        }
        write_record(folder / MANIFEST, "manifest", manifest)
        # Drawn anew, which proves that the records suffice.
        draw_reports(folder, folder)


def _record_folder(job: Job) -> str:
    return f"records/{job.rule}/{job.name}-{job.key}"


def _described(report: Job) -> Record:
    inputs = {label: _record_folder(job) for label, job in report.inputs.items()}
    return {
        "name": report.name,
        "entry": report.entry,
        "settings": report.settings,
        "inputs": inputs,
    }


def _provenance(plan: Plan) -> list[Record]:
    """Every receipt behind the reports, without the files' digests."""
    keys: dict[Path, str] = {}
    for job in plan.jobs:
        if job.part is not None:  # the work may have been divided into other parts than the plan's
            keys |= dict.fromkeys(sorted(plan.folder(job).parent.glob("*-*")), job.key)
        elif not job.targets:
            keys[plan.folder(job)] = job.key
    receipts = (intact_receipt(folder, key) for folder, key in keys.items())
    return [
        {field: value for field, value in receipt.items() if field not in ("files", "inputs")}
        for receipt in receipts
        if receipt
    ]
