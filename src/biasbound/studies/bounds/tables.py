"""The comparison's tables. A cell is a mean over the seeds, with their range where that matters."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from biasbound.report.table import Cell, Row, Table, departure_notes, number, whole
from biasbound.studies.bounds.contest import Results, oracle_title, start_title, values
from biasbound.studies.bounds.designs import certified_draw, certified_prior
from biasbound.studies.bounds.marks import VACUOUS, bound_cell, error_cell
from biasbound.studies.bounds.records import DrawnNetwork, Errors, Network

_NONE_MEETS = "no network meets the requirement"
_SPREAD = "A cell is the mean over the seeds, and then their range."


def best_against_best(results: Results) -> Table:
    rows = [row for start in reversed(results.starts) for row in _start_rows(results, start)]
    settings, count = results.settings, len(results.seeds)
    columns = (
        *("Start", "Certificate", "Certified error", "Bound for a fixed recipe"),
        *("Below the best global bound", "Layer that moves", "Test error"),
        *("Errors removed: sample", "Errors removed: test", "By a random move"),
    )
    notes = [
        f"{_SPREAD} The same list of priors and networks is trained for each of the global, "
        "Jacobian and sparse bounds, and each bound takes its best of all those networks, which "
        "may have been trained for another. If only the last layer moves, the three are equal. "
        "Percentages below the global bound are for a fixed recipe.",
        _requirement_note(results),
        "Errors removed are a share of the prior's, net. The random move has the same layer and "
        "length, and is judged on the sample.",
        "The drawn certificate moves every layer, and neither it nor the hold-out bound has to "
        "meet the requirement. The hold-out bound is for the prior of the best sparse bound.",
        *_notes(results),
    ]
    caption = (
        f"Best against best on {settings.title}: {results.sizes[-1]:,} points, hidden layers of "
        f"width {results.candidates[0].design.width}, {count} seed{'s' * (count > 1)}."
    )
    return Table(caption, columns, rows, notes)


def _start_rows(results: Results, start: int) -> list[Row]:
    settings, title, rows = results.settings, start_title(start), list[Row]()
    rival, sparse = (results.winners(start, oracle) for oracle in ("global", "sparse"))

    def add(name: str, networks: list[Network], oracle: str, against: list[Network]) -> None:
        if not networks:
            rows.append([title, name, _NONE_MEETS, *[None] * 7])
            return
        bounds = values(networks, oracle)
        both = map(bounds_cell, (results.certified(networks, oracle), bounds))
        gain = gain_cell(bounds, values(against, "global"))
        random = _removed(networks, lambda errors: errors.sample, "random_move")
        rows.append([title, name, *both, gain, _layers(networks), *_learning(networks), random])

    for oracle in settings.oracles:
        against = rival if oracle not in ("global", "jacobian") else []
        add(oracle_title(oracle), results.winners(start, oracle), oracle, against)
    add("Global, on the sparse bound's network", sparse, "global", [])
    own = results.winners(start, "sparse", trained_for="sparse")
    add("Sparse, on networks trained for it", own, "sparse", rival)
    for eigenbasis, name in ((True, "Drawn"), (False, "Drawn, without its eigenbasis")):
        if drawn := results.drawn(start, eigenbasis).get(results.sizes[-1]):
            wider = [certified_draw(network, settings.designs_exponent) for network in drawn]
            cells = (bounds_cell([network.bound for network in each]) for each in (wider, drawn))
            rows.append([title, name, *cells, None, "all", *_learning(drawn), None])
    if start and sparse:
        delta = settings.delta / 10**settings.choices_exponent
        held = (
            bounds_cell([certified_prior(network, delta, exponent) for network in sparse])
            for exponent in (settings.designs_exponent, 0)
        )
        error = error_cell(fmean([network.prior.test for network in sparse]))
        rows.append([title, "Hold-out", *held, None, "none", error, *[None] * 3])
    return rows


def sparsity_gain(results: Results) -> Table:
    rows: list[Row] = []
    for start in reversed(results.starts):
        own = [network for network in results.candidates if network.design.prior_points == start]
        layers = sorted({network.design.layer for network in own})
        for improvement in dict.fromkeys(network.improvement for network in own):
            for layer in (None, *layers):
                row: Row = [start_title(start), f"{improvement:.0%}", str(layer or "any")]
                dense, sparse = (
                    values(results.winners(start, oracle, improvement, layer), oracle)
                    for oracle in ("global", "sparse")
                )
                cells: Row = [_NONE_MEETS, None, None]
                if dense:
                    cells = [bounds_cell(dense), bounds_cell(sparse), gain_cell(sparse, dense)]
                rows.append(row + cells)
    keys = ("Start", "Errors to remove", "Layer that moves")
    columns = (*keys, "Best global bound", "Best sparse bound", "Gain")
    caption = "The gain from sparsity, by the requirement and by the layer that may move."
    return Table(caption, columns, rows, [_SPREAD, *_notes(results)])


def bound_curves(results: Results) -> Table:
    rows: list[Row] = []
    for start in reversed(results.starts):
        curves = {oracle: results.curve(start, oracle) for oracle in results.settings.oracles}
        for size in results.sizes:
            sparse = curves["sparse"].get(size, [])
            bounds = [values(curve.get(size, []), oracle) for oracle, curve in curves.items()]
            bounds.append([network.bound for network in results.drawn(start).get(size, [])])
            bounds.append([network.prior_holdout for network in sparse if start])
            learning = _learning(sparse) if sparse else [None] * 3
            rows.append([start_title(start), whole(size), *map(bounds_cell, bounds), *learning])
    columns = (
        *("Start", "Sample", *map(oracle_title, results.settings.oracles), "Drawn", "Hold-out"),
        *("Test error", "Errors removed: sample", "Errors removed: test"),
    )
    notes = [
        f"{_SPREAD} The last four columns are for the networks of the sparse bound.",
        "Each bound's best design on the largest sample moves the same distance on the others.",
        *_notes(results),
    ]
    caption = f"The values of the bound curves on {results.settings.title}."
    return Table(caption, columns, rows, notes)


def activity(results: Results) -> Table:
    rows: list[Row] = []
    for share, own, dense in results.activity_rows():
        aim = f"{share:.0%}" if share else "none"
        if not own:
            rows.append([aim, _NONE_MEETS, *[None] * 8])
            continue
        shares = (_percent([getattr(n, name) for n in own]) for name in ("active", "silent"))
        rivals = own if not share else results.at_share(share, "global")
        bounds = bounds_cell(values(own, "sparse")), bounds_cell(values(rivals, "global"))
        twin: Row = [None] * 3
        if share and dense:
            alike = bounds_cell(values(results.like_for_like(share, dense), "sparse"))
            twin = [alike, _learning(dense)[0], bounds_cell(values(dense, "global"))]
        rows.append([aim, *shares, _layers(own), _learning(own)[0], *bounds, *twin])
    columns = (
        *("Share aimed at", "Active units", "Units never on", "Layer that moves", "Test error"),
        *("Sparse bound", "Best global bound", "Sparse bound, moving the twin's layer"),
        *("Dense twin: test error", "Dense twin: global bound"),
    )
    notes = [
        f"{_SPREAD} A dense twin is trained for the global bound, from a prior that saw fewer "
        "points: the one of a few sizes whose network's test error is nearest.",
        "A twin moves its second layer. The sparse networks may try others too, so only the column "
        "for that layer compares equal effort.",
        _requirement_note(results),
        *_notes(results),
    ]
    caption = f"Really sparse networks of width {results.activity[0].design.width}, and dense ones."
    return Table(caption, columns, rows, notes)


def certificates(results: Results) -> Table:
    rows: list[Row] = [
        [
            *(whole(network.seed), whole(network.design.width), network.name, whole(network.size)),
            *(oracle_title(oracle), "yes" if network.meets else "no"),
            *map(error_cell, (network.prior.sample, network.errors.sample)),
            *map(error_cell, (network.prior.test, network.errors.test)),
            *map(number, (network.distance, max(terms.noise), terms.kl, terms.complexity)),
            *(error_cell(terms.empirical_loss), number(terms.p, 1)),
            bound_cell(terms.curve_value),
        ]
        for network in (*results.candidates, *results.smaller, *results.activity)
        for oracle, terms in network.certificates.items()
    ]
    keys = ("Seed", "Width", "Network", "Sample", "Oracle")
    columns = (
        *(*keys, "Meets the requirement", "Prior: error on the sample", "Error on the sample"),
        *("Prior: test error", "Test error", "Distance", "Noise s", "KL", "c", "L", "p", "Bound"),
    )
    notes = ["Bound = klinv(L, c) / (1 - p), where c = (KL + ln(2 N sqrt(m) / delta)) / m."]
    caption = "Every term of every oracle's certificate."
    return Table(caption, columns, rows, [*notes, *_notes(results)])


def bounds_cell(bounds: list[float]) -> Cell | None:
    return _spread(bounds, lambda bound: bound_cell(bound, 3 if bound < 1 else 1).text)


def gain_cell(ours: list[float], theirs: list[float]) -> Cell | None:
    """Seed by seed. A value that is continued above 1 is not compared with one that is not."""
    pairs = list(zip(ours, theirs, strict=False))
    if any((a < 1) != (b < 1) or math.isinf(a + b) for a, b in pairs):
        return None
    return _spread([1 - a / b for a, b in pairs], "{:.1%}".format)


def _spread(numbers: list[float], worded: Callable[[float], str]) -> Cell | None:
    if not numbers:
        return None
    low, high = min(numbers), max(numbers)
    ends = f" ({worded(low)} to {worded(high)})" if len(numbers) > 1 else ""
    return Cell(worded(fmean(numbers)) + ends, fmean(numbers), {"least": low, "most": high})


def _percent(shares: list[float]) -> Cell:
    return Cell(f"{round(fmean(shares), 3) + 0.0:.1%}", fmean(shares))


def _layers(networks: list[Network]) -> str:
    return " or ".join(map(str, sorted({network.design.layer for network in networks})))


def _learning(networks: Sequence[Network | DrawnNetwork]) -> Row:
    error = error_cell(fmean([network.errors.test for network in networks]))
    return [error, _removed(networks, lambda e: e.sample), _removed(networks, lambda e: e.test)]


def _removed(
    networks: Sequence[Network | DrawnNetwork], on: Callable[[Errors], float], of: str = "errors"
) -> Cell | None:
    if not all(on(network.prior) for network in networks):
        return None
    return _percent([1 - on(getattr(each, of)) / on(each.prior) for each in networks])


def _requirement_note(results: Results) -> str:
    settings = results.settings
    return (
        f"The requirement: a network errs on {settings.improvement:.0%} fewer points of the sample "
        f"than its prior, and on at most {settings.most_error:.0%} of them."
    )


def _notes(results: Results) -> list[str]:
    settings = results.settings
    designs = (
        "A bound is for a fixed recipe of training, which lets the bounds be compared. Ours was "
        "developed with the sample in view, so only a certified error, which also counts "
        f"1e{settings.designs_exponent} designs of the recipe, is proved of the test error. Each "
        "network's is in data/certificates.csv."
    )
    return [
        *[designs] * bool(settings.designs_exponent),
        f"The certified errors hold at once with probability {1 - settings.delta:g}: a union bound "
        f"covers 1e{settings.choices_exponent} choices of a prior's settings, a sample and a "
        "theorem. Bounds are rounded up.",
        f"{VACUOUS} Vacuous: it certifies nothing, and is continued above 1 only for comparison.",
        *departure_notes(settings.departures),
        *results.notes,
    ]
