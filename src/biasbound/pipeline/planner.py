"""From the rules to every job that their reports need, each with the key that names it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.digests import files_digest
from biasbound.pipeline.fingerprint import reached_modules
from biasbound.pipeline.kept import KeptKeys
from biasbound.pipeline.layout import ARTIFACTS, BORROWED, PRIVATE, REFERENCE, find
from biasbound.pipeline.plan import KEY_LENGTH, Cost, Job, Plan
from biasbound.pipeline.rules import EVERY_REPORT, NoSuchJobError, Rule, Wanted
from biasbound.pipeline.stand_ins import StandIns
from biasbound.support.errors import DataError, SettingError
from biasbound.support.records import data_digest

_REPORT = Wanted()


def make_plan(rules: Iterable[Rule], config: Config, root: Path) -> Plan:
    jobs, broken = _Planner(rules, config, root).jobs()
    return Plan(config.model_dump(mode="json"), root, jobs, broken)


@dataclass(frozen=True, eq=False)
class _Node:
    job: Job
    inputs: Mapping[str, "_Node"]
    uses_own_data: bool = False
    borrows: bool = False  # it is a stand-in, or follows one
    outdated: frozenset[str] = frozenset()  # rules of those stand-ins whose code has changed


class _Planner:
    def __init__(self, rules: Iterable[Rule], config: Config, root: Path) -> None:
        self._rules: dict[str, Rule] = {}
        for rule in rules:
            if (first := self._rules.setdefault(rule.name, rule)) is not rule:
                raise SettingError(
                    f"the rules {first.given_name} and {rule.given_name} both make artifacts in "
                    f"{rule.name}/: put each rule's own name in its output"
                )
        self._config, self._kept = config, KeptKeys(root)
        self._stand_ins = StandIns(find(REFERENCE, root)) if config.from_reference else None
        self._own: dict[tuple[Rule, Wanted], _Node] = {}
        self._borrowed: dict[tuple[Rule, Wanted], _Node] = {}

    def jobs(self) -> tuple[list[Job], dict[str, str]]:
        """With the cause for each report that cannot be planned."""
        reports, broken = [], {}
        for rule in sorted(
            self._reports(), key=lambda rule: rule.target == self._config.from_reference
        ):
            try:
                if self._config.from_reference in (True, rule.target):
                    reports.append(self._with_stand_ins(rule, _REPORT))
                else:
                    reports.append(self._computed(rule, _REPORT))
                    self._borrowed |= self._own  # so that nothing stands in for these jobs
            except (SettingError, DataError) as error:
                broken[rule.name] = str(error)
        if len({node.job.folder for node in reports}) < len(reports):
            raise SettingError("two rules with params.stage write to one folder of the results")
        # Records behind other stand-ins are listed too, so that publishing keeps them.
        behind = [node for node in self._borrowed.values() if node.job.kind == "stand-in"]
        ordered: dict[Path, Job] = {}

        def visit(node: _Node) -> None:
            if node.job.folder not in ordered:
                for upstream in node.inputs.values():
                    visit(upstream)
                ordered[node.job.folder] = node.job

        for node in (*behind, *reports):
            visit(node)
        return list(ordered.values()), broken

    def _reports(self) -> list[Rule]:
        return [rule for rule in self._rules.values() if rule.kind == "report"]

    def _wants(self, rule: Rule, job: Wanted) -> dict[str, tuple[Rule, Wanted, bool]]:
        """By label: the rule, its job, and whether more than its record is read."""
        wants = {}
        for name, entry in rule.inputs.items():
            if entry.rule == EVERY_REPORT:
                for other in self._reports():
                    sums_up = any(each.rule == EVERY_REPORT for each in other.inputs.values())
                    is_beside = other.target == rule.target and not sums_up
                    if is_beside and not other.folder({}).name.startswith("."):
                        wants[f"{name}/{other.folder({}).name}"] = other, _REPORT, False
                continue
            if (source := self._rules.get(entry.rule)) is None:
                raise SettingError(
                    f"the input {name!r} of the rule {rule.given_name} names {entry.rule!r}, "
                    "but no rule with params.stage has that name as the folder of its output"
                )
            with rule.evaluating(job):
                jobs = entry.wanted(name, job)
            for label, wanted in jobs.items():
                wants[label] = source, wanted, entry.reads_files
        return wants

    def _computed(self, rule: Rule, job: Wanted) -> _Node:
        """The job as this run would compute it, inputs and all."""
        if (rule, job) not in self._own:
            inputs = {}
            for label, (source, wanted, _) in self._wants(rule, job).items():
                try:
                    inputs[label] = self._computed(source, wanted)
                except NoSuchJobError as error:
                    raise NoSuchJobError(
                        f"{error}\n  asked for by the input {label!r} of the rule {rule.given_name}"
                    ) from None
            self._own[rule, job] = self._node(rule, job, inputs)
        return self._own[rule, job]

    def _with_stand_ins(self, rule: Rule, job: Wanted, whole: int | None = None) -> _Node:
        """`whole` is the size of the work of which `job` is a part."""
        if (rule, job) not in self._borrowed:
            self._borrowed[rule, job] = self._borrow(rule, job, whole)
        return self._borrowed[rule, job]

    def _borrow(self, rule: Rule, job: Wanted, whole: int | None) -> _Node:
        assert self._stand_ins
        own, wants = self._computed(rule, job), self._wants(rule, job)
        # A part that comes later has a later end.
        ends = {up.job.key: up.job.part[1] for up in own.inputs.values() if up.job.part}
        inputs: dict[str, _Node] = {}
        for label, (source, wanted, _) in wants.items():
            node = self._with_stand_ins(source, wanted, ends.get(own.inputs[label].job.key))
            # One record stands for all the parts.
            if not (wanted.part and node.job.folder in (up.job.folder for up in inputs.values())):
                inputs[label] = node
        if own.job.reads_files:  # costly: any code's record will do
            node, stand_in = own, self._stand_ins.find(own.job, whole, any_code=True)
            read = {label: own.inputs[label] for label, (*_, reads) in wants.items() if reads}
            if stand_in is None and len(read) < len(wants):  # its other inputs are only records
                node = self._node(rule, job, inputs | read)
        else:
            node = self._node(rule, job, inputs)
            # A job that this run makes itself may turn out otherwise under the same key.
            follows_own = not all(each.borrows for each in inputs.values())
            is_remade = follows_own and self._config.from_reference is not True
            stand_in = None if is_remade else self._stand_ins.find(node.job, whole, any_code=False)
        if stand_in is None:
            return node
        outdated = node.outdated | ({rule.name} if stand_in.key != node.job.key else set())
        return _Node(stand_in, {}, node.uses_own_data, True, outdated)

    def _node(self, rule: Rule, wanted: Wanted, inputs: Mapping[str, _Node]) -> _Node:
        settings = _as_stored(rule, rule.param("settings", wanted, {}))
        named = rule.param("files", wanted, ())
        files = tuple(map(Path, [named] if isinstance(named, str | Path) else named))
        node = _Node(
            Job(rule.kind, rule.name, wanted.name, Path(), (), "", ""),
            inputs,
            uses_own_data=bool(files) or any(up.uses_own_data for up in inputs.values()),
            borrows=any(up.borrows for up in inputs.values()),
            outdated=frozenset().union(*(up.outdated for up in inputs.values())),
        )
        if rule.kind == "report":
            settings["label"] = self._label(node)
            settings |= {"is_borrowed": True} if node.borrows else {}
        job = replace(
            node.job,
            stage=rule.param("stage", wanted, ""),
            settings=settings,
            inputs={label: upstream.job.folder for label, upstream in inputs.items()},
            reads_files=any(rule.inputs[label.partition("/")[0]].reads_files for label in inputs),
            code=_findable(rule.param("code", wanted, {})),
            files=files,
            files_key=files_digest(files),
            part=(wanted.part.start, wanted.part.stop) if wanted.part else None,
            task=wanted.task,
            target=rule.target,
            cost=rule.param("cost", wanted, Cost()),
        )
        _findable({f"the stage of the rule {rule.given_name}": job.stage})
        job = self._keyed(job, {label: upstream.job for label, upstream in inputs.items()})
        return replace(node, job=self._placed(rule, job, node))

    def _keyed(self, job: Job, inputs: Mapping[str, Job]) -> Job:
        settings = {
            name: self._kept.import_string(value) if value in job.code else value
            for name, value in job.settings.items()
        }

        def digest(of_inputs: str, code: str | None) -> str:
            # Parts of one piece of work count once, so that how it was divided changes no key.
            upstream = {
                (up.rule if up.part else label, getattr(up, of_inputs))
                for label, up in inputs.items()
            }
            return data_digest([job.rule, settings, code, job.files_key, sorted(upstream)])

        recipe = digest("recipe", None)[:KEY_LENGTH]
        if job.kind == "dataset":  # its checksums fix its content, whatever the code
            return replace(job, key=recipe, recipe=recipe)
        key = digest("key", self._kept.code_key(job.stage, *job.code))[:KEY_LENGTH]
        return replace(job, key=key, recipe=recipe, modules=reached_modules(job.stage, *job.code))

    def _placed(self, rule: Rule, job: Job, node: _Node) -> Job:
        is_private = self._config.private or node.uses_own_data
        wildcards: dict[str, Any] = {
            "area": (BORROWED if node.borrows else PRIVATE if is_private else ARTIFACTS).name,
            "name": job.name,
            "key": job.key,
            "part": "{}-{}".format(*job.part) if job.part else None,
        }
        folder = rule.folder(wildcards)
        return replace(
            job,
            name=job.name or folder.name.lstrip("."),
            folder=folder,
            outputs=tuple(Path(output.format(**wildcards)) for output in rule.outputs),
            log=Path(rule.log.format(**wildcards)) if rule.log else None,
        )

    def _label(self, node: _Node) -> str:
        sentences = [self._config.label]
        if node.borrows:
            sentences.append("Made from the records of the reference run.")
        if node.outdated:
            sentences.append(
                f"The code behind {', '.join(sorted(node.outdated))} has changed since."
            )
        return " ".join(filter(None, sentences))


def _as_stored(rule: Rule, settings: Any) -> dict[str, Any]:
    """As JSON gives them back, which is how a job and a receipt see them."""
    try:
        return json.loads(json.dumps(dict(settings)))
    except (TypeError, ValueError) as error:
        raise SettingError(
            f"the settings of the rule {rule.given_name} must be a mapping of numbers, text, lists "
            f"and mappings: {error}"
        ) from None


def _findable(code: Mapping[str, str]) -> tuple[str, ...]:
    """The import strings. Each comes with the name of the setting to blame."""
    for setting, import_string in code.items():
        try:
            reached_modules(import_string)
        except SettingError as error:
            raise SettingError(f"{setting}: {error}") from None
    return tuple(code.values())
