"""A panel of histograms, one for each task, with densities drawn over them."""

from collections.abc import Mapping
from typing import Any

from matplotlib.ticker import MaxNLocator

from biasbound.report.bits.run import Run
from biasbound.report.records.bits import Histogram
from biasbound.report.style import COLOURS, DASHES, literal, panels

_BARS = "#CCCCCC"


def draw_histograms(
    run: Run,
    name: str,
    histograms: Mapping[str, Histogram | None],
    curves: Mapping[str, str],
    caption: str,
) -> None:
    """`curves` gives the legend's text for each density of a histogram."""
    if not histograms:
        return
    figure, axes = panels(len(histograms))
    for panel, (task, histogram) in zip(axes, histograms.items(), strict=True):
        draw_histogram(panel, run.titles[task], histogram, curves)
    run.sheet.figure(name, figure, caption)


def draw_histogram(
    panel: Any, title: str, histogram: Histogram | None, curves: Mapping[str, str]
) -> None:
    label_histogram(panel, title)
    if histogram is None:
        panel.text(0.5, 0.5, "No spread of losses to draw", ha="center", transform=panel.transAxes)
        return
    if histogram.log:
        panel.set(xscale="log", ylabel="Density (per decade of MSE)")
    panel.stairs(histogram.heights, histogram.edges, fill=True, color=_BARS, label="Losses")
    for index, (key, label) in enumerate(curves.items()):
        if density := histogram.densities.get(key):
            style = {"color": COLOURS[index], "linestyle": DASHES[index]}
            panel.plot(histogram.grid, density, label=label, **style)
    # Headroom for the legend. A density can be infinite at zero, so the bars set the scale.
    panel.set_ylim(0, 1.55 * max(histogram.heights))
    panel.legend(loc="upper right", ncols=2, fontsize=6, columnspacing=1)


def label_histogram(panel: Any, title: str) -> None:
    panel.set(title=literal(title), xlabel="Test MSE", ylabel="Density (per unit of MSE)")
    panel.xaxis.set_major_locator(MaxNLocator(5))
