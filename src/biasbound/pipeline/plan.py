"""Every job that a config asks for, and where each keeps its artifact."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.config.run import Config, parse_config
from biasbound.pipeline.digests import load_remembered
from biasbound.pipeline.job import Job
from biasbound.pipeline.layout import ARTIFACTS, DATASETS, PRIVATE, RESULTS
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.plans import bits, bounds, rare, summary, tasks

PUBLISHED = Path("workflow/published.yaml")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Plan:
    """`jobs` lists each job after its inputs. Paths are relative to the working directory."""

    def __init__(self, config: Config, networks_per_job: int = 10) -> None:
        self.config = config
        published: Mapping[str, Any] = yaml.load(PUBLISHED.read_bytes(), _LOADER)
        task_jobs = tasks.jobs(config)
        reports = [
            *bits.jobs(config, task_jobs, published, networks_per_job),
            *bounds.jobs(config, task_jobs, published),
            *rare.jobs(config, task_jobs, published),
        ]
        reports = [self._labelled(report) for report in reports]
        self.summary = self._labelled(summary.job(reports))
        self.jobs = self._in_order([*task_jobs.values(), self.summary])

    @property
    def results(self) -> Path:
        return RESULTS / self.config.run

    def home(self, job: Job) -> Path:
        """The folder of the whole piece of work, which holds those of its parts."""
        if job.dataset:
            return DATASETS / job.name
        if job.targets:
            return self.results / job.name
        area = PRIVATE if self.config.private or job.uses_own_data else ARTIFACTS
        return area / job.rule / f"{job.name}-{job.key}"

    def folder(self, job: Job) -> Path:
        home = self.home(job)
        return home if job.part is None else home / f"{job.part.start}-{job.part.stop}"

    def _labelled(self, report: Job) -> Job:
        return replace(report, settings={**report.settings, "label": self.config.label})

    def _in_order(self, wanted: Iterable[Job]) -> list[Job]:
        ordered: dict[Job, None] = {}

        def visit(job: Job) -> None:
            if job not in ordered:
                for upstream in job.inputs.values():
                    visit(upstream)
                ordered[job] = None

        for job in wanted:
            visit(job)
        return list(ordered)


def plan_in_progress() -> Plan:
    """For a process that a rule started: the plan of the Snakemake above it."""
    orders = read_orders()
    load_remembered()
    return Plan(parse_config(orders["config"]), orders["networks_per_job"])
