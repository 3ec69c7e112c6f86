"""What the comparison says of the slides' claims, and what the verdict checks."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

from biasbound.report.contents import Check, Finding
from biasbound.studies.bounds.contest import Results, oracle_title, start_title, values
from biasbound.studies.bounds.tables import bounds_cell, gain_cell

_SLIGHT, _CLEAR = 0.005, 0.1  # gains


def findings(results: Results) -> Iterator[Finding]:
    start = results.starts[-1]
    winners = {name: results.winners(start, name) for name in results.settings.oracles}
    best = {name: values(own, name) for name, own in winners.items()}
    if gain := gain_cell(best["sparse"], best["global"]):
        size = gain.value or 0
        proved = {name: results.certified(own, name) for name, own in winners.items()}
        errors = "; ".join(f"{oracle_title(n)} {_mean_text(b)}" for n, b in proved.items() if b)
        left = gain_cell(proved["sparse"], proved["global"])
        rest = f" Between certified errors, the gain is {left.value:.1%}." if left else ""
        yield Finding(
            "Sparsity tightens a certificate",
            "Reproduced" if size > _CLEAR else "Only slightly" if size > _SLIGHT else "Not found",
            "Networks and pretrained priors are trained for each bound, and each bound takes its "
            f"best. For a fixed recipe, the sparse bound is {gain.text} below the global one."
            f"{rest} The certified errors: {errors}.",
        )
    yield from _activity(results)
    if best["sparse"] and (random := values(results.winners(0, "sparse"), "sparse")):
        yield Finding(
            "A pretrained prior gives far smaller bounds",
            "Reproduced" if fmean(best["sparse"]) < fmean(random) / 2 else "Not reproduced",
            f"Our sparse bound is {_mean_text(best['sparse'])} with one, and {_mean_text(random)} "
            "from a random start.",
        )
    curve = [values(own, "sparse") for own in results.curve(start, "sparse").values()]
    if len(curve) > 1:
        yield Finding(
            "Bounds fall as the sample grows",
            "Reproduced"
            if all(fmean(a) > fmean(b) for a, b in pairwise(curve))
            else "Not reproduced",
            f"From {results.sizes[0]:,} to {results.sizes[-1]:,} points, our sparse bound goes "
            f"from {_mean_text(curve[0])} to {_mean_text(curve[-1])}. At a fixed distance from the "
            "prior, the formula itself makes it fall.",
        )
    turned, plain = (
        [network.bound for network in results.drawn(0, eigenbasis).get(results.sizes[-1], [])]
        for eigenbasis in (True, False)
    )
    if turned and plain:
        yield Finding(
            "Structure other than sparsity, such as rank, can tighten a certificate",
            "Plausible" if max(turned) < min(plain) else "Not found",
            "From a random start, noise that is shaped along the main directions of each layer's "
            f"inputs, its eigenbasis, gives a drawn bound of {_mean_text(turned)}, and other "
            f"noise {_mean_text(plain)}. No rank is measured.",
        )


def _activity(results: Results) -> Iterator[Finding]:
    said, is_lower = [], False
    for share, own, dense in results.activity_rows():
        if share and own and dense:
            ours, theirs = values(own, "sparse"), values(dense, "global")
            said.append(
                f"{_mean_text(ours)} against {_mean_text(theirs)} with "
                f"{fmean([network.active for network in own]):.0%} of the units active"
            )
            alike = values(results.like_for_like(share, dense), "sparse")
            is_lower |= max(alike or ours) < min(theirs)
    if said:
        yield Finding(
            "Networks with few active units get smaller bounds",
            "Supported" if is_lower else "Not found",
            "The sparse bound against the global one of a dense network that errs alike: "
            f"{'; '.join(said)}.",
        )


def _mean_text(bounds: list[float]) -> str:
    cell = bounds_cell([fmean(bounds)])
    return cell.text if cell else ""


def checks(results: Results) -> Iterator[Check]:
    """Three seeds are too few to test a distribution, so the best bounds get a wide tolerance."""
    settings, width = results.settings, results.candidates[0].design.width
    for start in results.starts:
        own = [each for each in results.candidates if each.design.prior_points == start]
        sizes = (
            f"{len(own)} networks of width {width}, on {results.sizes[-1]:,} points, that remove "
            f"{settings.improvement:.0%} of their errors, and a prior from {start:,}"
        )
        name = f"bounds: {start_title(start).lower()} start"
        for oracle in ("global", "sparse"):
            yield Check(f"{name}, every {oracle} bound", values(own, oracle), None, sizes)
        for oracle in settings.oracles if start else ():
            if best := values(results.winners(start, oracle), oracle):
                yield Check(f"{name}, best {oracle} bound", [fmean(best)], 0.1, sizes)
        if drawn := results.drawn(start).get(results.sizes[-1]):
            yield Check(f"{name}, drawn bound", [fmean([n.bound for n in drawn])], 0.1, sizes)
