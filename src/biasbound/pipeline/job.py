"""One job of the workflow, and the key that names its artifact."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from biasbound.pipeline.digests import data_digest, files_digest
from biasbound.pipeline.fingerprint import ModuleDigests, reached_modules

# The workflow targets that collect reports. `all` takes every one.
Target = Literal["all", "table1", "table2", "bounds", "figures"]
KEY_LENGTH = 16


@dataclass(frozen=True)
class Cost:
    """What a job asks of the machine. None of it enters the key."""

    threads: int = 1
    memory_mb: int = 1000
    gpu: bool = False  # whether it uses a GPU when the run has one
    core_minutes: float = 0.1  # a rough figure for one CPU core, for the plan and for Slurm


@dataclass(frozen=True, eq=False)
class Job:
    """`entry`, an import string, is called with a `JobContext`, or with a `Sheet` for a report.

    The key covers all that decides the result: settings, code, users' files and upstream keys.
    """

    rule: str  # the Snakemake rule
    name: str  # unique within the rule; letters, digits and _.- only
    entry: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Job] = field(default_factory=dict)  # by label, such as "law/mnist"
    cost: Cost = Cost()
    code: tuple[str, ...] = ()  # import strings that the entry loads by name
    files: tuple[Path, ...] = ()  # users' files and folders, keyed by content
    hints: Mapping[str, Any] = field(default_factory=dict)  # settings that change no result
    targets: tuple[Target, ...] = ()  # set for reports, whose folders are under results/
    part: range | None = None  # a share of the work that `settings` describe; not in the key
    dataset: bool = False  # a download: its content is fixed by checksums, whatever the code

    @property
    def modules(self) -> Mapping[str, ModuleDigests]:
        return reached_modules(self.entry, *self.code)

    @cached_property
    def code_key(self) -> str:
        syntax = {module: digests.syntax for module, digests in self.modules.items()}
        return data_digest([self.entry, self.code, syntax])

    @cached_property
    def files_key(self) -> str:
        return files_digest(self.files)

    @cached_property
    def key(self) -> str:
        return self._digest("key", None if self.dataset else self.code_key)

    @cached_property
    def recipe(self) -> str:
        """The key without any code: equal for artifacts that a refactor alone separates."""
        return self._digest("recipe", None)

    @cached_property
    def uses_own_data(self) -> bool:
        return bool(self.files) or any(job.uses_own_data for job in self.inputs.values())

    def _digest(self, upstream_key: str, code_key: str | None) -> str:
        # Parts of one piece of work count once, so that how it was divided changes no key.
        upstream = {
            (label if job.part is None else job.rule, getattr(job, upstream_key))
            for label, job in self.inputs.items()
        }
        described = [self.rule, self.settings, code_key, self.files_key, sorted(upstream)]
        return data_digest(described)[:KEY_LENGTH]


def report(
    name: str,
    entry: str,
    inputs: Mapping[str, Job],
    targets: tuple[Target, ...],
    settings: Mapping[str, Any] | None = None,
) -> Job:
    """A job that draws the records of `inputs` into results/RUN/`name`/."""
    return Job("draw", name, entry, settings or {}, inputs, targets=targets)
