"""An order: all that a job's own process needs to know, in one file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biasbound.pipeline.job import Job
from biasbound.pipeline.plan import STATE, Plan
from biasbound.pipeline.records import write_record


def order_path(plan: Plan, job: Job) -> Path:
    part = "" if job.part is None else f"-{job.part.start}-{job.part.stop}"
    return STATE / "orders" / plan.config.run / f"{job.rule}-{job.name}-{job.key}{part}.json"


def write_order(plan: Plan, job: Job, execution: Mapping[str, Any]) -> None:
    """`execution` is what the run decided for all its jobs: device, commit, whether to force."""
    order = {
        "rule": job.rule,
        "name": job.name,
        "entry": job.entry,
        "settings": job.settings,
        "hints": job.hints,
        "part": None if job.part is None else [job.part.start, job.part.stop],
        "folder": str(plan.folder(job)),
        "inputs": {label: str(plan.folder(upstream)) for label, upstream in job.inputs.items()},
        "is_report": bool(job.targets),
        "is_dataset": job.dataset,
        "key": job.key,
        "recipe": job.recipe,
        "code": job.code,
        "code_key": job.code_key,
        "files": [str(path) for path in job.files],
        "files_key": job.files_key,
        "execution": {**execution, **({} if job.cost.gpu else {"device": "cpu"})},
    }
    write_record(order_path(plan, job), "order", order)
