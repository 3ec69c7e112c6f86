"""Figures of both spaces: histograms with their laws, the paper's Figures 4 and 5, and curves."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.ticker import MaxNLocator

from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, DASHES, GREY, MARKERS, literal, panels
from biasbound.studies.table1.records import FinishedDescent, Histogram
from biasbound.studies.table1.report.run import Run

_FITS = {"fit": "Fit", "censored": "Censored fit"}
_BARS = "#CCCCCC"


def draw_kernel(sheet: Sheet) -> None:
    run = Run(sheet)
    descents = {
        task: record for task, record in run.descents.items() if isinstance(record, FinishedDescent)
    }
    _draw_histograms(
        run,
        "kernel_histograms",
        {task: kernel.histogram for task, kernel in run.kernels.items()},
        {"exact": "Exact law"},
        "Test losses of hypotheses drawn from the kernel space, with their exact law.",
    )
    _figure4(run, descents)
    _draw_histograms(
        run,
        "figure5",
        {task: descent.histogram for task, descent in descents.items()},
        {"fit": "Converged fit", "scipy": "SciPy's default fit"},
        "The paper's Figure 5: losses of hypotheses drawn after Algorithm 1, with the fitted laws.",
    )
    _curves(run)


def _figure4(run: Run, descents: dict[str, FinishedDescent]) -> None:
    shown = {task: record for task, record in descents.items() if any(record.snapshots.values())}
    if not shown:
        return
    figure, axes = panels(len(shown))
    for panel, (task, record) in zip(axes, shown.items(), strict=True):
        _label_histogram(panel, f"{run.titles[task]}, {record.n_test:,} test points")
        for index, (epoch, histogram) in enumerate(record.snapshots.items()):
            style = {
                "color": COLOURS[index % len(COLOURS)],
                "linestyle": DASHES[index % len(DASHES)],
            }
            if histogram:
                panel.stairs(histogram.heights, histogram.edges, label=f"Epoch {epoch}", **style)
        panel.axvline(record.exact_mean, ymax=0.8, color="black", linewidth=0.8, label="Exact mean")
        panel.margins(y=0.3)
        panel.legend(loc="upper right", ncols=2, fontsize=6)
    caption = "The paper's Figure 4: the losses as Algorithm 1, its kernel solver, proceeds."
    run.sheet.figure("figure4", figure, caption)


def _curves(run: Run) -> None:
    figure, (by_target, by_size) = panels(2)
    for index, (task, kernel) in enumerate(run.kernels.items()):
        style = {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": DASHES[index % len(DASHES)],
            "label": literal(run.titles[task]),
        }
        curve = kernel.by_target
        # Leave out what the solver could not resolve to a tenth.
        bits = [
            value / kernel.n_test if error <= 0.1 * max(value, 1) else math.nan
            for value, error in zip(curve.bits, curve.error_bits, strict=True)
        ]
        by_target.plot(curve.targets, bits, **style)
        points = kernel.by_size.n_test if run.is_resolved(task) else math.nan
        bits = [value / points for value in kernel.by_size.bits]
        by_size.plot(kernel.by_size.sizes, bits, marker=MARKERS[index % len(MARKERS)], **style)
    by_target.set(xscale="log", xlabel="Target test MSE", ylabel="Bits per test point")
    by_size.set(xscale="log", xlabel="Training points", ylabel="Bits per test point")
    # Left to itself, matplotlib would drop a title that starts with an underscore.
    titles = [literal(run.titles[task]) for task in run.kernels]
    figure.legend(by_target.lines, titles, loc="outside lower center", ncols=5)
    run.sheet.figure(
        "kernel_curves",
        figure,
        "Exact bits of the kernel space against the target and, at each task's own target and on "
        "at most kernel.curve_test_points test points, against the number of training points.",
    )


def draw_network(sheet: Sheet) -> None:
    run = Run(sheet)
    spaces = run.networks
    caption = "Test losses of the trained networks that were fitted, with the fitted laws."
    histograms = {task: space.histogram for task, space in spaces.items()}
    _draw_histograms(run, "network_histograms", histograms, _FITS, caption)
    fitted = {task: space.quantiles for task, space in spaces.items() if space.quantiles}
    if not fitted:
        return
    figure, axes = panels(len(fitted))
    for panel, (task, quantiles) in zip(axes, fitted.items(), strict=True):
        observed = quantiles.observed
        for index, (key, expected) in enumerate(quantiles.fitted.items()):
            style = {"color": COLOURS[index], "markerfacecolor": "none", "markeredgewidth": 0.7}
            panel.plot(expected, observed, MARKERS[index], label=_FITS[key], **style)
        ends = observed[0], observed[-1]
        panel.plot(ends, ends, color=GREY, linewidth=0.8)
        panel.set(title=literal(run.titles[task]))
        panel.set(xlabel="Quantile of the fitted law (MSE)", ylabel="Observed test MSE")
        panel.locator_params(nbins=5)
        if (histogram := histograms[task]) and histogram.log:
            panel.set(xscale="log", yscale="log")
        panel.legend()
    caption = "Goodness of fit: losses against fitted quantiles. A true law lies on the line."
    sheet.figure("network_goodness_of_fit", figure, caption)


def _draw_histograms(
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
    _label_histogram(panel, title)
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


def _label_histogram(panel: Any, title: str) -> None:
    panel.set(title=literal(title), xlabel="Test MSE", ylabel="Density (per unit of MSE)")
    panel.xaxis.set_major_locator(MaxNLocator(5))
