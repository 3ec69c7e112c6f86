"""All that the Snakefile asks of the library. Nothing else here knows of Snakemake."""

import math
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from biasbound.errors import ResourceError
from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.devices import total_memory
from biasbound.pipeline.digests import load_remembered, save_remembered
from biasbound.pipeline.freshness import fresh_receipts, pending_jobs, set_stamps
from biasbound.pipeline.gpus import visible_gpus
from biasbound.pipeline.job import Job
from biasbound.pipeline.orders import order_path, write_order
from biasbound.pipeline.plan import STATE, Plan
from biasbound.pipeline.provenance import current_commit
from biasbound.pipeline.receipts import STAMP
from biasbound.report.terminal import show

_DIGEST_CACHE = STATE / "digests.json"
_NETWORKS_PER_CPU_JOB, _NETWORKS_PER_GPU_JOB = 10, 100
_USABLE_MEMORY = 0.9


class FrontDoor:
    """Rules match a job by the wildcard `folder`, its artifact's path, and ask here for the rest."""

    def __init__(self, workflow: Any, raw_config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self.config = parse_config(raw_config)
        execution = self.config.execution
        self._is_local = not (execution.cluster or workflow.remote_exec)
        self._gpus = visible_gpus() if self._is_local and execution.device != "cpu" else []
        if execution.device == "cuda" and self._is_local and not self._gpus:
            raise ResourceError("execution.device is cuda, but no GPU is visible; set it to auto")
        self.device = execution.device if self._gpus or execution.device == "cuda" else "cpu"
        self._memory_mb = int(1000 * execution.memory_gb) if execution.memory_gb else None
        if self._is_local and self._memory_mb is None:
            self._memory_mb = int(_USABLE_MEMORY * total_memory() / 1e6)

        load_remembered(_DIGEST_CACHE)
        per_job = _NETWORKS_PER_CPU_JOB if self.device == "cpu" else _NETWORKS_PER_GPU_JOB
        self.plan = Plan(self.config, execution.networks_per_job or per_job)
        self._jobs = {str(self.plan.folder(job)): job for job in self.plan.jobs}
        if workflow.is_main_process:
            self._fresh = set_stamps(self.plan)
            save_remembered(_DIGEST_CACHE)
            self._limit_local_resources()
            print(self._outlook(), file=sys.stderr)
            if not workflow.dryrun:  # `onsuccess` stays silent when there is nothing to do
                self.finish()

    def start(self) -> None:
        """Write the jobs' orders. A dry run does not come here."""
        settings = self._workflow.dag_settings
        execution = {
            "device": self.device,
            "gpus": self._gpus,
            "jobs_per_gpu": self.config.execution.jobs_per_gpu,
            "gpu_locks": str(STATE / "gpus"),
            # The driver numbers GPUs by bus; CUDA_VISIBLE_DEVICES is in CUDA's own order.
            "device_order": os.environ.get(
                "CUDA_DEVICE_ORDER",
                "FASTEST_FIRST" if "CUDA_VISIBLE_DEVICES" in os.environ else "PCI_BUS_ID",
            ),
            "force": bool(settings.forceall or settings.forcerun or settings.forcetargets),
            "commit": current_commit(),
        }
        for job in self.plan.jobs:
            write_order(self.plan, job, execution)

    def finish(self) -> None:
        """Print the results, if all of them are up to date."""
        if not pending_jobs(self.plan, set(fresh_receipts(self.plan))):
            show(self.plan.results, [job.name for job in self.plan.jobs if job.targets])

    def folders(self, rule: str) -> str:
        """A pattern that matches the folders of this rule's jobs."""
        mine = [re.escape(folder) for folder, job in self._jobs.items() if job.rule == rule]
        return "|".join(mine) or "(?!)"

    def stamps(self, target: str) -> list[str]:
        """What a workflow target needs."""
        if target == "all":
            return [self._stamp(job) for job in self.plan.jobs if job.targets]
        if target == "download":
            return [self._stamp(job) for job in self.plan.jobs if job.dataset]
        return [self._stamp(job) for job in self.plan.jobs if target in job.targets]

    def inputs(self, wildcards: Any) -> list[str]:
        return [self._stamp(upstream) for upstream in self._job(wildcards).inputs.values()]

    def order(self, wildcards: Any) -> str:
        return str(order_path(self.plan, self._job(wildcards)))

    def python(self, wildcards: Any) -> str:
        """Snakemake's own interpreter, unless it activates an environment for each job."""
        return "python" if self._workflow.deployment_settings.deployment_method else sys.executable

    def threads(self, wildcards: Any) -> int:
        job = self._job(wildcards)
        return min(job.cost.threads, 2) if self.gpus(wildcards) else job.cost.threads

    def gpus(self, wildcards: Any) -> int:
        return int(self._job(wildcards).cost.gpu and self.device != "cpu")

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        wanted = self._job(wildcards).cost.memory_mb * attempt
        return min(wanted, self._memory_mb or wanted)

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Generous, since a job that outlasts its request is killed."""
        return math.ceil(10 + 2 * self._job(wildcards).cost.core_minutes / threads) * attempt

    def _job(self, wildcards: Any) -> Job:
        return self._jobs[wildcards.folder]

    def _stamp(self, job: Job) -> str:
        return str(self.plan.folder(job) / STAMP)

    def _limit_local_resources(self) -> None:
        """Snakemake limits nothing that it has no total for. A cluster must not inherit these."""
        if self._is_local:
            slots = len(self._gpus) * self.config.execution.jobs_per_gpu
            for name, total in (("mem_mb", self._memory_mb), ("gpu", slots)):
                if total and name not in self._workflow.global_resources:
                    self._workflow.register_resource(name, total)

    def _outlook(self) -> str:
        pending = pending_jobs(self.plan, self._fresh)
        if not pending:
            return f"biasbound: {self.plan.results}/ is up to date."
        if self._gpus:
            device = f"{len(self._gpus)} x {self._gpus[0].name}"
        else:
            device = "the CPU" if self.device == "cpu" else "the cluster's GPUs"
        minutes = sum(job.cost.core_minutes for job in pending)
        work = f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{math.ceil(minutes)} minutes"
        return (
            f"biasbound: run {self.config.run!r} on {device}. {len(pending)} of "
            f"{len(self.plan.jobs)} jobs lie ahead for all targets: roughly {work} of one CPU core"
            + ("." if self.device == "cpu" else ", and far less on a GPU.")
        )
