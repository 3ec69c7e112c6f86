"""The jobs that the rules plan for a config, run in this process."""

import contextlib
import csv
from dataclasses import replace

import yaml

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.runner import call_stage
from biasbound.pipeline.stages.task_file import TASK_FILE
from biasbound.tasks.store import save_task
from tests.workflow.commands import ROOT, snakemake


def planned(folder, config):
    """`config` takes the place of config.yaml."""
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    snakemake(folder, "superseded", "--cores", "1", "-s", ROOT / "Snakefile")  # writes the orders
    with contextlib.chdir(folder):
        return read_orders().plan


class Run:
    """Each job is run once, into `root`. A given `task` takes the place of the config's."""

    def __init__(self, plan, root, task=None, device="cpu"):
        self.plan, self.root, self.device, self.done = plan, root, device, {}
        if task is not None:
            self.done[self.job("task")] = root / "task"
            save_task(task, root / "task" / TASK_FILE)

    def job(self, rule, name=None):
        return next(j for j in self.plan.jobs if j.rule == rule and name in (None, j.name))

    def inputs(self, job):
        return {label: self.folder(up) for label, up in self.plan.inputs(job).items()}

    def context(self, job, inputs=None, variant=""):
        folder = self.root / f"{job.folder}{variant}"
        context = JobContext(
            job.rule, folder, job.settings, inputs or self.inputs(job), self.device
        )
        return replace(context, part=range(*job.part)) if job.part else context

    def folder(self, job):
        if job not in self.done:
            self.done[job] = self.run(job)
        return self.done[job]

    def run(self, job, inputs=None, variant=""):
        call_stage(job, context := self.context(job, inputs, variant))
        return context.folder

    def rows(self, rule, table):
        with (self.folder(self.job(rule)) / f"{table}.csv").open() as file:
            return list(csv.DictReader(file))
