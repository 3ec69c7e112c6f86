"""Cells and notes that the tables of bits share."""

import math
from collections.abc import Iterable

from biasbound.report.sheet import Sheet
from biasbound.report.table import Cell, worded
from biasbound.support.records import Record

EXTRAPOLATED = "†"
EXTRAPOLATION_NOTE = (
    f"{EXTRAPOLATED} An extrapolation: no sampled hypothesis reached the target. The figure and "
    "its interval hold only if the losses follow the fitted family that far."
)


def bits_text(bits: float) -> str:
    return f"{bits:.2f}" if 0.005 <= bits < 1 else worded(0 if bits < 0.005 else bits)


def bits(value: float | None, mark: str = "") -> Cell | None:
    return None if value is None else Cell(bits_text(value) + mark, value)


def fitted(estimate: Record) -> Cell:
    """Bits from a fit, with the 95% interval and, where there is one, the plain count."""
    value, low, high = (estimate[key] for key in ("bits", "low", "high"))
    unreached = estimate["count"] == 0
    if math.isnan(value):
        text = f"no fit (over {bits_text(low)})"
    elif high < 0.005:
        text = bits_text(value)
    else:
        mark = EXTRAPOLATED if unreached else ""
        text = f"{bits_text(value)}{mark} ({bits_text(low)} to {bits_text(high)})"
    if 0 < estimate["count"] < estimate["sample_size"]:
        text += f"; counted {bits_text(estimate['count_bits'])}"
    extra = {"low": low, "high": high, "extrapolated": estimate["extrapolated"]}
    return Cell(
        text, value, {**extra, "counted bits": None if unreached else estimate["count_bits"]}
    )


def departure_notes(sheet: Sheet, *sections: str) -> list[str]:
    changed = [line for section in sections for line in sheet.settings["departures"][section]]
    return [f"Settings that differ from the full run's: {'; '.join(changed)}."] if changed else []


def task_notes(sheet: Sheet) -> list[str]:
    titles, tasks = sheet.settings["titles"], sheet.records("task")
    notes = []
    if absent := [title for name, title in titles.items() if name not in tasks]:
        notes.append(f"Not run, being switched off in the config: {', '.join(absent)}.")
    for name, title in titles.items():
        loaded = tasks[name]["notes"] if name in tasks else ()
        notes += titled(title, [*loaded, sheet.settings["notes"].get(name)])
    return notes


def titled(title: str, sentences: Iterable[str | None]) -> list[str]:
    text = " ".join(dict.fromkeys(filter(None, sentences)))
    return [f"{title}: {text}"] if text else []
