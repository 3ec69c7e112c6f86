"""A run's main figures beside those of the reference run."""

import math

from biasbound.report.sheet import Sheet
from biasbound.report.table import Cell, Table, number


def draw(sheet: Sheet) -> None:
    reference = {
        (table, cell["row"], cell["column"]): cell
        for table, cells in sheet.settings["reference"].items()
        for cell in cells
    }
    rows = []
    for report in sheet.records("report").values():
        for item in report["items"]:
            for ours in item.get("compared", ()):
                place = item["name"], ours["row"], ours["column"]
                if theirs := reference.get(place):
                    pair = (Cell(cell["text"], cell["value"]) for cell in (ours, theirs))
                    rows.append([*place, *pair, number(_ratio(ours["value"], theirs["value"]), 4)])
    note = (
        "Only rows that both runs have are shown. The runs' settings may differ: see each table's "
        "notes. Trained networks differ between machines, so judge a fit by its interval."
        if reference
        else "There is no results/reference/ here to compare with."
    )
    columns = ("Table", "Row", "Column", "This run", "Reference", "Ratio")
    sheet.table("comparison", Table("This run beside results/reference/.", columns, rows, [note]))


def _ratio(ours: float, theirs: float) -> float | None:
    return ours / theirs if 0 < theirs < math.inf else None
