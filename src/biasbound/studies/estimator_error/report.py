"""The fit against a known law: the paper's Figure 3, and its Theorem 2 as an experiment."""

from dataclasses import dataclass

from biasbound.report.contents import Check
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, GREY, MARKERS, literal, panels
from biasbound.report.table import Cell, Table, exactly, number, worded
from biasbound.studies.estimator_error.stages import EstimatorErrors, RestrictedFit
from biasbound.studies.table1.report.figures import draw_histogram

_ESTIMATORS = {
    "mle": "Maximum likelihood",
    "moments": "Moments",
    "known_split": "Moments, told df : nc",
}


@dataclass(frozen=True)
class _Settings:
    title: str
    claimed_slope: int | float


def draw(sheet: Sheet) -> None:
    errors, settings = sheet.record("errors", EstimatorErrors), sheet.settings_as(_Settings)
    claimed = settings.claimed_slope
    counts, title = errors.counts, f"{settings.title}, {errors.n_test:,} test points"
    _figure3(sheet, title)
    figure, (panel,) = panels(height=2.9)
    rows = []
    for index, (key, name) in enumerate(_ESTIMATORS.items()):
        estimator = errors.estimators[key]
        slope, spread = estimator.error_slope, estimator.error_slope_se
        style = {"color": COLOURS[index], "marker": MARKERS[index]}
        panel.plot(counts, estimator.error, label=f"{name}: slope {slope:.2f}", **style)
        measured = Cell(f"{slope:.2f} ± {spread:.2f}", slope, {"standard error": spread})
        ends = map(number, (estimator.error[0], estimator.error[-1]))
        rows.append([name, *ends, measured, exactly(claimed)])
    start = errors.estimators["known_split"].error[0]
    line = [start * (count / counts[0]) ** claimed for count in counts]
    panel.plot(counts, line, "--", color=GREY, label=f"Claimed: slope {claimed:g}")
    panel.set(xscale="log", yscale="log", title=literal(title))
    panel.set(xlabel="Sampled hypotheses", ylabel="RMS error (bits)")
    panel.legend(loc="lower left", fontsize=6)
    caption = (
        f"Error of the fitted bits against the exact {worded(errors.truth)} bits of the kernel "
        f"space ({title}), over {errors.trials} trials for each number of hypotheses."
    )
    sheet.figure("estimator_error", figure, caption)
    ends_at = (f"RMS error at {count:,} (bits)" for count in (counts[0], counts[-1]))
    notes = [
        "The third estimator is told the split between df and nc, so only sampling error is left.",
        f"Fitting the exact moments would still be off by {worded(errors.floor, 2)} bits.",
    ]
    sheet.table(
        "slopes",
        Table(caption, ("Estimator", *ends_at, "Measured slope", "Published slope"), rows, notes),
    )
    fitted, _, slope = (errors.estimators[key].error_slope for key in _ESTIMATORS)
    sheet.finding(
        "Theorem 2: the fit's error falls as 1/n, for n sampled models",
        "Reproduced" if abs(slope - claimed) < 0.1 else "Not reproduced",
        f"Against an exact value, the fit's error falls as n to the power {fitted:.2f}. If the fit "
        f"is told the law's shape, so that only sampling error is left, the power is {slope:.2f}.",
    )
    sizes = (
        f"{errors.trials} trials of up to {counts[-1]:,} hypotheses on {errors.n_test} test points"
    )
    sheet.check(Check("estimator_error: the sampling error's slope", [slope], 0.1, sizes))


def _figure3(sheet: Sheet, title: str) -> None:
    figure, (panel,) = panels()
    curves = {"fit": "Converged fit", "exact": "Exact law"}
    draw_histogram(panel, title, sheet.record("fit", RestrictedFit).histogram, curves)
    caption = "The paper's Figure 3: the fit to the kernel space's losses on a few test points."
    sheet.figure("figure3", figure, caption)
