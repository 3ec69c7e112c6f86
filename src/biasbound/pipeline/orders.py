"""Orders: the plan as plain data, fixed when a run starts.

Jobs, and the Snakemake that a cluster starts for each, read these and never plan again. So an edit
to the config leaves queued jobs alone, and an edit to their code is noticed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from biasbound.pipeline.layout import STATE
from biasbound.support.errors import ArtifactError
from biasbound.support.records import Record, read_record, write_record

if TYPE_CHECKING:
    from biasbound.pipeline.hardware import Hardware
    from biasbound.pipeline.job import Job
    from biasbound.pipeline.plan import Plan

_ORDERS = STATE / "orders.json"
_MOST_THREADS_BESIDE_A_GPU = 2


def draw_up_orders(plan: Plan, hardware: Hardware) -> Record:
    """`jobs` has an order for each artifact's folder, each after those of its inputs."""
    return {
        "config": plan.config.model_dump(mode="json", exclude_unset=True),
        "networks_per_job": hardware.networks_per_job,
        "device": hardware.device,
        "gpus": hardware.gpus,
        "jobs_per_gpu": plan.config.execution.jobs_per_gpu,
        "memory_mb": hardware.memory_mb,
        "jobs": {str(plan.folder(job)): _order(plan, job, hardware) for job in plan.jobs},
    }


def write_orders(orders: Record) -> None:
    write_record(_ORDERS, "orders", orders)


def read_orders() -> Record:
    if not _ORDERS.exists():
        raise ArtifactError(f"{_ORDERS} is missing: run snakemake again, from its own folder")
    return read_record(_ORDERS)


def _order(plan: Plan, job: Job, hardware: Hardware) -> Record:
    cost, device = job.cost, hardware.device if job.cost.gpu else "cpu"
    return {
        "rule": job.rule,
        "name": job.name,
        "entry": job.entry,
        "settings": job.settings,
        "hints": job.hints,
        "part": None if job.part is None else [job.part.start, job.part.stop],
        "inputs": {label: str(plan.folder(upstream)) for label, upstream in job.inputs.items()},
        "targets": job.targets,
        "is_dataset": job.dataset,
        "key": job.key,
        "recipe": job.recipe,
        "modules": {} if job.dataset else job.modules,
        "files": [str(path) for path in job.files],
        "files_key": job.files_key,
        "device": device,
        "threads": cost.threads
        if device == "cpu"
        else min(cost.threads, _MOST_THREADS_BESIDE_A_GPU),
        "memory_mb": cost.memory_mb,
        "core_minutes": cost.core_minutes,
    }
