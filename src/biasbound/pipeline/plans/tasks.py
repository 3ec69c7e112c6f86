"""Jobs that fetch datasets and prepare tasks."""

from pathlib import Path
from typing import NamedTuple

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.tasks import TaskConfig
from biasbound.pipeline.job import Cost, Job
from biasbound.support.errors import SettingError
from biasbound.tasks.files.sources import source_files
from biasbound.tasks.registry import check_options, registration

_STAGES = "biasbound.pipeline.stages"
_FILES_LOADER = "biasbound.tasks.files.load:load_files"


class Size(NamedTuple):
    """A task's size before it is loaded. It decides requests for resources, never a result."""

    train: int
    test: int
    features: int

    @property
    def megabytes(self) -> int:
        return 4 * (self.train + self.test) * self.features // 10**6

    def capped(self, train: int | None, test: int | None) -> "Size":
        return Size(
            min(self.train, train or self.train), min(self.test, test or self.test), self.features
        )


_SIZES = {
    "pendulum": Size(10_000, 100, 2),
    "mnist": Size(60_000, 10_000, 784),
    "mnist-5k": Size(4000, 1000, 784),
    "cifar10": Size(50_000, 10_000, 3072),
    "omniglot": Size(10_000, 100, 4704),
    "svhn": Size(73_257, 26_032, 3072),
    "svhn-sample": Size(8000, 2000, 3072),
    "imagenet": Size(10_000, 1000, 12_288),
}
_GUESSED_FEATURES, _GUESSED_BYTES_A_VALUE = 50, 5


def jobs(config: Config) -> dict[str, Job]:
    """The job of each enabled task, by its name."""
    fetches: dict[str, Job] = {}
    return {
        name: _task_job(name, task, config, fetches)
        for name, task in config.tasks.items()
        if task.enabled
    }


def expected_size(task: TaskConfig) -> Size:
    if task.files is None:
        size = _SIZES.get(task.loader or "", _SIZES["mnist"])
        return Size(task.options.train or size.train, task.options.test or size.test, size.features)
    values = sum(path.stat().st_size for path in _own_files(task)) // _GUESSED_BYTES_A_VALUE
    points = min(max(values // _GUESSED_FEATURES, 100), 60_000)
    return Size(points, points // 4, max(_GUESSED_FEATURES, values // points))


def _task_job(name: str, task: TaskConfig, config: Config, fetches: dict[str, Job]) -> Job:
    inputs = {}
    try:
        files = _own_files(task)
        if task.loader is None:
            loader = _FILES_LOADER
        else:
            check_options(task.loader, task.arguments())
            loader = registration(task.loader).loader
    except ValueError as error:
        raise SettingError(f"tasks.{name}: {error}") from None
    if task.loader and (dataset := registration(task.loader).dataset):
        inputs["dataset"] = fetches.setdefault(dataset, _fetch_job(dataset, name, config))
    return Job(
        "task",
        name,
        f"{_STAGES}.task:run",
        {"loader": loader, "arguments": task.arguments()},
        inputs,
        Cost(memory_mb=500 + 4 * expected_size(task).megabytes),
        code=(loader,),
        files=tuple(files),
    )


def _fetch_job(dataset: str, task: str, config: Config) -> Job:
    hints = {"mirror": config.mirror, "task": task}
    entry = f"{_STAGES}.fetch:run"
    return Job("fetch", dataset, entry, {"dataset": dataset}, hints=hints, dataset=True)


def _own_files(task: TaskConfig) -> list[Path]:
    if task.files is not None:
        given = filter(None, (task.files.train, task.files.test))
        return [file for path in given for file in source_files(path)]
    arguments = task.arguments()
    keys = registration(task.loader or "").path_options
    return [Path(arguments[key]) for key in keys if key in arguments]
