"""Tables of the estimator against brute force, and of fitted laws against both."""

from biasbound.report.records.rare import (
    CENSORED,
    CHI_SQUARED,
    Counted,
    FittedLaw,
    Holds,
    Measured,
    RareComparison,
    Simulated,
)
from biasbound.report.table import Cell, Table, exactly, number, whole, worded

_MEASURED = "Measured bits are brute force's or the estimator's, whichever has the smaller error."


def fits_described(record: RareComparison) -> str:
    settings = record.settings
    return f"{settings.fit_sets:,} disjoint sets of {settings.fit_size:,} losses"


def estimator(record: RareComparison) -> Table:
    rows = [
        [
            number(row.target, 4),
            _with_error(row.estimator),
            _with_error(row.brute_force) or Cell(f"over {row.brute_force.low:.1f}"),
            whole(row.brute_force.count),
            _signed(row.difference),
            whole(row.estimator.trainings),
            None if row.estimator.collapsed else number(row.saving, 2),
        ]
        for row in record.rows
    ]
    notes = [
        "Bits are given ± one standard error. The targets are where the estimate passes set "
        "depths; with no hit, brute force gives the end of its 95% interval. The difference is the "
        "estimator's bits over brute force's, in standard errors of the two probabilities.",
        f"The estimator made {record.repeats} independent repeats. Its trainings include all "
        f"{record.pilot_trainings:,} of the pilot. The saving is what brute force needs for the "
        "same standard error, divided by those trainings. It is no surer than that error.",
        *(
            f"At {worded(row.target, 4)}: {warning}"
            for row in record.rows
            for warning in row.estimator.warnings
        ),
        *(f"The estimator did not reach {bits:g} bits." for bits in record.not_reached),
    ]
    return Table(
        f"The rare-event estimator against {record.brute_force:,} brute-force trainings.",
        ["Target", "Estimator", "Brute force", "Hits", "Difference", "Trainings", "Saving"],
        rows,
        notes,
    )


def extrapolation(record: RareComparison) -> Table:
    laws = [record.laws.get(name) for name in (CHI_SQUARED, CENSORED)]
    rows = [
        [
            exactly(row.depth),
            number(row.target, 4),
            _with_error(row.reference),
            *(cell for law in laws for cell in _fitted(law, index)),
        ]
        for index, row in enumerate(record.rows)
    ]
    notes = [
        *_verdict(record),
        "Fitted bits are the median over the sets, with the 5% and 95% points. Coverage is the "
        "share of the fits' 95% intervals that come within two standard errors of the measured "
        f"bits. The censored fit uses the worst {record.settings.censor:.0%} of a set only "
        f"as a count. {_MEASURED}",
    ]
    return Table(
        f"How far the chi-squared extrapolation holds: fits to {fits_described(record)}.",
        ["Depth", "Target", "Measured", "Plain fit", "Coverage", "Censored fit", "Its coverage"],
        rows,
        notes,
        keys=("Depth",),
        compared=("Target", "Plain fit"),
    )


def families(record: RareComparison) -> Table:
    measured = {index: row.reference for index, row in enumerate(record.rows) if row.reference}
    shown = list(measured)[::-2][:3][::-1]
    rows = [
        [
            name,
            number(law.cdf_gap, 2),
            _signed(law.log_likelihood_gain),
            _holds(law.holds),
            *(_spread(law, index) for index in shown),
        ]
        for name, law in record.laws.items()
    ]
    depths = [f"At {measured[index].bits:.1f} bits" for index in shown]
    sets = record.settings.fit_sets
    notes = [
        "All figures are medians over the sets, with the 5% and 95% points in brackets. The CDF "
        "gap is the largest difference from brute force's CDF. The log-likelihood is that of the "
        "set, less the chi-squared fit's, in nats. A law holds while its median is within "
        f"{record.tolerance:g} bit of the measured bits. {_MEASURED}",
        *(
            f"The {name} law could be fitted to only {law.fits} sets."
            for name, law in record.laws.items()
            if law.fits < sets
        ),
    ]
    return Table(
        f"Other laws fitted to the same {fits_described(record)}: their bulk and their tails.",
        ["Law", "CDF gap", "Log-likelihood", "Holds to (bits)", *depths],
        rows,
        notes,
    )


def _verdict(record: RareComparison) -> list[str]:
    law = record.laws.get(CHI_SQUARED)
    if law is None or law.holds.bits is None:
        return ["The chi-squared fit could not be confirmed at any depth."]
    holds = law.holds
    end = "and no further" if holds.fails else "which is as far as the tail was measured"
    return [
        f"The median plain fit is within {record.tolerance:g} bit of the measured tail down to "
        f"{holds.bits:.1f} bits, {end}. The fit's own goodness-of-fit test objects to "
        f"{law.judged_poor:.0%} of the sets."
    ]


def _with_error(figure: Simulated | Counted | Measured | None) -> Cell | None:
    if figure is None or figure.bits is None or figure.standard_error is None:
        return None
    bits, error = figure.bits, figure.standard_error
    collapsed = figure.collapsed if isinstance(figure, Simulated) else None
    decimals = 3 if error < 0.01 else 2
    text = f"{bits:.{decimals}f} ± {error:.{decimals}f}{' (collapsed)' if collapsed else ''}"
    flags = {} if collapsed is None else {"collapsed": collapsed}
    return Cell(text, bits, {"standard_error": error, **flags})


def _fitted(law: FittedLaw | None, index: int) -> list[Cell | None]:
    if law is None:
        return [None, None]
    share = law.coverage[index] if law.coverage else None
    return [_spread(law, index), None if share is None else Cell(f"{share:.0%}", share)]


def _spread(law: FittedLaw, index: int) -> Cell:
    low, median, high = law.rows.low[index], law.rows.median[index], law.rows.high[index]
    text = f"{worded(median)} ({worded(low, 2)} to {worded(high, 2)})"
    return Cell(text, median, {"low": low, "high": high})


def _holds(holds: Holds) -> Cell | None:
    if holds.bits is None:
        return None
    text = f"{holds.bits:.1f}{'' if holds.fails else ' or more'}"
    return Cell(text, holds.bits, {"fails_beyond": holds.fails})


def _signed(value: float | None) -> Cell | None:
    return None if value is None else Cell(f"{value:+.1f}", value)
