"""Train one model of the zoo, several times."""

from dataclasses import asdict

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.report.records.losses import ModelRun, ModelRuns
from biasbound.spaces.zoo.trainer import train_model


def run(job: JobContext) -> None:
    task, settings = input_task(job), job.settings
    runs = [
        train_model(
            settings["factory"],
            task,
            settings["seed"],
            run,
            **settings["recipe"],
            device=job.device,
        )
        for run in range(settings["runs"])
    ]
    job.write(ModelRuns([ModelRun(**asdict(trained)) for trained in runs]))
