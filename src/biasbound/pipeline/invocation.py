"""One call of Snakemake, from its plan to its last words."""

import atexit
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasbound.pipeline import briefing, slurm, upstream_faults
from biasbound.pipeline.config.run import Config, Requests
from biasbound.pipeline.digests import save_remembered
from biasbound.pipeline.freshness import fresh_receipts
from biasbound.pipeline.layout import REFERENCE, find
from biasbound.pipeline.locks import named_lock
from biasbound.pipeline.orders import Hardware, Orders, write_orders
from biasbound.pipeline.plan import Job
from biasbound.pipeline.planner import make_plan
from biasbound.pipeline.receipts import current_commit
from biasbound.pipeline.request import read_request
from biasbound.pipeline.rules import Rule
from biasbound.pipeline.schedule import Mode, Schedule
from biasbound.pipeline.unavailable import draw_the_rest
from biasbound.pipeline.upkeep.superseded import write_claims
from biasbound.support.errors import ArtifactError, ResourceError, SettingError

_LOCK_PATIENCE = 1.0  # seconds


class Invocation:
    """Making one plans the jobs and says what lies ahead. Only a run writes outside .snakemake/."""

    def __init__(
        self,
        workflow: Any,
        rules: Mapping[str, Rule],
        config: Config,
        requests: Requests,
        hardware: Hardware,
        root: Path,
    ) -> None:
        mode: Mode = "dry run" if workflow.dryrun else "run"
        if workflow.executor_plugin is None or workflow.touch:
            mode = "graph"
        if mode == "run":
            self._lock = _sole_run()  # held until the process ends
        self._config = config
        plan = make_plan(rules.values(), config, root)
        self._request = request = read_request(workflow, rules, plan)
        stages = (rule.params["stage"] for rule in rules.values() if rule.kind == "artifact")
        self.orders = Orders(
            plan,
            hardware,
            forced=sorted(job.folder for job in request.forced),
            requests=requests.model_dump(),
            stages=[stage for stage in stages if isinstance(stage, str)],
        )
        self.schedule = Schedule(plan, request, mode)
        save_remembered()
        if mode == "dry run":
            self._explain()
        elif mode == "run":
            if workflow.non_local_exec:
                _check_the_cluster(workflow, config)
            self._begin()

    def finish(self) -> None:
        schedule = self.schedule
        if schedule.mode != "run":
            return
        schedule.mode = "graph"  # for --report-after-run
        fresh = fresh_receipts(self.orders.plan)
        save_remembered()
        # Snakemake has reasons of its own to run a target, and so to make a deleted input anew.
        if spoiled := self._request.wanted - schedule.unsettled - fresh.keys():
            raise ArtifactError(
                f"{min(job.folder for job in spoiled)} is out of date, since something that it "
                "was made from has changed during the run: run snakemake again"
            )
        if schedule.due:
            self._show_results(fresh)

    def fail(self) -> None:
        begun = (job for job in self.schedule.due if job.log and job.log.exists())
        if not (failed := [job for job in begun if not job.outputs[0].exists()]):
            return
        summary = briefing.failures(failed)
        if datasets := [job for job in failed if job.kind == "dataset" and briefing.gave_up(job)]:
            for line in draw_the_rest(self.orders, self.schedule.due, datasets, self._config):
                print(f"biasbound: {line}", file=sys.stderr)
        print(summary, file=sys.stderr)

    def _explain(self) -> None:
        if due := self.schedule.due:
            reasons = briefing.reasons(self.orders, due, self.schedule.fresh)
            refusal = briefing.refusal(self.orders.hardware, due)
            warning = f"\nbiasbound: warning: {refusal}" if refusal else ""
            # Last, since Snakemake's list of jobs would scroll it away.
            atexit.register(print, f"{reasons}\n{self._outlook()}{warning}", file=sys.stderr)

    def _begin(self) -> None:
        schedule = self.schedule
        if refusal := briefing.refusal(self.orders.hardware, schedule.due):
            raise ResourceError(refusal)
        self.orders = replace(self.orders, commit=current_commit())
        write_orders(self.orders)
        if schedule.unsettled:
            write_claims(self.orders.plan)
        schedule.prepare_outputs()
        for job in schedule.due:
            if job.log:  # so that a log tells of this run
                job.log.unlink(missing_ok=True)
        if schedule.due:
            print(self._outlook(), file=sys.stderr)
        else:
            self._show_results(schedule.fresh)

    def _outlook(self) -> str:
        behind = self.orders.plan.with_ancestors(self._request.wanted) - self._request.left_out
        total = sum(job.kind != "stand-in" for job in behind)
        return briefing.outlook(self.orders, self.schedule.due, total)

    def _show_results(self, fresh: Collection[Job]) -> None:
        reports = [job for job in self.orders.plan.reports if job in self._request.wanted]
        if reports and all(job in fresh for job in reports):
            from biasbound.report.terminal import show

            reference = find(REFERENCE, self.orders.plan.root)
            show({job.folder: job.outputs[0].parent for job in reports}, reference)


def _sole_run() -> object:
    if (lock := named_lock("run", _LOCK_PATIENCE)) is None:
        raise ResourceError(
            "another snakemake is running in this folder. Wait for it or stop it; its lock goes "
            "when it does"
        )
    return lock


def _check_the_cluster(workflow: Any, config: Config) -> None:
    if not config.execution.cluster:
        raise SettingError(
            "jobs go to a scheduler, so execution.cluster must be true; otherwise this machine's "
            "memory and GPUs would limit them"
        )
    slurm.check_interpreter()
    if getattr(workflow.executor_settings, "status_command", None) == "sacct":
        slurm.check_accounting()
    upstream_faults.notice_ended_slurm_jobs()
