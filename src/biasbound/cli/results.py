"""Measured bits, and how `bits` and `tail` show them: as text, as JSON or in a figure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.cli.output import aligned, print_json, remark, say
from biasbound.support.checks import positive_number
from biasbound.support.errors import SettingError
from biasbound.tasks.task import Task

_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


@dataclass
class Answer:
    """The bits at one target. Where they are not finite, `reason` says why."""

    target: float
    bits: float
    reason: str | None
    interval: tuple[float, float] | None
    explanation: list[str]
    warnings: list[str]
    record: dict[str, Any]


@dataclass
class Measured:
    """`facts` are for people and `record` for programs; both hold at every target."""

    answers: list[Answer]
    facts: dict[str, str]
    record: dict[str, Any]
    bits_at: Callable[[float], float]
    log_density: Callable[[np.ndarray], np.ndarray] | None
    span: Callable[[], tuple[float, float]]
    sample: np.ndarray = field(default_factory=lambda: np.empty(0))
    name: str = ""
    n_test: int | None = None


def check_request(targets: Sequence[float], plot: Path | None) -> None:
    """Before any work, so that a slip in these does not show only after hours of it."""
    for target in targets:
        positive_number(target, "--target")
    if plot is None:
        return
    if plot.suffix.lower() not in _FIGURE_SUFFIXES or plot.is_dir():
        raise SettingError(
            f"--plot needs a file ending in {', '.join(_FIGURE_SUFFIXES)}, not {plot}"
        )
    existing = next(folder for folder in plot.absolute().parents if folder.exists())
    if not existing.is_dir():
        raise SettingError(f"--plot {plot} cannot be written: {existing} is not a folder")


def of_task(measured: Measured, task: Task) -> Measured:
    measured.name, measured.n_test = task.name, task.n_test
    sizes = {name: getattr(task, name) for name in ("n_train", "n_test", "features", "outputs")}
    measured.record |= {"task": task.name, "kind": task.kind, **sizes, "notes": task.notes}
    summary = (
        f"{task.name}: {task.kind}, {task.n_train:,} training and {task.n_test:,} test points, "
        f"{counted(task.features, 'feature')}, {counted(task.outputs, 'output')}"
    )
    measured.facts = {"Task": summary, **measured.facts}
    return measured


def present(measured: Measured, as_json: bool, plot: Path | None) -> None:
    """The numbers come before the figure, so that a failure to write it loses nothing."""
    warnings = (warning for answer in measured.answers for warning in answer.warnings)
    remark("warning", dict.fromkeys(warnings))
    if as_json:
        for answer in measured.answers:
            print_json(_record(answer, measured))
    else:
        paragraphs = [_paragraph(answer, measured.n_test) for answer in measured.answers]
        say("\n\n".join([aligned(measured.facts), *paragraphs]))
    if plot is not None:
        from biasbound.cli.plot import draw

        draw(measured, plot)
        remark("note", [f"The figure is in {plot}."])


def figures(bits: float) -> str:
    """Four significant figures, and all whole bits up to a thousand million."""
    return f"{bits:,.0f}" if 1000 <= bits < 1e9 else f"{bits:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _record(answer: Answer, measured: Measured) -> dict[str, Any]:
    record: dict[str, Any] = {"target": answer.target, "bits": answer.bits}
    if answer.reason:
        record["reason"] = answer.reason
    if measured.n_test:
        record["bits_per_test_point"] = answer.bits / measured.n_test
    record["interval"] = answer.interval
    return record | answer.record | measured.record | {"warnings": answer.warnings}


def _paragraph(answer: Answer, n_test: int | None) -> str:
    if answer.reason:
        headline = "infinite bits" if math.isinf(answer.bits) else "no estimate"
    else:
        each = f", {figures(answer.bits / n_test)} per test point" if n_test else ""
        headline = f"{figures(answer.bits)} bits{each}"
    lines = filter(None, [answer.reason, *answer.explanation])
    return "\n  ".join([f"Target {answer.target:g}: {headline}", *lines])
