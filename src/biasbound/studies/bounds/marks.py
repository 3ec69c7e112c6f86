"""The cells, lines and axes that tables and figures of bounds share."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from biasbound.report.style import COLOURS, GREY, MARKERS, panels
from biasbound.report.table import Cell, as_cell, rounded_up

VACUOUS = "†"
LEVEL: dict[str, Any] = {"color": GREY, "linewidth": 0.8}


def vacuous_mark(bound: float) -> str:
    return VACUOUS if bound >= 1 else ""


def bound_cell(bound: float, decimals: int = 3) -> Cell:
    return as_cell(rounded_up(bound, decimals, vacuous_mark(bound)))


def error_cell(value: float | None) -> Cell | None:
    return None if value is None else Cell(f"{value:.4f}", value)


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def key(label: str, **style: Any) -> Line2D:
    return Line2D([], [], label=label, **{"color": "black", **style})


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
