"""The keys that every study shares, and the check of a whole config."""

import difflib
import re
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Self, TypeVar

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from biasbound.pipeline.config.section import Count, Name, Positive, Section, TaskStudy, Whole
from biasbound.pipeline.config.slurm import SlurmConfig
from biasbound.pipeline.config.tasks import TaskConfig
from biasbound.support.errors import SettingError
from biasbound.tasks.registry import registration

_S = TypeVar("_S", bound=Section)
_C = TypeVar("_C", bound="Config")
_ALTERNATIVE = re.compile(r"^(\[key\]|str|bool|(function-\w+|literal|tuple)\[.*|constrained-\w+)$")


class ExecutionConfig(Section):
    """How the work is spread over the hardware. None of it enters a key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    cluster: bool = False
    jobs_per_gpu: Count = 1
    networks_per_job: Count | None = None
    memory_gb: Positive | None = None
    gpu_memory_gb: Positive | None = None
    slurm: SlurmConfig = SlurmConfig()


class Config(Section):
    """Each study extends this with its sections."""

    run: Name = "paper"
    label: str = ""
    private: bool = False
    seed: Whole = 0
    mirror: str | None = None
    from_reference: bool | Literal["beyond"] = False
    execution: ExecutionConfig = ExecutionConfig()
    tasks: Mapping[Name, TaskConfig]
    custom: dict[str, Any] = Field(default_factory=dict)

    @field_validator("run")
    @classmethod
    def _spares_the_reference(cls, run: str) -> str:
        if target := {"reference": "publish", "replot": "replot"}.get(run.lower()):
            raise ValueError(f"only the {target} target writes results/{run}; choose another name")
        return run

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, task in self.tasks.items():
            if task.goes_with and task.goes_with not in self.rows:
                raise ValueError(
                    f"tasks.{name}.goes_with: {task.goes_with!r} is not a row of tasks"
                )
        if not self.enabled_tasks:
            raise ValueError("tasks: every task is switched off")
        for key, section in self:
            is_on = isinstance(section, TaskStudy) and section.enabled
            if is_on and section.task not in self.tasks:
                raise ValueError(f"{key}.task: {section.task!r} is not in tasks")
        return self

    @property
    def enabled_tasks(self) -> dict[str, TaskConfig]:
        return {
            name: task
            for name, task in self.tasks.items()
            if task.enabled and self.tasks[task.goes_with or name].enabled
        }

    @property
    def rows(self) -> list[str]:
        """The tasks that are rows of the tables, switched on or not."""
        return [name for name, task in self.tasks.items() if not task.goes_with]

    def runs(self, study: TaskStudy) -> bool:
        """Whether a study of one task is switched on, and that task too."""
        return study.enabled and study.task in self.enabled_tasks

    def title(self, task: str) -> str:
        """A sample of a dataset says so in every row, since a CSV has no notes."""
        row = self.tasks[task]
        title = row.title or task
        is_sample = row.loader is not None and registration(row.loader).is_sample
        return f"{title} (sample)" if is_sample and "sample" not in title.lower() else title


class Requests(Section):
    """Options of the upkeep targets. Only --config gives them, so that none stays switched on."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a commit's name can be all digits

    since: str = "HEAD"  # keep_keys
    moved: str = ""  # keep_keys
    remove: bool = False  # superseded
    with_private: bool = False  # snapshot
    drop_missing: bool = False  # snapshot


def parse_config(raw: Mapping[str, Any], model: type[_C]) -> _C:
    return _validated(model, raw)


def parse_overridden(
    raw: Mapping[str, Any], given: Mapping[str, Any], model: type[_C]
) -> tuple[_C, Requests]:
    """`raw` already includes `given`, the values of --config."""
    requests = {key: value for key, value in given.items() if key in Requests.model_fields}
    settings = {key: value for key, value in raw.items() if key not in requests}
    return parse_config(_with_nulls(settings, given), model), _validated(Requests, requests)


def _with_nulls(value: Any, given: Any) -> Any:
    """Snakemake passes on a null of --config as text."""
    if isinstance(value, Mapping) and isinstance(given, Mapping):
        return {key: _with_nulls(item, given.get(key)) for key, item in value.items()}
    return None if given == "null" else value


def _validated(section: type[_S], raw: Mapping[str, Any]) -> _S:
    try:
        return section.model_validate(raw)
    except ValidationError as error:
        problems = dict.fromkeys(map(_worded, error.errors()))
        raise SettingError("\n  ".join(["the config is not valid:", *problems])) from None


def _worded(problem: Any) -> str:
    # A union adds the name of each alternative to the location.
    path = [str(part) for part in problem["loc"] if not _ALTERNATIVE.search(str(part))]
    key = ".".join(part if part.isprintable() else ascii(part) for part in path)
    if problem["type"] == "extra_forbidden":
        if key in Requests.model_fields:
            return f"{key}: unknown key in a file; give it with --config"
        near = difflib.get_close_matches(str(problem["loc"][-1]), _all_keys(), n=1)
        hint = f"; did you mean {near[0]}?" if near and near[0] != problem["loc"][-1] else ""
        return f"{key}: unknown key{hint}"
    if problem["type"] == "missing":
        return f"{key}: this key is required"
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        message = "indented keys and values are needed here"
    elif problem["type"] == "string_pattern_mismatch" and ":" not in problem["ctx"]["pattern"]:
        message = "a name has at most 64 letters, digits and _.- and starts with a letter or digit"
    elif problem["type"] == "string_type" and isinstance(problem["input"], int | float | date):
        message = "text is needed: put it in quotes"
    if not isinstance(problem["input"], Mapping):
        message += f" (got {problem['input']!r})"
    return f"{key}: {message}" if key else message


def _all_keys() -> list[str]:
    sections = [Section]
    keys: list[str] = []
    while sections:
        section = sections.pop()
        sections += section.__subclasses__()
        keys += section.model_fields
    return keys
