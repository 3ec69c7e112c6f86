"""Table 1 in the paper's shape, what it says of the paper's claims, and what the verdict checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from biasbound.laws.estimate import Estimate
from biasbound.laws.stored import law_from_record
from biasbound.report.contents import Check, Finding
from biasbound.report.table import Cell, Row, Table, exactly, whole
from biasbound.studies.table1.records import FinishedDescent
from biasbound.studies.table1.report import cells
from biasbound.studies.table1.report.run import PublishedBits, Run

NOT_COMPARABLE = "not comparable"
_NEAR = 0.15  # of a published figure, to count as reproduced
_COLUMNS = (
    *("Task", "Target MSE", "Test points", "Upper bound, published"),
    *("Kernel, published", "Kernel, exact"),
    *("Network, published", "Network, count or range", "Network, extrapolated"),
)
_NOTES = (
    "Published figures are quoted as Boopathy et al. (2024) print them, though their code returns "
    "nats, of 1.44 bits each. The upper bound is their earlier paper's, for the far larger family "
    "of all functions of bounded frequency. The target and the test points are this run's.",
    "Kernel, exact: from a formula, with no sampling. On images the paper's kernel barely uses its "
    "training labels to predict the test points, so cite these bits only as a reproduction.",
    cells.UNFITTED_NOTE,
    cells.FITTED_NOTE,
)

Published = Mapping[str, PublishedBits]


def table1(
    run: Run, published: Published, more: Sequence[tuple[str, Mapping[str, Cell | str | None]]]
) -> Table:
    """`more` has the title, and the cells by task, of each space that the config lists."""
    rows: list[Row] = []
    for name, title in run.titles.items():
        quoted = published.get(name, PublishedBits())
        listed = [own.get(name) for _, own in more]
        if name in run.tasks:
            kernel, ranges = run.kernels[name], run.ranges.get(name)
            mark = "" if _is_comparable(run, name, quoted) else f" ({NOT_COMPARABLE})"
            rows.append(
                [
                    *(title, exactly(kernel.target), whole(kernel.n_test)),
                    exactly(quoted.upper_bound),
                    *(exactly(quoted.kernel, mark), cells.estimate_cell(kernel.estimate)),
                    exactly(quoted.network, mark),
                    cells.estimate_cell(ranges.at_target) if ranges else None,
                    cells.fitted_cell(run.networks[name].fit),
                    *listed,
                ]
            )
        elif name in published or run.is_unavailable(name):
            absent, figures = run.why_absent(name), (quoted.upper_bound, quoted.kernel)
            network: Row = [exactly(quoted.network), absent, absent]
            rows.append([title, None, None, *map(exactly, figures), absent, *network, *listed])
    notes = [*_NOTES, *_remarks(run, published), *run.departure_notes("kernel", "network")]
    caption = "Table 1. The inductive bias that each task needs, in bits."
    columns = (*_COLUMNS, *(title for title, _ in more))
    return Table(caption, columns, rows, notes, headline="Test points")


def _is_comparable(run: Run, task: str, quoted: PublishedBits) -> bool:
    kernel = run.kernels[task]
    return (quoted.test_points, quoted.target) == (kernel.n_test, kernel.target)


def _remarks(run: Run, published: Published) -> Iterator[str]:
    unlike: dict[str, list[str]] = {}
    for name, quoted in published.items():
        if name in run.kernels and not _is_comparable(run, name, quoted):
            why = "has another target or number" if quoted.test_points else "gives no number"
            unlike.setdefault(why, []).append(run.titles[name])
    for why, titles in unlike.items():
        yield (
            f"Not comparable: bits grow with the test points, and for {cells.with_and(titles)} "
            f"the paper {why} of test points."
        )
    if poor := [run.titles[name] for name, network in run.networks.items() if network.pooled]:
        yield f"The networks learn little or nothing on {cells.with_and(poor)}."
    for name, kernel in run.kernels.items():
        if kernel.n_test != (whole_set := run.tasks[name].n_test):
            yield f"{run.titles[name]}: the networks have all {whole_set:,} test points."
    yield "The table table1_details has the other readings, and each task's notes."


def findings(run: Run, published: Published, bounds: Mapping[str, float]) -> Iterator[Finding]:
    quoted = {name: published[name] for name in run.titles if name in {*run.tasks} & {*published}}
    gaps = [
        abs(bounds[n] / q.upper_bound - 1)
        for n, q in quoted.items()
        if n in bounds and q.upper_bound
    ]
    if gaps:
        yield Finding(
            "The upper bounds of Table 1",
            "Reproduced" if max(gaps) < 0.01 else "Not reproduced",
            f"Their formulas, with the authors' constants, come within {max(gaps):.1%} of them.",
        )
    if quoted:
        yield _kernel_finding(run, quoted)
    if quoted and run.ranges:
        yield _network_finding(run, quoted)
    if len(quoted) > 1 and run.ranges:
        yield _order_finding(run, quoted)
    if run.limits:
        yield _limits_finding(run)


def _kernel_finding(run: Run, quoted: Published) -> Finding:
    pairs = {
        run.titles[name]: (run.kernels[name].bits, each.kernel)
        for name, each in quoted.items()
        if each.kernel and _is_comparable(run, name, each)
    }
    agrees = all(math.isclose(*pair, rel_tol=_NEAR) for pair in pairs.values())
    said = [
        f"{title} needs {cells.bits_text(ours)}, and the paper has {theirs:,}."
        for title, (ours, theirs) in pairs.items()
    ]
    if others := [run.titles[name] for name in quoted if run.titles[name] not in pairs]:
        said.append(f"The figures for {cells.with_and(others)} are {NOT_COMPARABLE}.")
    verdict = "Not comparable" if not pairs else "Reproduced" if agrees else "Not reproduced"
    return Finding("The kernel's bits in Table 1", verdict, " ".join(said))


def _network_finding(run: Run, quoted: Published) -> Finding:
    """Only a count can confirm a figure, since all else rests on a model."""
    measured = {name: run.ranges[name].at_target for name in quoted}
    counted = {name: each for name, each in measured.items() if not math.isnan(each.bits)}
    said = [
        f"{run.titles[name]} needs {cells.estimate_cell(each).text}, and the paper has "
        f"{quoted[name].network:,}."
        for name, each in counted.items()
    ]
    if others := [run.titles[name] for name in measured if name not in counted]:
        said.append(f"On {cells.with_and(others)}, too few networks reach the target to count.")
    confirmed = [
        run.titles[name]
        for name, each in counted.items()
        if _is_comparable(run, name, quoted[name]) and _holds(each, quoted[name].network)
    ]
    verdict = f"Reproduced for {cells.with_and(confirmed)} only" if confirmed else "Not confirmed"
    verdict = "Reproduced" if len(confirmed) == len(quoted) else verdict
    return Finding("The networks' bits in Table 1", verdict, " ".join(said))


def _holds(estimate: Estimate, figure: float | None) -> bool:
    return figure is not None and (estimate.low or 0) <= figure <= (estimate.high or 0)


def _order_finding(run: Run, quoted: Published) -> Finding:
    def ordered(bits: Mapping[str, float]) -> str:
        return " < ".join(run.titles[name] for name in sorted(bits, key=bits.__getitem__))

    theirs = {name: each.network or 0 for name, each in quoted.items()}
    kernel = ordered({name: run.kernels[name].bits_per_test_point for name in quoted})
    ranges = [run.ranges[name].at_target for name in sorted(theirs, key=theirs.__getitem__)]
    rises = all((a.high or math.inf) < (b.low or 0) for a, b in pairwise(ranges))
    return Finding(
        f"Bits rise in the order {ordered(theirs)}",
        "Reproduced" if rises and kernel == ordered(theirs) else "Not confirmed",
        "Totals follow the tasks' numbers of test points. For each test point, the kernel's bits "
        f"have the order {kernel}. The networks' ranges "
        f"{'separate' if rises else 'do not separate'} the tasks in the paper's order.",
    )


def _limits_finding(run: Run) -> Finding:
    pairs = {
        run.titles[name]: [_limit(run, name, space) for space in cells.LIMITS]
        for name in run.kernels
        if name in run.limits
    }
    telling = [network < kernel / 2 for network, kernel in pairs.values() if kernel > 1]
    figures = "; ".join(
        f"{title} {' and '.join(map(cells.bits_text, pair))}" for title, pair in pairs.items()
    )
    return Finding(
        "Networks need far fewer bits than kernels",
        "Reproduced" if telling and all(telling) else "Not confirmed",
        "The network at infinite width has exact bits, as has a kernel whose settings are fitted "
        f"to the data. On one subset of each task they need, in that order: {figures}.",
    )


def _limit(run: Run, task: str, space: str) -> float:
    return law_from_record(getattr(run.limits[task], space)).bits(run.kernels[task].target)


def checks(run: Run, network_sizes: str) -> Iterator[Check]:
    """Bits under 1 are held to the tolerance of 1 bit."""
    for name, kernel in run.kernels.items():
        task, target = run.tasks[name], f"the target {kernel.target:g}"

        def points(train: int, test: int) -> str:
            return f"{train:,} training and {test:,} test points"

        sizes = f"{points(kernel.solver.n_train, kernel.n_test)}, and {target}"
        yield Check(f"table1: {name}, exact kernel bits", [kernel.bits], 0.001, sizes, floor=1)
        if isinstance(descent := run.descents.get(name), FinishedDescent):
            epochs = f"{descent.solver.epoch} epochs"
            sizes = f"{points(kernel.solver.n_train, descent.n_test)}, and {epochs}"
            # Where the exact loss is next to nothing, Algorithm 1's is the noise of its steps.
            if descent.exact_mean > kernel.target:
                yield Check(
                    f"table1: {name}, mean loss of Algorithm 1", [descent.mean], 0.01, sizes
                )
        for space, title in cells.LIMITS.items() if name in run.limits else ():
            sizes = f"{points(run.limits[name].n_train, run.limits[name].n_test)}, and {target}"
            bits = [_limit(run, name, space)]
            yield Check(f"table1: {name}, {title.lower()}", bits, 0.01, sizes, floor=1)
        network = run.networks[name]
        sizes = f"{points(task.n_train, task.n_test)}, and {network_sizes}"
        # If no network learns, the spread of the losses follows the precision.
        is_noise = network.collapsed == len(network.losses)
        sizes += f", in {' and '.join(network.precisions)}" * is_noise
        yield Check(f"table1: {name}, the networks' losses", network.losses, None, sizes)
