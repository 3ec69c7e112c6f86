"""The whole config, and its check."""

import difflib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ValidationError, field_validator, model_validator

from biasbound.errors import SettingError
from biasbound.pipeline.config.bits import (
    DescentConfig,
    DropoutConfig,
    EstimatorErrorConfig,
    KernelConfig,
    NetworkConfig,
    ZooConfig,
)
from biasbound.pipeline.config.bounds import BoundsConfig
from biasbound.pipeline.config.rare import RareConfig
from biasbound.pipeline.config.section import Count, Name, Positive, Section, Whole
from biasbound.pipeline.config.tasks import TaskConfig


class ExecutionConfig(Section):
    """How the work is spread over the hardware. None of it enters a key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    cluster: bool = False
    jobs_per_gpu: Count = 1
    networks_per_job: Count | None = None
    memory_gb: Positive | None = None


class Config(Section):
    run: Name = "paper"
    label: str = ""
    private: bool = False
    seed: Whole = 0
    mirror: str | None = None
    execution: ExecutionConfig = ExecutionConfig()
    tasks: dict[Name, TaskConfig]
    kernel: KernelConfig = KernelConfig()
    descent: DescentConfig = DescentConfig()
    network: NetworkConfig = NetworkConfig()
    dropout: DropoutConfig = DropoutConfig()
    zoo: ZooConfig = ZooConfig()
    estimator_error: EstimatorErrorConfig = EstimatorErrorConfig()
    rare: RareConfig = RareConfig()
    bounds: BoundsConfig = BoundsConfig()

    @field_validator("run")
    @classmethod
    def _spares_the_reference(cls, run: str) -> str:
        if run.lower() == "reference":
            raise ValueError(
                "only the publish target writes results/reference; choose another name"
            )
        return run

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if not any(task.enabled for task in self.tasks.values()):
            raise ValueError("tasks: every task is switched off")
        for name, task in self.tasks.items():
            if unknown := set(task.models) - set(self.zoo.models):
                raise ValueError(f"tasks.{name}.models: {min(unknown)!r} is not in zoo.models")
        for key in ("estimator_error", "rare", "bounds"):
            section = getattr(self, key)
            if section.enabled and section.task not in self.tasks:
                raise ValueError(f"{key}.task: {section.task!r} is not in tasks")
        return self

    def title(self, task: str) -> str:
        return self.tasks[task].title or task


def parse_config(raw: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        problems = dict.fromkeys(map(_worded, error.errors()))
        raise SettingError("\n  ".join(["the config is not valid:", *problems])) from None


def _worded(problem: Any) -> str:
    # A union adds the name of each alternative to the location.
    path = [str(part) for part in problem["loc"] if not ("[" in str(part) or "-float" in str(part))]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(path[-1], _all_keys(), n=1)
        hint = f"; did you mean {near[0]}?" if near and near[0] != path[-1] else ""
        return f"{key}: unknown key{hint}"
    if problem["type"] == "missing":
        return f"{key}: this key is required"
    message = problem["msg"].removeprefix("Value error, ")
    if not isinstance(problem["input"], Mapping):
        message += f" (got {problem['input']!r})"
    return f"{key}: {message}" if key else message


def _all_keys() -> list[str]:
    sections, keys = [Section], []
    while sections:
        section = sections.pop()
        sections += section.__subclasses__()
        keys += section.model_fields
    return keys
