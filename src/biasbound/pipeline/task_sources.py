"""Where a row of `tasks` gets its data, and how much that is, known without loading it."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.tasks import TaskConfig
from biasbound.pipeline.layout import find
from biasbound.support.errors import SettingError
from biasbound.tasks.files.sources import source_files
from biasbound.tasks.registry import Size, check_options, registration

FILES_LOADER = "biasbound.tasks.files.load:load_files"
_GUESSED_FEATURES, _GUESSED_BYTES_A_VALUE = 50, 5


def loader_of(config: Config, name: str) -> str:
    task = config.tasks[name]
    if task.loader is None:
        return FILES_LOADER
    with _naming_task(name):
        check_options(task.loader, task.arguments())
    return registration(task.loader).loader


def dataset_of(config: Config, name: str) -> str | None:
    loader = config.tasks[name].loader
    return registration(loader).dataset if loader else None


def own_files(config: Config, name: str) -> list[Path]:
    task = config.tasks[name]
    listing = partial(source_files, torchvision=bool(task.files and task.files.torchvision))
    with _naming_task(name):
        if task.loader and (used_files := registration(task.loader).used_files):
            return pkgutil.resolve_name(used_files)(**task.arguments())
        return [file for path in _paths(task).values() for file in listing(path)]


def expected_size(config: Config, name: str) -> Size:
    """It decides requests for resources, never a result."""
    task = config.tasks[name]
    if task.loader:
        size = registration(task.loader).size
        return Size(task.options.train or size.train, task.options.test or size.test, size.features)
    with _naming_task(name):
        stored = _bytes_in(
            tuple(_paths(task).values()), bool(task.files and task.files.torchvision)
        )
    values = stored // _GUESSED_BYTES_A_VALUE
    points = min(max(values // _GUESSED_FEATURES, 100), 60_000)
    return Size(points, points // 4, max(_GUESSED_FEATURES, values // points))


def with_paths_found(task: TaskConfig, root: Path) -> TaskConfig:
    """A path that is not in the working directory may be beside the Snakefile."""
    section = "options" if task.files is None else "files"
    found = {key: find(path, root) for key, path in _paths(task).items()}
    return task.model_copy(update={section: getattr(task, section).model_copy(update=found)})


@contextmanager
def _naming_task(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SettingError(f"tasks.{name}: {error}") from None


@cache  # every job's cost asks, and a folder may hold many images
def _bytes_in(paths: tuple[Path, ...], torchvision: bool) -> int:
    files = (file for path in paths for file in source_files(path, torchvision=torchvision))
    return sum(file.stat().st_size for file in files)


def _paths(task: TaskConfig) -> dict[str, Path]:
    keys = registration(task.loader).path_options if task.loader else ("train", "test")
    return {key: path for key in keys if (path := getattr(task.files or task.options, key))}
