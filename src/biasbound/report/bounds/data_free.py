"""Certificates whose prior saw no data, term by term."""

import math

from biasbound.report.bounds.networks import oracle_title
from biasbound.report.bounds.tables import Row, bound_cell, error_cell, table_of
from biasbound.report.sheet import Sheet
from biasbound.report.table import Table, exactly, number, whole
from biasbound.support.records import Record

_KEYS = ("Network", "Hidden widths", "Sample")


def data_free_table(sheet: Sheet, networks: list[Record]) -> Table:
    notes = [
        "The prior is a layer of random filters, after fixed edge detectors if it knows edges. One "
        "layer is trained against a smooth version of the gradient oracle's bound. Where that is "
        "the output layer, the network is a linear classifier on frozen features.",
        "The terms are those of the least bound in the row: klinv(L, c) / (1 - p), where "
        "c = (KL + ln(2 N sqrt(m) / delta)) / m.",
    ]
    records = sheet.settings["published"].get("records", [])
    if quoted := [record for record in records if not record["prior_share"]]:
        others = (f"{r['bound']} for {r['network']} ({r['source']})" for r in quoted)
        notes.append(
            f"Published, also with no data in the prior: {'; '.join(others)}. A fully connected "
            "network compares with the rows whose prior knows nothing of images, and most "
            "closely with those that train the hidden layer."
        )
    caption = f"Certified test error on {sheet.settings['title']} with a prior that saw no data."
    return table_of(sheet, caption, list(map(_row, networks)), notes, _KEYS)


def _knowledge(filters: Record) -> str:
    if filters["edges"] is not None:
        return "edges"
    return "locality" if filters["smoothness"] or filters["window"] else "nothing"


def _row(network: Record) -> Row:
    certificates = network["certificates"]
    best = min(certificates.values(), key=lambda certificate: certificate["bound"])
    return {
        "Network": network["title"],
        "Hidden widths": "-".join(map(str, network["widths"][1:-1])),
        "Prior knows": _knowledge(network["filters"]),
        "Trained layer": network["training"]["layer"],
        "Sample": whole(network["size"]),
        "Test error": error_cell(network["test_error"]),
        "Error on the sample": error_cell(best["sample_error"]),
        "Empirical loss L": error_cell(best["empirical_loss"]),
        "KL": number(best["kl"]),
        "ln N": number(math.log(best["settings"])),
        "Complexity c": number(best["complexity"]),
        "Miss rate p": exactly(best["p"]),
        **{f"Bound: {oracle_title(name)}": bound_cell(c) for name, c in certificates.items()},
    }
