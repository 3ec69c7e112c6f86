"""The figure of --plot: the law of the test loss, and the bits at each target."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.cli.results import Measured
from biasbound.report import style

_CURVE_POINTS = 80
_LOG_SCALE_RATIO = 30  # a narrower logarithmic axis has too few ticks


def draw(measured: Measured, path: Path) -> None:
    low, high = measured.span()
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure, (law_axes, bits_axes) = style.panels(2)
        _draw_law(law_axes, measured, low, high)
        _draw_bits(bits_axes, measured, low, high)
        name = "".join(letter if letter.isprintable() else "?" for letter in measured.name)
        figure.suptitle(style.literal(name))
        style.save_figure(figure, path)


def _draw_law(axes: Any, measured: Measured, low: float, high: float) -> None:
    finite = measured.sample[np.isfinite(measured.sample)]
    if len(finite) and high > low:
        counts, edges = np.histogram(finite, bins=min(50, 2 + int(len(finite) ** 0.5)))
        heights = counts / len(measured.sample) / np.diff(edges)
        axes.stairs(heights, edges, fill=True, color=style.GREY, label="sampled")
    if measured.log_density and high > low:
        losses = np.linspace(low, high, _CURVE_POINTS)
        axes.plot(losses, np.exp(measured.log_density(losses)), label=_law_name(measured))
        axes.legend()
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="Test loss", ylabel="Density", ylim=(0, None))


def _draw_bits(axes: Any, measured: Measured, low: float, high: float) -> None:
    targets = [answer.target for answer in measured.answers]
    ends = [end for end in (*targets, low, high) if end > 0]
    grid = np.geomspace(min(ends) / 1.5, max(ends) * 1.1, _CURVE_POINTS)
    bits = np.array([measured.bits_at(target) for target in grid])
    extrapolated = grid < low if len(measured.sample) else np.zeros(len(grid), bool)
    colour = style.COLOURS[0]
    axes.plot(grid[~extrapolated], bits[~extrapolated], color=colour, label=_law_name(measured))
    if count := int(extrapolated.sum()):
        axes.plot(grid[: count + 1], bits[: count + 1], "--", color=colour, label="extrapolated")
    answers = [answer for answer in measured.answers if not answer.reason]
    for answer in answers:
        if answer.interval:
            axes.vlines(answer.target, *answer.interval, color=style.COLOURS[1])
    label = "target, 95% interval" if len(measured.sample) else "target"
    points = [answer.target for answer in answers], [answer.bits for answer in answers]
    axes.plot(*points, "o", color=style.COLOURS[1], label=label)
    axes.set(xlim=(grid[0], grid[-1]), ylim=(0, None), xlabel="Target loss", ylabel="Bits")
    if grid[-1] > _LOG_SCALE_RATIO * grid[0]:
        axes.set_xscale("log")
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.legend()


def _law_name(measured: Measured) -> str:
    return {"exact": "exact law", "fit": "fitted law", "count": "count"}[measured.record["method"]]
