"""The report on how far a law fitted to a few losses predicts their far tail."""

from dataclasses import dataclass, replace

from biasbound.report.rare import figures, tables
from biasbound.report.records.rare import RareComparison
from biasbound.report.records.rare_samples import BruteForce
from biasbound.report.sheet import Sheet
from biasbound.report.table import departure_notes, worded


@dataclass(frozen=True)
class _Settings:
    departures: list[str]


def draw(sheet: Sheet) -> None:
    record = sheet.record("comparison", RareComparison)
    brute_force = sheet.record("brute_force", BruteForce)
    space = _describe(brute_force, record)
    notes = [space, *brute_force.notes, *departure_notes(sheet.settings_as(_Settings).departures)]
    for name, table in (
        ("rare_estimator", tables.estimator(record)),
        ("rare_extrapolation", tables.extrapolation(record)),
        ("rare_families", tables.families(record)),
    ):
        sheet.table(name, replace(table, notes=[*table.notes, *notes]))
    fits = tables.fits_described(record)
    sheet.figure(
        "rare_tail",
        figures.tail(record),
        f"The measured tail of a small network's test loss, and laws fitted to its bulk. Lines "
        f"are medians over {fits}; the band holds 90% of the chi-squared fits. Bars are two "
        f"standard errors for the estimator (a cross if it collapsed) and exact 95% intervals for "
        f"brute force. {space}",
    )
    sheet.figure(
        "rare_bulk",
        figures.bulk(record),
        f"The bulk of the same losses, with each law's median density over {fits}.",
    )


def _describe(space: BruteForce, record: RareComparison) -> str:
    recipe, pool = space.recipe, space.pool
    pooled = f", averaged over {pool} x {pool} pixels" if pool > 1 else ""
    error_rate = space.error_rate
    errors = "" if error_rate is None else f" The mean test error is {error_rate:.0%}."
    diverged = f" {record.diverged:,} networks diverged." if record.diverged else ""
    return (
        f"A {'-'.join(map(str, space.sizes))} ReLU network on {space.task} (the first "
        f"{space.n_train:,} training and {space.n_test:,} test points{pooled}), after "
        f"{recipe.epochs} epochs of Adam at rate {recipe.learning_rate:g} in batches of "
        f"{recipe.batch_size}. Its median test loss is {worded(record.median_loss)}, against "
        f"{worded(space.constant_loss)} for a constant.{errors}{diverged} "
        "A larger network's tail may differ."
    )
