"""The figure of --plot: the law of the test loss, and the bits at each target."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.cli.measure import Measured
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.kernel_law import KernelLaw
from biasbound.report import style
from biasbound.support.errors import SettingError

_CURVE_POINTS = 80
_LOG_SCALE_RATIO = 30  # a narrower logarithmic axis has too few ticks
_LARGEST_DRAWN = 1e150  # beyond it, the ticks of an axis overflow
_SMALLEST_DRAWN = 1e-300


def draw(measured: Measured, path: Path) -> None:
    low, high = _span(measured)
    if high > _LARGEST_DRAWN or 0 < high < _SMALLEST_DRAWN:
        raise SettingError(f"--plot cannot draw losses of {high:.3g}; rescale them")
    if any(estimate.target > _LARGEST_DRAWN for estimate in measured.estimates):
        warnings.warn(f"The figure leaves out targets above {_LARGEST_DRAWN:g}.", stacklevel=1)
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure, (law_axes, bits_axes) = style.panels(2)
        _draw_law(law_axes, measured, low, high)
        _draw_bits(bits_axes, measured, low, high)
        name = "".join(letter if letter.isprintable() else "?" for letter in measured.name)
        figure.suptitle(style.literal(name))
        style.save_figure(figure, path)


def _span(measured: Measured) -> tuple[float, float]:
    """The range of the losses: nearly all of an exact law's, or else those sampled."""
    law = measured.law
    if isinstance(law, KernelLaw):
        return tuple(law.quantile([1e-4, 1 - 1e-4])) if law.variance > 0 else (law.mean, law.mean)
    finite = measured.sample[np.isfinite(measured.sample)]
    losses = finite if len(finite) else [min(e.target, _LARGEST_DRAWN) for e in measured.estimates]
    return min(losses), max(losses)


def _density(measured: Measured, losses: np.ndarray) -> np.ndarray | None:
    law = measured.law
    if isinstance(law, GeneralizedChi2):
        return np.exp(law.logpdf(losses))
    return np.exp(law.fit.logpdf(losses)) * len(law.fit.losses) / law.networks if law.fit else None


def _bits(measured: Measured, target: float) -> float:
    """NaN, which leaves a gap in the curve, where the solver cannot resolve the target."""
    if not isinstance(measured.law, KernelLaw):
        return measured.law.bits(target)
    estimate = measured.law.estimate(target)
    return estimate.bits if estimate.is_resolved else np.nan


def _draw_law(axes: Any, measured: Measured, low: float, high: float) -> None:
    finite = measured.sample[np.isfinite(measured.sample)]
    if len(finite) and high > low:
        counts, edges = np.histogram(finite, bins=min(50, 2 + int(len(finite) ** 0.5)))
        heights = counts / len(measured.sample) / np.diff(edges)
        axes.stairs(heights, edges, fill=True, color=style.GREY, label="sampled")
    losses = np.linspace(low, high, _CURVE_POINTS)
    if high > low and (density := _density(measured, losses)) is not None:
        axes.plot(losses, density, label=_law_name(measured))
        axes.legend()
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="Test loss", ylabel="Density", ylim=(0, None))


def _draw_bits(axes: Any, measured: Measured, low: float, high: float) -> None:
    targets = [estimate.target for estimate in measured.estimates]
    ends = [max(end, _SMALLEST_DRAWN) for end in (*targets, low, high) if 0 < end <= _LARGEST_DRAWN]
    ends = ends or [1.0]
    grid = np.geomspace(min(ends) / 1.5, max(ends) * 1.1, _CURVE_POINTS)
    bits = np.array([_bits(measured, target) for target in grid])
    extrapolated = grid < low if len(measured.sample) else np.zeros(len(grid), bool)
    colour = style.COLOURS[0]
    axes.plot(grid[~extrapolated], bits[~extrapolated], color=colour, label=_law_name(measured))
    if count := int(extrapolated.sum()):
        axes.plot(grid[: count + 1], bits[: count + 1], "--", color=colour, label="extrapolated")
    shown = [each for each in measured.estimates if each.is_resolved and not each.reason]
    shown = [each for each in shown if each.target <= _LARGEST_DRAWN]
    for estimate in shown:
        if estimate.low is not None:
            axes.vlines(estimate.target, estimate.low, estimate.high, color=style.COLOURS[1])
    label = "target, 95% interval" if len(measured.sample) else "target"
    points = [each.target for each in shown], [each.bits for each in shown]
    axes.plot(*points, "o", color=style.COLOURS[1], label=label)
    axes.set(xlim=(grid[0], grid[-1]), ylim=(0, None), xlabel="Target loss", ylabel="Bits")
    if grid[-1] > _LOG_SCALE_RATIO * grid[0]:
        axes.set_xscale("log")
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.legend()


def _law_name(measured: Measured) -> str:
    names = {"exact": "exact law", "fit": "fitted law", "count": "count"}
    return names[measured.estimates[0].method]
