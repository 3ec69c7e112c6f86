"""Before Snakemake looks at the stamps, make them tell the truth that the receipts hold.

Snakemake compares modification times, which a touch, a clone or `dvc pull` falsifies. So a fresh
artifact gets a stamp no older than its inputs', and any other loses its stamp.
"""

import os
import time
from pathlib import Path

from biasbound.pipeline.job import Job
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.receipts import (
    STAMP,
    artifact_digest,
    intact_receipt,
    made_from,
    read_receipt,
    write_stamp,
)
from biasbound.support.records import Record

_LONG_AGO_NS = 10**18


def fresh_receipts(plan: Plan) -> dict[Job, Record]:
    """The artifacts that are intact and were made from the inputs as they are now.

    An input that was deleted to save space leaves its descendants fresh. One that is damaged, or
    was made anew with another result, does not.
    """
    fresh: dict[Job, Record] = {}
    spoiled: set[Job] = set()
    for job in plan.jobs:
        folder = plan.folder(job)
        receipt = intact_receipt(folder, job.key)
        digests = {
            label: artifact_digest(fresh[up]) for label, up in job.inputs.items() if up in fresh
        }
        if spoiled.intersection(job.inputs.values()):
            spoiled.add(job)
        elif receipt is not None and made_from(receipt, digests):
            fresh[job] = receipt
        elif read_receipt(folder) is not None:
            spoiled.add(job)
    return fresh


def set_stamps(plan: Plan) -> set[Job]:
    """Return the fresh jobs."""
    fresh = fresh_receipts(plan)
    # A job that is not fresh runs before its descendants, so they inherit its inputs' times.
    times: dict[Job, int] = {}
    for job in plan.jobs:
        folder = plan.folder(job)
        times[job] = max((times[up] for up in job.inputs.values()), default=_LONG_AGO_NS)
        if job in fresh:
            times[job] = _stamp_no_older_than(folder, fresh[job], times[job])
        else:
            (folder / STAMP).unlink(missing_ok=True)
    return set(fresh)


def pending_jobs(plan: Plan, fresh: set[Job]) -> list[Job]:
    """What has to run for all the reports."""
    needed = {job for job in plan.jobs if job.targets} - fresh
    for job in reversed(plan.jobs):
        if job in needed:
            needed |= set(job.inputs.values()) - fresh
    return [job for job in plan.jobs if job in needed]


def _stamp_no_older_than(folder: Path, receipt: Record, time_ns: int) -> int:
    stamp = folder / STAMP
    if not stamp.exists():
        write_stamp(folder, receipt)
    # Snakemake stops at an input from the future, which another machine's clock can leave.
    if not time_ns <= stamp.stat().st_mtime_ns <= time.time_ns():
        os.utime(stamp, ns=(time_ns, time_ns))
    return stamp.stat().st_mtime_ns
