"""How each figure of Table 1 was reached, with every warning."""

from biasbound.report.bits import cells
from biasbound.report.bits.run import Run
from biasbound.report.table import Cell, Row, Table, exactly, number, whole


def kernel_details(run: Run) -> Table:
    titles = run.titles
    rows: list[Row] = []
    notes = []
    for name, kernel in run.kernels.items():
        solver = kernel.solver
        rows.append(
            [
                titles[name],
                whole(solver.n_train),
                whole(kernel.n_test),
                solver.kernel,
                number(solver.bandwidth),
                f"{solver.method}, {solver.precision}",
                exactly(solver.jitter),
                number(kernel.mean, 2 if solver.jitter else 7),
                number(kernel.bits, 6),
                number(kernel.error_bits, 2),
            ]
        )
        estimate = cells.cautioned(kernel.estimate, run.tasks[name], kernel.mean, kernel.n_test)
        notes += cells.titled(titles[name], [*estimate.warnings, kernel.infinite_reason])
    columns = ("Task", "Train points", "Test points", "Kernel", "Bandwidth", "Solver", "Jitter")
    return Table(
        "The exact law of the kernel space.",
        (*columns, "Mean loss", "Bits", "Estimated error (bits)"),
        rows,
        [*notes, *run.departure_notes("kernel")],
    )


def network_details(run: Run) -> Table:
    titles = run.titles
    rows: list[Row] = []
    notes = []
    for name, network in run.networks.items():
        fit = network.fit
        least, most = fit.leave_one_out
        span = f"{cells.bits_text(least)} to {cells.bits_text(most)}"
        rows.append(
            [
                titles[name],
                ", ".join(f"{count} in {kind}" for kind, count in network.precisions.items()),
                whole(network.diverged),
                whole(network.collapsed),
                *map(number, (network.least, network.median, network.constant_loss)),
                *map(number, (fit.df, fit.nc, fit.scale, fit.ks)),
                cells.estimate_cell(fit),
                Cell(span, extra={"least": least, "most": most}),
            ]
        )
        task = run.tasks[name]
        estimate = cells.cautioned(fit, task, network.median, task.n_test)
        notes += cells.titled(titles[name], estimate.warnings)
    counts = ("Task", "Networks", "Diverged", "Collapsed")
    losses = ("Least loss", "Median loss", "Loss of a constant")
    return Table(
        "The fitted law of the network space.",
        (*counts, *losses, "df", "nc", "Scale", "KS distance", "Bits", "Leaving one out"),
        rows,
        [cells.EXTRAPOLATION_NOTE, *notes, *run.departure_notes("network")],
    )
