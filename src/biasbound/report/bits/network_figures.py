"""Figures of the network space: histograms with their fits, and how well those fit."""

from biasbound.report.bits.histograms import draw_histograms
from biasbound.report.bits.run import Run
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, GREY, MARKERS, literal, panels

_FITS = {"fit": "Fit", "censored": "Censored fit"}


def draw(sheet: Sheet) -> None:
    run = Run(sheet)
    spaces = run.networks
    caption = "Test losses of the trained networks that were fitted, with the fitted laws."
    histograms = {task: space.histogram for task, space in spaces.items()}
    draw_histograms(run, "network_histograms", histograms, _FITS, caption)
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
