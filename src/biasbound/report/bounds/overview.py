"""Every table and figure of the certified test error."""

from biasbound.report.bounds.drawn import curves_table
from biasbound.report.bounds.figures import (
    draw_curves,
    draw_dimension_ratios,
    draw_learning,
    draw_sensitivity,
)
from biasbound.report.bounds.networks import Run
from biasbound.report.bounds.tables import certificate_table, data_free_table, ratio_table
from biasbound.report.records.drawn import DrawnModels
from biasbound.report.sheet import Sheet

_TABLES = {
    "table": (
        "certificates",
        "Certified test error on {}, by oracle and by the published theorem.",
    ),
    "curves": ("bound_curves", "The values of the bound curves on {}."),
    "learning": ("learning_and_bound", "The values of learning against the bound on {}."),
}


def draw(sheet: Sheet) -> None:
    run = Run(sheet)
    networks = {use: run.shown(use) for use in _TABLES}
    for use, (name, caption) in _TABLES.items():
        if networks[use]:
            title = caption.format(run.settings.title)
            sheet.table(name, certificate_table(run, title, networks[use]))
    if data_free := run.records.get("data-free"):
        sheet.table("data_free", data_free_table(run, list(data_free.networks.values())))
    sheet.table("mean_ratios", ratio_table(networks["curves"]))
    if drawn := list(sheet.records("drawn", DrawnModels).values()):
        settings = run.settings
        table = curves_table(settings.title, drawn, settings.choices_exponent, settings.departures)
        sheet.table("drawn_curves", table)
    draw_curves(sheet, networks["curves"], drawn)
    draw_dimension_ratios(sheet, networks["curves"])
    draw_sensitivity(sheet, networks["curves"])
    draw_learning(sheet, networks["learning"], run.settings.oracles)
