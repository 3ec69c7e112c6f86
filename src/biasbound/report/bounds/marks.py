"""The lines, axes and legends that the figures of bounds share."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from biasbound.report.style import COLOURS, GREY, MARKERS, panels

LEVEL: dict[str, Any] = {"color": GREY, "linewidth": 0.8}
TEST_ERROR = {"color": "black", "ls": ":", "marker": "|"}


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def key(label: str, **style: Any) -> Line2D:
    return Line2D([], [], label=label, **{"color": "black", **style})


def bound_line(ax: Any, x: Sequence[float], bounds: Sequence[float], **style: Any) -> None:
    """Markers are hollow where the bound is vacuous."""
    bounds = [bound if math.isfinite(bound) else math.nan for bound in bounds]
    ax.plot(x, bounds, mfc="white", **style)
    filled = {**style, "ls": "", "label": None}
    ax.plot(x, [bound if bound < 1 else math.nan for bound in bounds], **filled)


def bounds_legend(figure: Figure, keys: list[Line2D], columns: int) -> None:
    """Below the panels, ending with what `bound_line` and the level of 1 mean."""
    marks = [key("vacuous", ls="", marker="o", mfc="white"), key("bound of 1", **LEVEL)]
    figure.legend(handles=keys + marks, loc="outside lower center", ncols=columns)


def size_panels(rows: int, columns: int) -> tuple[Figure, list[list[Any]]]:
    """Bounds against the size of the sample. The panels of a row share their log scale."""
    figure, axes = panels(rows * columns, columns, height=2.2)
    figure.set_figwidth(max(figure.get_figwidth(), 5))  # for the legend
    grid = [axes[row * columns : (row + 1) * columns] for row in range(rows)]
    for first, *others in grid:
        for ax in others:
            ax.sharey(first)
            ax.tick_params(labelleft=False)
        first.set_yscale("log")
    for ax in axes:
        ax.xaxis.set_major_locator(MaxNLocator(max(2, 15 // max(3, columns)), steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    for ax in grid[-1]:
        ax.set_xlabel("Points in the sample")
    return figure, grid


def plain_log_ticks(ax: Any) -> None:
    """For a finished y axis: the more it spans, the fewer ticks a decade."""
    low, high = ax.get_ylim()
    steps = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
    ax.yaxis.set_major_locator(LogLocator(subs=steps) if high > 8 * low else MaxNLocator(5))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())


def start_title(prior_points: int) -> str:
    return f"Prior from {prior_points:,} points" if prior_points else "Random start"
