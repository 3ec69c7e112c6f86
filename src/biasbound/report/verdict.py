"""Does a run agree with the reference? Each report lists the figures and samples to check."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from biasbound.report.contents import Check, SheetRecord
from biasbound.report.table import Cell, Row, Table, worded
from biasbound.support.records import RECORD, read_typed

FALSE_ALARM = 0.01  # the chance that any sample of a faithful run fails
PASS, FAIL, UNCHECKED = "pass", "FAIL", "not checked"


@dataclass(frozen=True)
class Outcome:
    name: str
    result: str
    ours: Check | None
    theirs: Check
    reason: str


def checks_in(results: Path) -> list[Check]:
    sheets = (read_typed(path, SheetRecord) for path in sorted(results.glob(f"*/{RECORD}")))
    return [check for sheet in sheets for check in sheet.checks]


def judged(sheets: Iterable[SheetRecord], reference: list[Check]) -> list[Outcome]:
    """An outcome for each of the reference's checks whose topic this run has reported on."""
    ours = {check.name: (check, sheet) for sheet in sheets for check in sheet.checks}
    topics = {name.partition(":")[0] for name in ours}
    asked = [check for check in reference if check.name.partition(":")[0] in topics]
    obstacles = {
        theirs.name: _obstacle(*ours[theirs.name], theirs) if theirs.name in ours else "not run"
        for theirs in asked
    }
    samples = sum(each.tolerance is None and not obstacles[each.name] for each in asked)
    outcomes = []
    for theirs in asked:
        own = ours[theirs.name][0] if theirs.name in ours else None
        result, reason = UNCHECKED, obstacles[theirs.name] or ""
        if own and not reason:
            agrees, reason = _agreement(own, theirs, FALSE_ALARM / max(1, samples))
            result = PASS if agrees else FAIL
        outcomes.append(Outcome(theirs.name, result, own, theirs, reason))
    return outcomes


def verdict(outcomes: list[Outcome]) -> str:
    passed, failed, unchecked = (
        sum(each.result == result for each in outcomes) for result in (PASS, FAIL, UNCHECKED)
    )
    rest = f" Another {unchecked} cannot be checked by this run." * bool(unchecked)
    if failed:
        return (
            f"Verdict: FAIL. {failed} of {passed + failed} checks differ from the reference.{rest}"
        )
    if passed:
        return f"Verdict: pass. {passed} of {passed} checks agree with the reference.{rest}"
    if unchecked:
        return f"Verdict: none. This run can make none of the reference's {unchecked} checks."
    return "Verdict: none. There is no reference here with these results."


def verdict_table(outcomes: list[Outcome]) -> Table:
    order = (FAIL, PASS, UNCHECKED)
    rows: list[Row] = [
        [each.name, each.result, _cell(each.ours), _cell(each.theirs), each.reason]
        for each in sorted(outcomes, key=lambda each: order.index(each.result))
    ]
    notes = [
        "A single figure must lie within its tolerance. A sample, shown by its median, must pass a "
        "two-sample Kolmogorov-Smirnov test, at a level that lets any sample of a faithful run "
        f"fail with a chance of {FALSE_ALARM:.0%} at most.",
        "A figure is checked only at the reference's sizes. Other settings, such as a bandwidth or "
        "a learning rate, excuse no difference.",
    ]
    return Table(
        verdict(outcomes), ("Check", "Result", "This run", "Reference", "Why"), rows, notes
    )


def _obstacle(ours: Check, sheet: SheetRecord, theirs: Check) -> str | None:
    if sheet.is_borrowed:
        return "made from the reference's own records"
    if theirs.sizes is None:
        return "this run is labelled as another experiment" if sheet.label else None
    if ours.sizes != theirs.sizes:
        return f"this run has {ours.sizes}; the reference has {theirs.sizes}"
    return None


def _agreement(ours: Check, theirs: Check, level: float) -> tuple[bool, str]:
    if theirs.tolerance is not None:
        tolerances = {"rel_tol": theirs.tolerance, "abs_tol": theirs.floor * theirs.tolerance}
        (own,), (other,) = ours.values, theirs.values
        agrees = math.isclose(own, other, **tolerances) or (math.isnan(own) and math.isnan(other))
        return agrees, f"tolerance {100 * theirs.tolerance:g}%"
    from scipy.stats import ks_2samp  # late, since every run's last words load this module

    p = float(ks_2samp(_ordered(ours), _ordered(theirs)).pvalue)
    sizes = f"{len(ours.values)} against {len(theirs.values)} values"
    return p >= level, f"p = {p:.2g}, and {level:.2g} is needed; {sizes}"


def _ordered(check: Check) -> list[float]:
    """A loss that is not a number belongs to a run that diverged, which is the worst."""
    return sorted(math.inf if math.isnan(value) else value for value in check.values)


def _cell(check: Check | None) -> Cell | None:
    if check is None:
        return None
    middle = check.values[0] if check.tolerance else _ordered(check)[len(check.values) // 2]
    return Cell(worded(middle, 4), middle)
