"""All that the Snakefile asks of the library. Nothing else here knows of Snakemake."""

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from biasbound.pipeline import briefing, slurm
from biasbound.pipeline.claims import write_claims
from biasbound.pipeline.config.files import check_config_file
from biasbound.pipeline.config.run import Config, parse_config, parse_overridden
from biasbound.pipeline.digests import load_remembered, save_remembered
from biasbound.pipeline.freshness import fresh_receipts, pending_jobs, set_stamps
from biasbound.pipeline.hardware import find_hardware
from biasbound.pipeline.layout import LOGS
from biasbound.pipeline.locks import try_lock
from biasbound.pipeline.orders import draw_up_orders, read_orders, write_orders
from biasbound.pipeline.plan import Plan, plan_in_progress
from biasbound.pipeline.provenance import current_commit
from biasbound.pipeline.receipts import STAMP
from biasbound.support.errors import ResourceError, SettingError
from biasbound.support.records import Record

_LOCK_PATIENCE = 1.0  # seconds; a dry run holds the lock for a moment
_CLUSTER_MARK = "cluster_job"  # set by profiles/slurm
_CORES_PER_GPU = 20  # a cautious figure for a GPU's speed, for time limits


def check_config_files(workflow: Any, default: str) -> list[str]:
    """Before Snakemake reads `default`, since it lets the last of two equal keys win.

    Return the tasks in the files' order, which Snakemake's merging loses.
    """
    paths = (default, *workflow.overwrite_configfiles) if workflow.is_main_process else ()
    sections = [check_config_file(Path(os.path.relpath(path))).get("tasks") for path in paths]
    return [str(name) for tasks in sections if isinstance(tasks, dict) for name in tasks]


class FrontDoor:
    """Rules match a job by the wildcard `folder`, its artifact's path, and ask here for more."""

    def __init__(self, workflow: Any, raw_config: Mapping[str, Any], rows: Sequence[str]) -> None:
        self._workflow = workflow
        self._is_up_to_date = False
        self._due: list[str] = []  # the folders of the jobs that Snakemake means to run
        if not workflow.is_main_process:
            self._orders = read_orders()
            return
        config, self._requests = parse_overridden(raw_config, workflow.config_settings.config)
        tasks = {name: config.tasks[name] for name in rows if name in config.tasks}
        config = config.model_copy(update={"tasks": tasks | config.tasks})
        if _CLUSTER_MARK in workflow.resource_settings.overwrite_resource_scopes:
            execution = config.execution.model_copy(update={"cluster": True})
            config = config.model_copy(update={"execution": execution})
        load_remembered()
        self._hardware = find_hardware(config.execution)
        self.plan = Plan(config, self._hardware.networks_per_job)
        self._orders = draw_up_orders(self.plan, self._hardware)
        self._limit_local_resources()
        self._take_stock(workflow.output_settings.dryrun)

    @cached_property
    def plan(self) -> Plan:
        return plan_in_progress()

    @cached_property
    def config(self) -> Config:
        return parse_config(self._orders["config"])

    def start(self) -> None:
        """Hand the jobs their orders. A dry run does not come here, nor one with nothing to do."""
        if self._workflow.non_local_exec and not self.config.execution.cluster:
            raise SettingError(
                "jobs go to a scheduler, so execution.cluster must be true; otherwise this "
                "machine's memory and GPUs would limit them"
            )
        if self._workflow.non_local_exec:
            slurm.check_interpreter()
        due = {
            str(Path(file).parent)
            for job in self._workflow.dag.needrun_jobs()
            for file in job.output
        }
        self._due = [folder for folder in self._orders["jobs"] if folder in due]
        run = {"forced": self._forced(), "commit": current_commit()}
        write_orders({**self._orders, **run, "requests": self._requests.model_dump()})
        if self._due:
            write_claims(self.plan)
            jobs = [job for job in self.plan.jobs if str(self.plan.folder(job)) in due]
            print(briefing.outlook(self.plan, self._hardware, jobs), file=sys.stderr)
        for folder in self._due:  # so that a log tells of this run
            (LOGS / f"{folder}.log").unlink(missing_ok=True)

    def finish(self) -> None:
        if self._due:
            is_complete = not pending_jobs(self.plan, set(fresh_receipts(self.plan)))
            save_remembered()
            if is_complete and any(self._orders["jobs"][folder]["targets"] for folder in self._due):
                self._show_results()

    def fail(self) -> None:
        begun = [folder for folder in self._due if (LOGS / f"{folder}.log").exists()]
        if failed := [folder for folder in begun if not Path(folder, STAMP).exists()]:
            print(briefing.failures(failed), file=sys.stderr)

    def results_if_up_to_date(self, wildcards: Any) -> list[str]:
        """An input function that only prints: no hook is called when there is nothing to do."""
        workflow = self._workflow
        is_run = workflow.execution_settings and not workflow.dryrun
        if is_run and self._is_up_to_date and not self._forced():
            self._is_up_to_date = False  # Snakemake may ask more than once
            self._show_results()
        return []

    def folders(self, rule: str) -> str:
        """A pattern that matches the folders of this rule's jobs."""
        orders = self._orders["jobs"]
        mine = [re.escape(folder) for folder, order in orders.items() if order["rule"] == rule]
        return "|".join(mine) or "(?!)"

    def stamps(self, target: str) -> list[str]:
        """What a workflow target needs."""

        def is_needed(order: Record) -> bool:
            if target == "download":
                return order["is_dataset"]
            return bool(order["targets"]) if target == "all" else target in order["targets"]

        return [f"{folder}/{STAMP}" for folder, o in self._orders["jobs"].items() if is_needed(o)]

    def inputs(self, wildcards: Any) -> list[str]:
        return [f"{folder}/{STAMP}" for folder in self._order(wildcards)["inputs"].values()]

    def python(self, wildcards: Any) -> str:
        """Snakemake's own interpreter, unless it activates an environment for each job."""
        return "python" if self._workflow.deployment_settings.deployment_method else sys.executable

    def threads(self, wildcards: Any) -> int:
        return self._order(wildcards)["threads"]

    def gpus(self, wildcards: Any) -> int:
        return int(self._order(wildcards)["device"] != "cpu")

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        wanted = self._order(wildcards)["memory_mb"]
        if self.config.execution.cluster:
            wanted += slurm.overhead_mb(uses_gpu=bool(self.gpus(wildcards)))
        wanted *= attempt
        return min(wanted, self._orders["memory_mb"] or wanted)

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Generous, since a job that outlasts its request is killed."""
        cores = _CORES_PER_GPU if self.gpus(wildcards) else threads
        return math.ceil(30 + 2 * self._order(wildcards)["core_minutes"] / cores) * attempt

    def placement(self) -> dict[str, Any]:
        """The resources that say where a job runs."""
        execution = self.config.execution
        if execution.cluster:
            return slurm.requests(execution.slurm, self.gpus)
        return {"gpu": self.gpus}

    def _order(self, wildcards: Any) -> Record:
        return self._orders["jobs"][wildcards.folder]

    def _take_stock(self, is_dry_run: bool) -> None:
        """Set the stamps, under a lock that a real run keeps until its process ends."""
        self._lock = try_lock("run", _LOCK_PATIENCE)
        if self._lock is None and not is_dry_run:
            raise ResourceError(
                "another snakemake is running in this folder. Wait for it or stop it; its lock "
                "goes when it does"
            )
        fresh = set_stamps(self.plan) if self._lock else set(fresh_receipts(self.plan))
        save_remembered()
        pending = pending_jobs(self.plan, fresh)
        self._is_up_to_date = not pending
        if is_dry_run:
            print(briefing.outlook(self.plan, self._hardware, pending), file=sys.stderr)
            if self._lock:
                self._lock.release()
            else:
                print(
                    "biasbound: warning: a run is under way, so the list of jobs below may be off.",
                    file=sys.stderr,
                )

    def _limit_local_resources(self) -> None:
        """Snakemake limits nothing that it has no total for. A cluster must not inherit these."""
        if not self.config.execution.cluster:
            slots = len(self._hardware.gpus) * self.config.execution.jobs_per_gpu
            for name, total in (("mem_mb", self._hardware.memory_mb), ("gpu", slots)):
                if total and name not in self._workflow.global_resources:
                    self._workflow.register_resource(name, total)

    def _forced(self) -> list[str]:
        """The jobs that the user forced and all that follow them: they reuse nothing."""
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        named = set(map(os.path.relpath, named))
        forced: set[str] = set()
        for folder, order in self._orders["jobs"].items():
            is_named = settings.forceall or named & {order["rule"], f"{folder}/{STAMP}"}
            if is_named or forced.intersection(order["inputs"].values()):
                forced.add(folder)
        return sorted(forced)

    def _show_results(self) -> None:
        from biasbound.report.terminal import show

        show(self.plan.results, [job.name for job in self.plan.jobs if job.targets])
