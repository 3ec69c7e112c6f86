"""All that the Snakefile and its rules ask of the library.

Snakemake calls a rule's functions only once it has read every rule, so the first call plans the
jobs. schedule.py says how their inputs then make just the stale ones run.
"""

import copy
import logging
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml
from snakemake.io import report, strip_wildcard_constraints
from snakemake.utils import update_config

from biasbound.pipeline import slurm, upstream_faults
from biasbound.pipeline.config.files import check_config_file
from biasbound.pipeline.config.run import Config, Requests, parse_config, parse_overridden
from biasbound.pipeline.digests import load_remembered
from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.hardware import Resources, find_hardware
from biasbound.pipeline.invocation import Invocation
from biasbound.pipeline.layout import ORDERS, RESULTS, find
from biasbound.pipeline.orders import Orders, read_orders
from biasbound.pipeline.plan import Cost, Plan
from biasbound.pipeline.request import Files
from biasbound.pipeline.rules import EVERY_REPORT, Input, Rule
from biasbound.pipeline.task_sources import with_paths_found
from biasbound.support.errors import SettingError

_DEFAULTS = "config.yaml"
_CLUSTER_MARK = "cluster_job"  # set by profiles/slurm
_stores: dict[int, "Store"] = {}  # by the identity of their workflow


def checked_config(workflow: Any) -> str:
    """The default config's path. Snakemake would let the last of two equal keys in a file win."""
    logging.raiseExceptions = False  # a full disk would print a traceback for each line of a log
    with plain_failures():
        _task_order(workflow)
    return str(_default_config(workflow))


def open_store(workflow: Any, config: Mapping[str, Any], model: type[Config]) -> "Store":
    """One for a workflow, although each `use rule` from a module reads the Snakefile again."""
    with plain_failures():
        if workflow.storage_settings.default_storage_provider:
            raise SettingError(
                "storage providers are not supported, since jobs share their artifacts through "
                "the file system. Leave out --default-storage-provider; DVC can copy a run"
            )
        if (store := _stores.get(id(workflow))) is None:
            store = _stores[id(workflow)] = Store(workflow, config, model)
        if store.given_config != config or workflow.modifier.path_modifier.prefix:
            raise SettingError(
                "as a module, biasbound takes one config and no prefix; `run` names its results"
            )
    return store


@dataclass(eq=False)
class _Function:
    """A rule's input or parameter that is known once the jobs are planned."""

    declared: Any
    answer: Callable[["_Function", Any], Any]

    def __call__(self, wildcards: Any) -> Any:
        return self.answer(self, wildcards)


class Store:
    """Keeps the artifacts of every rule that has `params.stage`. See docs/extending.md."""

    def __init__(self, workflow: Any, raw_config: Mapping[str, Any], model: type[Config]) -> None:
        self._workflow, self._root = workflow, _root(workflow)
        # Snakemake reruns a rule whose command has changed, so the commands hold no path.
        is_deployed = workflow.deployment_settings.deployment_method
        os.environ["BIASBOUND_PYTHON"] = "python" if is_deployed else sys.executable
        os.environ["BIASBOUND_SCRIPTS"] = str(self._root / "scripts")
        self.given_config = copy.deepcopy(raw_config)
        self._given_orders: Orders | None = None
        if workflow.is_main_process or not ORDERS.exists():
            sys.path[:0] = [str(Path.cwd()), str(self._root)]  # where jobs find users' modules
            self.config, self._requests = self._read_config(raw_config, model)
            load_remembered()
            self.hardware = find_hardware(self.config.execution)
            upstream_faults.survive_sigterm()
        else:  # on a cluster's node
            self._given_orders = orders = read_orders()
            self.config, self.hardware = parse_config(orders.plan.config, model), orders.hardware
        resources = Resources(self.config.execution, self.hardware, self._cost)
        self.threads, self.resources = resources.threads, resources.of_a_job()  # by `params.cost`
        for name, total in resources.totals().items() if workflow.is_main_process else ():
            if name not in workflow.global_resources:
                workflow.register_resource(name, total)

    # What rules are written with.

    def record_of(self, rule: str, *, each: Any = None, when: Any = True, **fields: Any) -> Any:
        """An input: the record of a job of `rule`, by default the one for the same task.

        Args:
            rule: A rule with `params.stage`.
            each: For several jobs: tasks' names, or a mapping from a label to each job's fields.
            when: Whether there is such an input at all.
            fields: What that rule's functions see as `job.FIELD`. `name` is the folder's name.

        Each argument after `rule` may be a function of the job that wants the input.
        """
        return _Function(Input(rule, False, each, when, fields), self._answer)

    def folder_of(self, rule: str, *, each: Any = None, when: Any = True, **fields: Any) -> Any:
        """As `record_of`, for a job that reads more than the record, such as a task's arrays."""
        return _Function(Input(rule, True, each, when, fields), self._answer)

    def no_input(self) -> Any:
        """For a stage that reads nothing, since an input is how the store gets its say."""
        return _Function(None, self._answer)

    def per_job(self, function: Callable[[Any], Any]) -> Any:
        """A parameter that is a function of the job: its `task`, `name` and other fields."""
        return _Function(function, self._answer)

    def other_reports(self) -> Any:
        """An input: the record of the target's other reports that have a folder of their own."""
        return self.record_of(EVERY_REPORT)

    def reports(self, target: str | None = None, suffix: str = "") -> Files:
        """The files of the reports of a target, or of any, that have a file with this suffix."""

        def listing(plan: Plan) -> list[str]:
            # By the rules, so that one which could not be planned is asked for, and says why.
            reports = (rule for rule in self._rules.values() if rule.kind == "report")
            chosen = (rule.outputs for rule in reports if target in (None, rule.target))
            return [f for files in chosen if any(f.endswith(suffix) for f in files) for f in files]

        return Files(listing, self._plan)

    def listed(self, files: list[str]) -> Files:
        """An input of the files in this list, to which later rule files may add."""
        return Files(lambda plan: files, self._plan)

    @property
    def orders(self) -> Files:
        """An input of no files, for an ordinary rule whose script reads the run's orders."""
        return self.listed([])

    @property
    def datasets(self) -> Files:
        return Files(
            lambda plan: [str(job.outputs[0]) for job in plan.jobs if job.kind == "dataset"],
            self._plan,
        )

    @property
    def report_pages(self) -> Files:
        """Pages for `snakemake --report`. They are no job's outputs, so they cause no rerun."""
        return Files(cache(self._pages), self._plan)

    def find(self, path: Path | str) -> Path:
        """In the working directory, or else beside the Snakefile."""
        return find(path, self._root)

    @property
    def results(self) -> str:
        return f"{RESULTS}/{self.config.run}"

    @cached_property
    def published(self) -> dict[str, Any]:
        """The quoted figures."""
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return yaml.load(self.find("workflow/published.yaml").read_bytes(), loader)

    @property
    def environment(self) -> str:
        return str(self._root / "envs/environment.yaml")

    @property
    def run_stage(self) -> str:
        return self.script("run_job.py {threads} {resources.mem_mb} {output:q}")

    def script(self, call: str) -> str:
        """A shell command for a file of scripts/."""
        return f'"$BIASBOUND_PYTHON" "$BIASBOUND_SCRIPTS"/{call} 2>&1 | tee {{log:q}}'

    # The Snakefile's handlers.

    def start(self) -> None:
        """So that ordinary rules alone also take the folder's lock, and hand on the config."""
        self._plan()

    def finish(self) -> None:
        with plain_failures():
            self._invocation.finish()

    def fail(self) -> None:
        with plain_failures():
            self._invocation.fail()

    # The answers to Snakemake's questions about a job.

    def _plan(self) -> Plan:
        return (self._given_orders or self._invocation.orders).plan

    @cached_property
    def _invocation(self) -> Invocation:
        given = self.config, self._requests, self.hardware, self._root
        with plain_failures():
            return Invocation(self._workflow, self._rules, *given)

    def _answer(self, function: _Function, wildcards: Any) -> Any:
        plan = self._plan()
        with plain_failures():
            owner = self._owners.get(function)
        if owner is None:
            raise SettingError("record_of, folder_of and per_job are for rules with params.stage")
        rule, name, place = owner
        folder = rule.folder(dict(wildcards.items()))
        if (job := plan.by_folder.get(folder)) is None:
            with plain_failures():
                plan.require(rule.name)
            raise SettingError(f"this config and this code do not make {folder}")
        if place is None:
            return getattr(job, name)
        if self._given_orders:
            return [str(upstream.outputs[0]) for upstream in plan.inputs(job, name).values()]
        return self._invocation.schedule.inputs(job, name, with_token=place == 0)

    @cached_property
    def _costs(self) -> dict[tuple[str, str, str | None], Cost]:
        jobs = (job for job in self._plan().jobs if job.kind == "artifact")
        return {(j.name, j.key, j.folder.name if j.part else None): j.cost for j in jobs}

    def _cost(self, wildcards: Any) -> Cost:
        name, key, part = map(wildcards.get, ("name", "key", "part"))
        return self._costs.get((name, key, part), Cost())

    def _pages(self, plan: Plan) -> list[str]:
        # Snakemake tells a Snakefile of a run, but not of a report.
        if self._workflow.executor_plugin or not any(a.startswith("--report") for a in sys.argv):
            return []
        from biasbound.pipeline.report_pages import write_pages

        return [
            report(str(page.path), category=page.category, labels={"page": page.title})
            for page in write_pages(plan)
        ]

    # Reading the Snakefile.

    def _read_config(self, raw: Mapping[str, Any], model: type[Config]) -> tuple[Config, Requests]:
        workflow = self._workflow
        if workflow.modifier.skip_configfile:  # a module, whose config has only what differs
            given, raw = raw, check_config_file(_default_config(workflow))
            update_config(raw, given)
        config, requests = parse_overridden(raw, workflow.config_settings.config, model)
        names = [name for name in (*_task_order(workflow), *config.tasks) if name in config.tasks]
        tasks = {name: with_paths_found(config.tasks[name], self._root) for name in names}
        execution, given = config.execution, workflow.resource_settings
        execution = execution.model_copy(
            update={
                "cluster": execution.cluster or _CLUSTER_MARK in given.overwrite_resource_scopes,
                "slurm": slurm.with_default_partition(execution.slurm, given.default_resources),
            }
        )
        return config.model_copy(update={"tasks": tasks, "execution": execution}), requests

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        """By the name that Snakemake knows each by."""
        staged = (rule for rule in self._workflow.rules if "stage" in dict(rule.params.items()))
        return {theirs.name: _read_rule(theirs) for theirs in staged}

    @cached_property
    def _owners(self) -> dict[_Function, tuple[Rule, str, int | None]]:
        """Each function's rule, its name there, and its place if it is an input."""
        owners: dict[_Function, tuple[Rule, str, int | None]] = {}
        for theirs in self._workflow.rules:
            if rule := self._rules.get(theirs.name):
                inputs = enumerate(theirs.input.items())
                params = ((None, item) for item in theirs.params.items())
                for place, (name, each) in (*inputs, *params):
                    if not isinstance(each, _Function):
                        continue
                    if each in owners:  # Snakemake does not tell a function which rule is asking
                        raise SettingError(
                            f"{name} of the rule {theirs.name} is the same object as "
                            f"{owners[each][1]} of the rule {owners[each][0].name}: call "
                            "record_of, folder_of, no_input or per_job anew for each"
                        )
                    owners[each] = rule, name, place
        return owners


def _read_rule(theirs: Any) -> Rule:
    inputs = dict(theirs.input.items())
    if len(inputs) < len(theirs.input) or not all(
        isinstance(each, _Function) for each in inputs.values()
    ):
        raise SettingError(
            f"the rule {theirs.name} has params.stage, so each of its inputs needs a name, "
            "and record_of or folder_of. Files of your own go in params.files"
        )
    return Rule(
        theirs.name,
        {name: each.declared for name, each in inputs.items() if each.declared},
        tuple(_pattern(output) for output in theirs.output),
        _pattern(theirs.log[0]) if theirs.log else None,
        {name: getattr(each, "declared", each) for name, each in theirs.params.items()},
    )


def _root(workflow: Any) -> Path:
    return Path(str(workflow.current_basedir)).resolve()


def _default_config(workflow: Any) -> Path:
    """A workflow that has ours as a module may well have a config.yaml of its own."""
    root = _root(workflow)
    return find(_DEFAULTS, root) if workflow.modifier.is_main_snakefile() else root / _DEFAULTS


def _task_order(workflow: Any) -> list[str]:
    """Check the config files. Return their tasks in order, which Snakemake's merging loses."""
    if not workflow.is_main_process:
        return []
    paths = [_default_config(workflow)]
    paths += [] if workflow.modifier.skip_configfile else workflow.overwrite_configfiles
    sections = [check_config_file(Path(os.path.relpath(path))).get("tasks") for path in paths]
    return [str(name) for tasks in sections if isinstance(tasks, dict) for name in tasks]


def _pattern(file: Any) -> str:
    return str(strip_wildcard_constraints(file))
