"""Every job that a config asks for, and where each keeps its artifact."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.job import Job
from biasbound.pipeline.plans import bits, bounds, rare, summary, tasks

PUBLISHED = Path("workflow/published.yaml")
DATASETS = Path("data/datasets")
ARTIFACTS = Path("data/artifacts")
PRIVATE = Path("data/private")  # left out of snapshots: trial runs, and all that saw users' data
RESULTS = Path("results")
STATE = Path(".snakemake/biasbound")  # caches and locks; deleting it loses nothing


class Plan:
    """`jobs` lists each job after its inputs. Paths are relative to the working directory."""

    def __init__(self, config: Config, networks_per_job: int = 10) -> None:
        self.config = config
        published: Mapping[str, Any] = yaml.load(PUBLISHED.read_bytes(), yaml.CSafeLoader)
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

    def folder(self, job: Job) -> Path:
        if job.dataset:
            return DATASETS / job.name
        if job.targets:
            return self.results / job.name
        area = PRIVATE if self.config.private or job.uses_own_data else ARTIFACTS
        whole = area / job.rule / f"{job.name}-{job.key}"
        return whole if job.part is None else whole / f"{job.part.start}-{job.part.stop}"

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
