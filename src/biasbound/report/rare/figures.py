"""The measured tail and bulk of the small network's loss, with the fitted laws."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from biasbound.report.records.rare import CENSORED, CHI_SQUARED, RareComparison, TailPoint
from biasbound.report.style import COLOURS, DASHES, GREY, panels

# Kindred laws share a colour, and dashes tell them apart.
_LOOKS = {
    CHI_SQUARED: (0, 0),
    CENSORED: (0, 1),
    "gamma": (2, 3),
    "shifted gamma": (2, 2),
    "log-normal": (1, 3),
    "shifted log-normal": (1, 2),
    "normal": (3, 6),
    "Gumbel": (4, 5),
}


def tail(record: RareComparison) -> Figure:
    figure, (axes,) = panels(height=3.4)
    targets = [point.target for point in record.curve]
    measured = [point.reference.bits for point in record.curve if point.reference]
    top = 1.25 * max([*record.settings.bits, *measured])
    _measured(axes, record.curve[::-4])
    for name, law in record.laws.items():
        # Infinite bits run off the top of the axes.
        low, median, high = np.minimum([law.curve.low, law.curve.median, law.curve.high], 10 * top)
        axes.plot(targets, median, **_look(name))
        if name == CHI_SQUARED:
            axes.fill_between(targets, low, high, color=COLOURS[0], alpha=0.18, linewidth=0)
    axes.set(xlabel="Target test loss (MSE)", ylim=(0, top))
    axes.set_ylabel(r"Bits: $-\log_2$ P(test loss $\leq$ target)")
    return _with_legend(figure, axes)


def bulk(record: RareComparison) -> Figure:
    figure, (axes,) = panels(height=2.9)
    density, edges = record.histogram.density, record.histogram.edges
    axes.stairs(density, edges, fill=True, color=GREY, alpha=0.5, label="brute force")
    for name, law in record.laws.items():
        axes.plot(record.quantiles, law.density, **_look(name))
    axes.set(xlabel="Test loss (MSE)", ylabel="Probability density")
    return _with_legend(figure, axes)


def _measured(axes: Any, points: list[TailPoint]) -> None:
    counted = [point for point in points if point.brute_force.count]
    bits = np.array([point.brute_force.bits for point in counted])
    ends = [[p.brute_force.low for p in counted], [p.brute_force.high for p in counted]]
    axes.errorbar(
        [point.target for point in counted],
        bits,
        np.abs(ends - bits),
        fmt="s",
        color=GREY,
        markersize=5.5,
        markerfacecolor="white",
        elinewidth=2.2,
        label="brute force",
        zorder=3,
    )
    estimates = [p.estimator for p in points if p.estimator.bits is not None]
    for collapsed, marker, label in (
        (False, "o", "estimator"),
        (True, "x", "estimator, collapsed"),
    ):
        if shown := [estimate for estimate in estimates if estimate.collapsed == collapsed]:
            axes.errorbar(
                [estimate.target for estimate in shown],
                [estimate.bits for estimate in shown],
                2 * np.array([estimate.standard_error for estimate in shown]),
                fmt=marker,
                color="black",
                markersize=4 if collapsed else 2.5,
                elinewidth=0.7,
                label=label,
                zorder=4,
            )


def _look(name: str) -> dict[str, Any]:
    colour, dashes = _LOOKS.get(name, (5, 4))
    return {"label": name, "color": COLOURS[colour], "linestyle": DASHES[dashes]}


def _with_legend(figure: Figure, axes: Any) -> Figure:
    axes.locator_params(axis="x", nbins=5)
    figure.legend(loc="outside lower center", ncols=2, handlelength=3, labelspacing=0.25)
    return figure
