"""The verdict on a run, as a report."""

from dataclasses import dataclass

from biasbound.report.contents import Check, SheetRecord
from biasbound.report.sheet import Sheet
from biasbound.report.verdict import judged, verdict_table


@dataclass(frozen=True)
class _Settings:
    reference: list[Check]


def draw(sheet: Sheet) -> None:
    sheets = sheet.records("report", SheetRecord).values()
    outcomes = judged(sheets, sheet.settings_as(_Settings).reference)
    sheet.table("comparison", verdict_table(outcomes))
