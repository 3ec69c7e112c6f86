"""How each figure of Table 1 was reached, with every warning."""

from biasbound.report.bits import cells
from biasbound.report.sheet import Sheet
from biasbound.report.table import Cell, Table, exactly, number, whole


def kernel_details(sheet: Sheet) -> Table:
    titles = sheet.settings["titles"]
    rows, notes = [], []
    for name, kernel in sheet.records("kernel").items():
        details = kernel["details"]
        rows.append(
            [
                titles[name],
                whole(details["n_train"]),
                whole(kernel["n_test"]),
                details["kernel"],
                number(details["bandwidth"]),
                f"{details['method']}, {details['precision']}",
                exactly(details["jitter"]),
                number(kernel["mean"], 2 if details["jitter"] else 7),
                number(kernel["bits"], 6),
                number(kernel["error_bits"], 2),
            ]
        )
        notes += cells.titled(titles[name], [*details["warnings"], kernel["infinite_reason"]])
    columns = ("Task", "Train points", "Test points", "Kernel", "Bandwidth", "Solver", "Jitter")
    return Table(
        "The exact law of the kernel space.",
        (*columns, "Mean loss", "Bits", "Estimated error (bits)"),
        rows,
        [*notes, *cells.departure_notes(sheet, "kernel")],
    )


def network_details(sheet: Sheet) -> Table:
    titles = sheet.settings["titles"]
    rows, notes = [], []
    for name, network in sheet.records("network").items():
        fit = network["fit"]
        least, most = fit["leave_one_out"]
        span = f"{cells.bits_text(least)} to {cells.bits_text(most)}"
        rows.append(
            [
                titles[name],
                ", ".join(f"{count} in {kind}" for kind, count in network["precisions"].items()),
                whole(network["diverged"]),
                whole(network["collapsed"]),
                *(number(network[key]) for key in ("least", "median", "constant_loss")),
                *(number(fit.get(key)) for key in ("df", "nc", "scale", "ks")),
                cells.fitted(fit),
                Cell(span, extra={"least": least, "most": most}),
            ]
        )
        notes += cells.titled(titles[name], fit["warnings"])
    counts = ("Task", "Networks", "Diverged", "Collapsed")
    losses = ("Least loss", "Median loss", "Loss of a constant")
    return Table(
        "The fitted law of the network space.",
        (*counts, *losses, "df", "nc", "Scale", "KS distance", "Bits", "Leaving one out"),
        rows,
        [cells.EXTRAPOLATION_NOTE, *notes, *cells.departure_notes(sheet, "network")],
    )
