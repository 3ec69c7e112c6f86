"""The experiments of Muthukumar and Sulam (COLT 2023), beside the figures that they published."""

import math
from collections.abc import Sequence

from biasbound.report.bounds.penalised import Family, Study
from biasbound.report.bounds.published_figures import draw_fixed_ratios, draw_theorem13_curves
from biasbound.report.bounds.tables import VACUOUS, error_cell, theorem13_cell, vacuous_mark
from biasbound.report.sheet import Sheet
from biasbound.report.table import (
    Cell,
    Row,
    Table,
    departure_notes,
    exactly,
    number,
    rounded_up,
    whole,
)

_KEYS = ("Hidden widths", "Prior's points")
_PENALTIES = ("squared", "unsquared", "proximal")
_RECIPE = (
    "Each network is one run of SGD, on inputs that are standardised one by one. A prior with no "
    "points is zero."
)


def draw(sheet: Sheet) -> None:
    study = Study(sheet)
    sheet.table("penalties", _penalties(study))
    sheet.table("theorem13_curves", _curves(study))
    sheet.table("theorem13_distance", _distances(study))
    sheet.table("fixed_ratios", _ratios(study))
    draw_theorem13_curves(sheet, study)
    draw_fixed_ratios(sheet, study)


def _penalties(study: Study) -> Table:
    rows: list[Row] = []
    for family in study.families:
        own = {n.penalty: n for n in family.networks if n.size == family.largest}
        if len(own) == len(_PENALTIES):
            networks = [own[penalty] for penalty in _PENALTIES]
            rows.append(
                [
                    *_named(family),
                    whole(family.largest),
                    error_cell(family.prior_test_error),
                    *(error_cell(network.test_error) for network in networks),
                    exactly(study.published_error(family)),
                    *(number(math.hypot(*network.distances)) for network in networks),
                    *(theorem13_cell(network.greedy) for network in networks),
                    _quoted(study, family, family.largest),
                ]
            )
    errors, distances, bounds = (
        [f"{what}: {penalty}" for penalty in _PENALTIES]
        for what in ("Error", "Distance", "Theorem 13")
    )
    columns = [*_KEYS, "Sample", "Error: prior", *errors, "Error: published", *distances]
    notes = [
        "The penalty is the squared distance from the prior, as the paper prints it; the distance "
        "itself, by its gradient; or the distance by a proximal step. Errors are on the test set.",
        *_theorem_notes(study),
    ]
    caption = f"Three readings of the published penalty, on {study.settings.title}."
    columns += [*bounds, "Theorem 13: published"]
    return Table(caption, columns, rows, notes, (*_KEYS, "Sample"), errors)


def _curves(study: Study) -> Table:
    rows: list[Row] = [
        [
            *_named(family),
            whole(network.size),
            error_cell(network.test_error),
            number(bound.epsilons[-1]),
            "-".join(map(str, bound.sparsity)),
            error_cell(bound.margin_error),
            theorem13_cell(bound),
            theorem13_cell(network.without_sparsity),
            _quoted(study, family, network.size),
        ]
        for prior_points in study.priors
        for family, curve in study.curves(prior_points)
        for network in curve
        if (bound := network.greedy)
    ]
    columns = (
        *(*_KEYS, "Sample", "Test error", "eps", "Zeros", "Margin error", "Theorem 13"),
        *("Without sparsity", "Published"),
    )
    notes = [
        "Where the margin error is near 1, the value shows only where the grid of eps ends.",
        *_theorem_notes(study),
    ]
    caption = f"Theorem 13 on {study.settings.title}, with the {study.settings.penalty} penalty."
    return Table(caption, columns, rows, notes, (*_KEYS, "Sample"), ("Theorem 13",))


def _distances(study: Study) -> Table:
    rows: list[Row] = []
    shares: list[float] = []
    for family in study.families:
        main = [n for n in family.networks if n.penalty == study.settings.penalty and n.greedy]
        if main and family.prior_slopes:
            network = max(main, key=lambda network: network.size)
            shares = [point.share for point in network.shrunk]
            rows.append(
                [
                    *_named(family),
                    number(max(family.prior_slopes) * len(family.prior_slopes), 2),
                    number(math.hypot(*network.distances)),
                    theorem13_cell(network.greedy),
                    *(rounded_up(p.value, mark=vacuous_mark(p.value)) for p in network.shrunk),
                    _quoted(study, family, network.size),
                ]
            )
    moved = [f"Moved {share:g} as far" if share else "Not moved" for share in shares]
    columns = (*_KEYS, "Gradient / penalty", "Distance", "As trained", *moved, "Published")
    notes = [
        "Gradient / penalty: the longest of the layers' gradients of the cross-entropy at the "
        "prior, over the unsquared penalty's weight. Below 1, the prior itself is a stationary "
        "point of that objective.",
        *_theorem_notes(study),
    ]
    caption = "Theorem 13 on the largest sample, as a trained network is moved back to its prior."
    return Table(caption, columns, rows, notes)


def _ratios(study: Study) -> Table:
    rows: list[Row] = [
        [
            *_named(family),
            *(_share(value) for value in (ratios.kept[0], ratios.kept[-1])),
            *(_share(value) for value in (family.mean_ratio(ratios), null)),
        ]
        for prior_points in study.priors
        for family, ratios, null in study.ratios(prior_points)
    ]
    settings = study.settings
    notes = [
        "Active: the mean share of a hidden layer's units that are not proved to stay off. Null: "
        "the mean ratio if those shares stayed as in the narrowest network.",
        *_notes(study),
    ]
    return Table(
        f"Effective dimensionality ratio at a relative perturbation of {settings.perturbation:g}, "
        f"with the {settings.penalty} penalty.",
        (*_KEYS, "Active: layer 1", "Active: layer 2", "Mean ratio", "Null"),
        rows,
        notes,
        _KEYS,
        ("Mean ratio",),
    )


def _named(family: Family) -> Row:
    return [family.architecture, whole(family.prior_points)]


def _share(value: float) -> Cell:
    return Cell(f"{value:.3f}", value)


def _quoted(study: Study, family: Family, size: int) -> Cell | None:
    bound = study.published_curve(family).get(size)
    return exactly(bound, vacuous_mark(bound)) if bound else None


def _theorem_notes(study: Study) -> Sequence[str]:
    return [
        "Theorem 13 is searched greedily, as in the paper. Its union bound covers that search, and "
        f"no choice of a recipe: each value holds on its own with probability "
        f"{1 - study.settings.delta:g}, if the recipe is taken as given. Bounds are rounded up.",
        f"{VACUOUS} Vacuous: 1 or more.",
        *["Published values are quoted. They are for the paper's own networks."]
        * bool(study.settings.published.curves),
        *_notes(study),
    ]


def _notes(study: Study) -> list[str]:
    own = dict.fromkeys(note for family in study.families for note in family.notes)
    return [_RECIPE, *departure_notes(study.settings.departures), *own]
