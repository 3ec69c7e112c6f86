"""A row for each network: its prior, what it learned, and its bounds."""

from collections.abc import Mapping
from typing import Any

from biasbound.report.bounds.networks import oracle_title, recipe_title
from biasbound.report.sheet import Sheet
from biasbound.report.table import Cell, Table, exactly, number, rounded_up, whole
from biasbound.support.records import Record

VACUOUS = "†"
_KEYS = ("Hidden widths", "Recipe", "Prior's points", "Sample")
_CERTIFICATE_TERMS = ("curve_value", "empirical_loss", "kl", "complexity", "p")
_PUBLISHED_TERMS = ("margin_error", "instability", "complexity", "remainder")

Row = dict[str, Cell | str | None]


def certificate_table(sheet: Sheet, caption: str, networks: list[Record]) -> Table:
    rows = [_row(network, sheet.settings) for network in networks]
    return table_of(sheet, caption, rows, _notes(sheet.settings, networks), _KEYS)


def table_of(
    sheet: Sheet, caption: str, rows: list[Row], notes: list[str], keys: tuple[str, ...]
) -> Table:
    """With the notes that all these tables share. Columns that no row fills are left out."""
    settings, records = sheet.settings, sheet.records("certified").values()
    columns = [title for title in rows[0] if any(row[title] is not None for row in rows)]
    notes = [
        *notes,
        f"All computed bounds hold at once with probability {1 - settings['delta']:g}: each pays "
        f"for 1e{settings['choices_exponent']} choices of a prior's settings, a sample and a "
        "theorem. The form of the recipes and priors was developed on MNIST's training set, and "
        "is not paid for. Bounds and ratios are rounded up.",
        f"{VACUOUS} Vacuous: 1 or more.",
        *settings["departures"],
        *dict.fromkeys(note for record in records for note in record["notes"]),
    ]
    compared = [title for title in columns if title == "Test error" or title.startswith("Bound")]
    cells = [[row[title] for title in columns] for row in rows]
    return Table(caption, columns, cells, notes, keys, compared)


def bound_cell(certificate: Record | None) -> Cell | None:
    if certificate is None:
        return None
    cell = rounded_up(certificate["bound"], mark=VACUOUS if certificate["vacuous"] else "")
    return _with_terms(cell, certificate, _CERTIFICATE_TERMS)


def error_cell(value: float | None) -> Cell | None:
    return None if value is None else Cell(f"{value:.4f}", value)


def _row(network: Record, settings: Mapping[str, Any]) -> Row:
    certificates, before = network["certificates"], network.get("prior_test_error")
    bounds = {name: certificate["bound"] for name, certificate in certificates.items()}
    is_compared = bounds.get("global", 1) < 1
    return {
        "Hidden widths": network["architecture"],
        "Recipe": recipe_title(network),
        "Prior's points": whole(network["prior_points"]),
        "Sample": whole(network["size"]),
        "Units kept": "-".join(map(str, network["widths"][1:-1])),
        "Dead units": whole(network["dead_units"]),
        "Prior: error on its points": error_cell(network.get("prior_own_error")),
        "Prior: test error": error_cell(before),
        "Prior: hold-out bound": rounded_up(network.get("prior_holdout")),
        "Distance moved": number(network["distance"]),
        "Test error": error_cell(network["test_error"]),
        "Test error / prior's": rounded_up(network["test_error"] / before if before else None),
        **{
            f"Bound: {oracle_title(name)}": bound_cell(certificates.get(name))
            for name in settings["oracles"]
        },
        "Sparse / global": rounded_up(bounds["sparse"] / bounds["global"] if is_compared else None),
        "Theorem 13": _theorem13(network.get("theorem13")),
        "Theorem 13, published": _quoted(network, settings["published"]),
    }


def _theorem13(bound: Record | None) -> Cell | None:
    if bound is None:
        return None
    cell = rounded_up(bound["value"], mark=VACUOUS if bound["value"] >= 1 else "")
    return _with_terms(cell, bound, _PUBLISHED_TERMS)


def _quoted(network: Record, published: Mapping[str, Any]) -> Cell | None:
    prior = "trained_prior" if network["prior_points"] else "zero_prior"
    value = published.get("theorem13", {}).get(prior, {}).get(network["architecture"])
    if network["recipe"] != "published" or value is None:
        return None
    return exactly(value, VACUOUS if value >= 1 else "")


def _with_terms(cell: Cell | None, record: Record, terms: tuple[str, ...]) -> Cell | None:
    return cell and Cell(cell.text, cell.value, {term: record[term] for term in terms})


def _notes(settings: Mapping[str, Any], networks: list[Record]) -> list[str]:
    notes = [
        "Reach: how far each layer may move from the prior, as a share of its gain. Our recipe "
        "deletes the units that are dead on the prior's points; dead units are those kept that no "
        "point of the sample turns on.",
        "The hold-out bound is for the prior itself, on the same sample and with the same choices "
        "paid for. An oracle's cell is empty where it has no proof for the layers that moved.",
    ]
    if any("theorem13" in network for network in networks):
        notes.append(
            "Theorem 13 is that of Muthukumar and Sulam (2023), computed here on the same network; "
            "a value just above 1 shows only where its grid ends. With no points, the published "
            "recipe's prior is zero."
        )
        if settings["published"]:
            notes.append(
                "Published values are quoted, read off that paper's figures. They are for its own "
                "networks, on 55,000 points with the zero prior and about 47,000 with the other."
            )
    return notes
