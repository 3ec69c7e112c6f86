"""`biasbound.compare`: from a task to a table and a figure."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from biasbound.laws.accuracy.target import allowed_errors
from biasbound.laws.estimate import Estimate
from biasbound.support.checks import figure_path
from biasbound.tasks.task import Task

if TYPE_CHECKING:
    from biasbound.spaces.comparison import Comparison


def compare(
    task: Task,
    spaces: Mapping[str, Any] | Sequence[str] | None = None,
    accuracy: float | None = None,
    *,
    features: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    runs: int = 20,
    splits: int | None = None,
    max_train: int | None = 4000,
    max_test: int | None = 1000,
    plot: str | Path | None = None,
    seed: int = 0,
    device: Any = None,
) -> pd.DataFrame:
    """The bits that each space needs to reach an accuracy. Fewer bits mean a better-suited space.

    Args:
        task: The training points that the hypotheses fit, and the test points.
        spaces: Each name's space, or a list of architectures. By default, "linear", "rbf" and
            "mlp", and "cnn" for images. A `FittedSpace` or `KernelSpace` is exact. A `ModelSpace`,
            `SampledSpace` or `NetworkSpace` is trained, and gets a range from `low` to `high`.
        accuracy: From 0 to 1; by default 1, no error. For regression an R^2, by default 0.9.
        features: Each name's frozen model, or pair of arrays for the training and test points, or
            those two joined. They get a linear space, or else each of `spaces` but "cnn".
        models: Each name's trained model, or its test accuracy. Its column has the bits that it
            brings over each space.
        runs: How often each trained space is trained, at least 10.
        splits: How many splits of the points give the spread; the first is the task's own. By
            default 1, or if `load_files` chose the test points, 5 (3 above 2,000 points).
        max_train, max_test: Of more points, a random subset is taken. `None` takes all.
        plot: A PNG, PDF or SVG file for the figure of bits against accuracy.
        seed: For the subset, the other splits, the simulation and the runs.
        device: For the spaces that are given by name.

    Returns:
        A row for each space, in the order given, with the columns `space`, `bits`,
        `standard_error` and those that docs/bits.md lists. `attrs["notes"]` says what
        was done to the data.
    """
    from biasbound.spaces.comparison import compare_spaces  # late, since reports load no torch

    path = None if plot is None else figure_path(plot, "plot")
    comparison = compare_spaces(
        task,
        spaces,
        accuracy,
        features=features,
        models=models,
        runs=runs,
        splits=splits,
        max_train=max_train,
        max_test=max_test,
        curves=path is not None,
        seed=seed,
        device=device,
    )
    if (comparison.task.n_train, comparison.task.n_test) != (task.n_train, task.n_test):
        warnings.warn(f"{comparison.notes[0]} See max_train and max_test.", stacklevel=2)
    for name in comparison.spaces:
        for sentence in comparison.warnings(name):
            warnings.warn(sentence, stacklevel=2)
    found = rows(comparison)
    for row in found:
        for name, model in row.pop("models").items():
            row |= {
                f"{key} of {name}": model[key] for key in ("bits", "low", "high") if key in model
            }
    table = pd.DataFrame(found).astype({"filter_error": float, "standard_error": float})
    table.attrs["notes"] = [*task.notes, *comparison.notes]
    if path is not None:
        draw(comparison, path)
    return table


def rows(comparison: Comparison) -> list[dict[str, Any]]:
    """The table's rows, which are also the command's JSON."""
    task = comparison.task
    has_ranges = any(result.estimate.low is not None for result in comparison.spaces.values())

    def figures(estimate: Estimate) -> dict[str, float | None]:
        ends = {key: getattr(estimate, key) for key in ("low", "high") if has_ranges}
        ends = {key: math.nan if end is None else end for key, end in ends.items()}
        return {"bits": estimate.bits, **ends, "standard_error": estimate.standard_error}

    return [
        {
            "space": name,
            **figures(result.estimate),
            "bits_per_test_point": result.estimate.bits / task.n_test,
            "mean_accuracy": result.mean_accuracy,
            "split_bits": result.split_bits,
            "filter_error": result.filter_error,
            "accuracy": comparison.accuracy,
            "n_train": task.n_train,
            "n_test": task.n_test,
            "settings": {key: value for key, value in result.details.items() if key != "warnings"},
            "reason": result.estimate.reason,
            "warnings": result.warnings,
            "models": {
                model: {"accuracy": at.target, **figures(at)} for model, at in result.models.items()
            },
        }
        for name, result in comparison.spaces.items()
    ]


def draw(comparison: Comparison, path: Path) -> None:
    from biasbound.report import style  # a table needs no matplotlib
    from biasbound.report.spaces.curves import draw_curves

    task, first = comparison.task, next(iter(comparison.spaces.values()))
    curves = {}
    for name, result in comparison.spaces.items():
        estimates = *result.curve, result.estimate, *result.models.values()
        curves[name] = {_reached(each, task): each for each in estimates}
    marks = {name: estimate.target for name, estimate in first.models.items()}
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure, (axes,) = style.panels(height=2.6 + 0.08 * len(curves))
        draw_curves(axes, curves, marks, "Test $R^2$" if task.classes is None else "Test accuracy")
        axes.set_title(f"{task.n_train:,} training and {task.n_test:,} test points")
        figure.legend(loc="outside lower center", ncols=2)
        style.save_figure(figure, path)


def _reached(estimate: Estimate, task: Task) -> float:
    """The least accuracy that meets the target, since errors come in whole numbers."""
    if task.classes is None:
        return estimate.target
    return 1 - allowed_errors(estimate.target, task.n_test) / task.n_test
