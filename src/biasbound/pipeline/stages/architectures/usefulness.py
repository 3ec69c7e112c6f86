"""Score architectures on a task's first test points, then train them and test on the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.architectures.bits import space_and_task
from biasbound.pipeline.stages.task_file import input_task
from biasbound.report.records.architectures import Candidate, Usefulness
from biasbound.spaces.fitted.architectures import channels_first
from biasbound.spaces.fitted.features import features_of
from biasbound.spaces.fitted.logme import logme
from biasbound.spaces.zoo.finite import counterpart
from biasbound.spaces.zoo.trainer import train_model
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import read_typed, write_record
from biasbound.support.torch_state import seeded_globally
from biasbound.tasks.task import Task


def run(job: JobContext) -> None:
    task, scored = input_task(job), job.settings["test"]
    task = task.subset(train=min(job.settings["train"], task.n_train))
    if task.classes is None or scored >= task.n_test:
        raise SettingError(
            f"architectures.usefulness needs classes and more than its {scored:,} test points, but "
            f"{task.name} is a {task.kind} with {task.n_test:,}"
        )
    candidates = {}
    for name, described in job.settings["spaces"].items():
        saved = job.folder / f"candidate-{name}.json"  # so that an interrupted job resumes
        try:
            candidates[name] = read_typed(saved, Candidate)
        except ArtifactError:
            write_record(saved, "candidate", _candidate(job, described, task))
            candidates[name] = read_typed(saved, Candidate)
    job.write(Usefulness(task.n_train, scored, task.n_test - scored, candidates))


def _candidate(job: JobContext, described: Mapping[str, Any], task: Task) -> Candidate:
    settings, seed = job.settings, job.settings["seed"]
    space, task = space_and_task(job, described, task)
    law = space.loss_law(task.subset(test=settings["test"]))
    bits = [law.accuracy_bits(accuracy, seed) for accuracy in (settings["accuracy"], 1.0)]

    filters = space.settings.get("filters")
    factory = counterpart(space.settings.get("depth", 0), settings["width"], filters)
    first, others = _for_training(task, settings["test"], bool(filters))

    def accuracy(on: Task, rate: float, run: int) -> float:
        recipe = {name: settings[name] for name in ("epochs", "batch_size")}
        more: dict[str, Any] = {
            "precision": "float32",
            "threads": job.threads,
            "device": job.device,
        }
        trained = train_model(factory, on, seed, run, learning_rate=rate, **recipe, **more)
        assert trained.error_rate is not None
        return 1 - trained.error_rate

    rate = max(settings["learning_rates"], key=lambda rate: accuracy(first, rate, 0))
    trained = [accuracy(others, rate, run) for run in range(1, settings["runs"] + 1)]

    with seeded_globally(seed, space.device):
        untrained: Any = factory(first.x_train.shape[1:], task.outputs)
    # LogME scores frozen features: a linear head's are its inputs, as they are.
    frozen = task.x_train
    if len(untrained) > 2:
        frozen = features_of(untrained[:-1].to(space.device), first.x_train)
    score = logme(frozen, task.targets_train, space.device)
    return Candidate(bits, law.mean_accuracy, law.details["log_likelihood"], score, rate, trained)


def _for_training(task: Task, scored: int, as_images: bool) -> tuple[Task, Task]:
    """With the scored test points and with the others. Inputs are centred, and of deviation 1."""
    train, test = (channels_first(x) if as_images else x for x in (task.x_train, task.x_test))
    centre = train.mean() if as_images else train.mean(axis=0)
    deviation = (train - centre).std()
    train, test = (((x - centre) / deviation).astype(np.float32) for x in (train, test))
    first, others = (
        Task(train, task.y_train, test[rows], task.y_test[rows], classes=task.classes)
        for rows in (slice(scored), slice(scored, None))
    )
    return first, others
