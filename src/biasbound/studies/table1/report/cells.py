"""Cells and notes that the tables of bits share."""

import math

from biasbound.laws.estimate import Estimate
from biasbound.laws.yardstick import Yardstick
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.report.table import Cell, worded
from biasbound.studies.table1.resampling import MOST_LOSSES, Resampled, spread_at

EXTRAPOLATED = "†"
EXTRAPOLATION_NOTE = (
    f"{EXTRAPOLATED} An extrapolation: no sampled hypothesis reached the target. The figure and "
    "its interval are those of the paper's fitted family, and not of the true bits."
)
RANGE_NOTE = (
    "With no fit, the networks' bits are counted where at least three reach the target. Otherwise "
    "there is no single figure: a range rests on a model of how the networks vary at each test "
    "point, and a lone lower bound on the count, at 97.5% confidence."
)
UNFITTED_NOTE = (
    "Count or range: where at least three of our trained networks reach the target, the bits of "
    "their share, with a 95% interval in brackets. Elsewhere a range comes from a model of how the "
    "networks vary at each test point, and not from the extrapolation. Its ends are not proved: we "
    "have checked them only as far as 20 bits, so larger ranges rest on that model alone."
)
FITTED_NOTE = (
    "Extrapolated: the paper's method, which fits a chi-squared distribution to the networks' "
    f"losses and reads off its tail. {EXTRAPOLATED} No network reaches the target, so do not cite "
    "the figure as a measurement."
)
LIMITS = {"network": "Network at infinite width, exact", "kernel": "Fitted kernel, exact"}
RESAMPLING_NOTE = (
    "Square brackets hold the middle 90% of the authors' estimates under resampling, widened where "
    "needed to hold the figure. Networks are drawn from ours with replacement. Kernel hypotheses "
    f"are drawn afresh, and at most {MOST_LOSSES:,} evenly spaced losses of each sample are fitted."
)


def bits_text(bits: float) -> str:
    return f"{bits:.2f}" if 0.005 <= bits < 1 else worded(0 if bits < 0.005 else bits)


def bits(value: float, mark: str = "") -> Cell:
    return Cell(bits_text(value) + mark, value)


def authors_cell(nats: float, resampled: Resampled | None, target: float, mark: str = "") -> Cell:
    """A figure from the authors' estimator, with its spread if the run measured that."""
    if resampled is None or (spread := spread_at(resampled.fits, target)) is None:
        return bits(nats, mark)
    low, high = min(spread.low, nats), max(spread.high, nats)
    text = bits_text(nats) + mark
    if high >= 0.005:
        text += f" [{bits_text(low)} to {bits_text(high)}]"
    return Cell(text, nats, {"resampled low": low, "resampled high": high})


def estimate_cell(estimate: Estimate, mark: str = "") -> Cell:
    """The bits, with whichever it has of a standard error, a 95% interval and a plain count."""
    if not estimate.is_resolved:
        return Cell(f"unresolved{mark}")
    value, low, high = estimate.bits, estimate.low, estimate.high
    if low is None or high is None:
        if (error := estimate.standard_error) is None:
            return bits(value, mark)
        text = f"{bits_text(value)}{mark} ± {worded(error, 2)}"
        return Cell(text, value, {"standard error": error})
    count, counted = estimate.count, estimate.count_bits if estimate.count else None
    if estimate.extrapolated and not count:
        mark += EXTRAPOLATED
    if math.isnan(value):
        text = (
            f"over {bits_text(low)}"
            if math.isinf(high)
            else f"{bits_text(low)} to {bits_text(high)}"
        )
    elif high < 0.005:
        text = bits_text(value)
    else:
        text = f"{bits_text(value)}{mark} ({bits_text(low)} to {bits_text(high)})"
    if counted is not None and count != estimate.sample_size and estimate.method == "fit":
        text += f"; counted {bits_text(counted)}"
    extra = {"low": low, "high": high, "extrapolated": estimate.extrapolated}
    return Cell(text, value, {**extra, "counted bits": counted})


def fitted_cell(estimate: Estimate) -> Cell:
    """Without its interval, which is that of the fitted family and not of the true bits."""
    is_beyond = estimate.extrapolated and not estimate.count and estimate.bits > 0
    return (
        bits(estimate.bits, EXTRAPOLATED * is_beyond)
        if math.isfinite(estimate.bits)
        else Cell("no fit")
    )


def with_and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def cautioned(
    estimate: Estimate, task: TaskRecord, typical_loss: float | None, n_test: int
) -> Estimate:
    """With the library's warnings on bits that say little, which no stored law holds."""
    return Yardstick(task.constant_loss, typical_loss or 0, n_test, task.outputs).applied(estimate)
