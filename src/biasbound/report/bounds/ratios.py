"""The means of the histograms of the effective dimensionality ratio."""

from biasbound.report.bounds.networks import recipe_title
from biasbound.report.table import Cell, Table, number, whole
from biasbound.support.records import Record


def ratio_table(networks: list[Record]) -> Table:
    largest = max(network["size"] for network in networks)
    rows: list[list[Cell | str | None]] = [
        [
            network["architecture"],
            recipe_title(network),
            whole(network["prior_points"]),
            number(network["certificates"]["sparse"]["mean_dimension_ratio"], 2),
        ]
        for network in networks
        if network["size"] == largest
    ]
    return Table(
        f"Effective dimensionality ratio on {largest:,} points, by the sparse oracle.",
        ("Hidden widths", "Recipe", "Prior's points", "Mean ratio"),
        rows,
    )
