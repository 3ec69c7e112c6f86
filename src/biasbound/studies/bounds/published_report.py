"""The experiments of Muthukumar and Sulam (COLT 2023), beside the figures that they published."""

import math
from collections.abc import Sequence

from biasbound.report.sheet import Sheet
from biasbound.report.style import panels
from biasbound.report.table import (
    Cell,
    Row,
    Table,
    departure_notes,
    exactly,
    number,
    whole,
)
from biasbound.studies.bounds import published_findings
from biasbound.studies.bounds.marks import (
    LEVEL,
    VACUOUS,
    bound_cell,
    error_cell,
    key,
    look,
    plain_log_ticks,
    size_panels,
    vacuous_mark,
)
from biasbound.studies.bounds.published_records import (
    Theorem13Bound,
)
from biasbound.studies.bounds.published_study import Family, Study

_KEYS = ("Hidden widths", "Prior's points")
_PENALTIES = ("squared", "unsquared", "proximal")
_RECIPE = (
    "Each network is one run of SGD, on inputs that are standardised one by one. A prior with no "
    "points is zero."
)
THEOREM13_TERMS = ("margin_error", "instability", "complexity", "remainder")
_QUOTED = {"ls": "--", "mfc": "white", "linewidth": 0.8}


def draw(sheet: Sheet) -> None:
    study = Study(sheet)
    sheet.table("penalties", _penalties(study))
    sheet.table("theorem13_curves", _curves(study))
    sheet.table("theorem13_distance", _distances(study))
    sheet.table("fixed_ratios", _ratios(study))
    sheet.findings += published_findings.findings(study)
    sheet.checks += published_findings.checks(study)
    _draw_theorem13_curves(sheet, study)
    _draw_fixed_ratios(sheet, study)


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
                    *(_theorem13_cell(network.greedy) for network in networks),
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
    return Table(caption, columns, rows, notes)


def _curves(study: Study) -> Table:
    rows: list[Row] = [
        [
            *_named(family),
            whole(network.size),
            error_cell(network.test_error),
            number(bound.epsilons[-1]),
            "-".join(map(str, bound.sparsity)),
            error_cell(bound.margin_error),
            _theorem13_cell(bound),
            _theorem13_cell(network.without_sparsity),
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
    return Table(caption, columns, rows, notes)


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
                    _theorem13_cell(network.greedy),
                    *(bound_cell(p.value) for p in network.shrunk),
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
    )


def _named(family: Family) -> Row:
    return [family.architecture, whole(family.prior_points)]


def _theorem13_cell(bound: Theorem13Bound | None) -> Cell | None:
    if bound is None:
        return None
    terms = {term: getattr(bound, term) for term in THEOREM13_TERMS}
    return Cell(bound_cell(bound.value).text, bound.value, terms)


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


def _draw_theorem13_curves(sheet: Sheet, study: Study) -> None:
    depths = sorted({len(family.widths) - 2 for family, _ in study.curves(0)})
    widths = sorted({family.widths[1] for family, _ in study.curves(0)})
    figure, grid = size_panels(len(study.priors), len(depths))
    for prior_points, row in zip(study.priors, grid, strict=True):
        for family, curve in study.curves(prior_points):
            ax = row[depths.index(len(family.widths) - 2)]
            style = look(widths.index(family.widths[1]))
            values = [network.greedy.value for network in curve if network.greedy]
            ax.plot([n.size for n in curve], values, label=family.architecture, **style)
            if quoted := study.published_curve(family):
                label = f"{family.architecture}, published"
                ax.plot(list(quoted), list(quoted.values()), label=label, **style, **_QUOTED)
        for depth, ax in zip(depths, row, strict=True):
            ax.axhline(1, zorder=0, **LEVEL)
            ax.set_title("One hidden layer" if depth == 1 else "Two hidden layers")
        row[0].set_ylabel(f"{_prior_title(prior_points)}\nTheorem 13")
        plain_log_ticks(row[0])
    keys = [key(f"width {width}", ls="", **look(index)) for index, width in enumerate(widths)]
    keys += [key("computed here", marker="o"), key("bound of 1", **LEVEL)]
    if study.settings.published.curves:
        keys.insert(-1, key("published (quoted)", marker="o", **_QUOTED))
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    sheet.figure(
        "theorem13_curves",
        figure,
        "Theorem 13 of Muthukumar and Sulam (2023) against the size of the sample, by the paper's "
        f"search. Training has the {study.settings.penalty} penalty on the distance from the "
        "prior. Dashed curves are read off the paper's figures. A value of 1 or more is vacuous.",
    )


def _draw_fixed_ratios(sheet: Sheet, study: Study) -> None:
    figure, axes = panels(len(study.priors), height=2.7)
    histograms = [family.ratios.histogram for family in study.families if family.ratios]
    lowest = min(i / len(shares) for shares in histograms for i, s in enumerate(shares) if s)
    for prior_points, ax in zip(study.priors, axes, strict=True):
        for index, (family, ratios, null) in enumerate(study.ratios(prior_points)):
            shares, style = ratios.histogram, look(index)
            edges = [edge / len(shares) for edge in range(len(shares) + 1)]
            colour, label = style["color"], family.architecture
            ax.stairs(shares, edges, fill=True, color=colour, alpha=0.15)
            ax.stairs(shares, edges, color=colour, lw=1.2, label=label)
            ax.axvline(null, ls=":", markevery=[1], clip_on=False, label=f"{label}, null", **style)
        ax.set_title(_prior_title(prior_points), pad=8)
        ax.set_xlim(lowest, 1.01)
        ax.set_xlabel(r"Effective dimensionality ratio $\tau$")
    axes[0].set_ylabel("Share of the sample")
    families = [family for family, *_ in study.ratios(0)]
    keys = [key(f"widths {f.architecture}", **look(index)) for index, f in enumerate(families)]
    keys += [key("mean under the null", ls=":")]
    figure.legend(handles=keys, loc="outside lower center", ncols=5)
    sheet.figure(
        "fixed_ratios",
        figure,
        "For each point of the largest sample, the share of the weights that join units which may "
        f"be on after a relative perturbation of {study.settings.perturbation:g}. A dotted line is "
        "the mean that a width would have if the same shares of units were active as in the "
        "narrowest network: the ratio falls that far by arithmetic alone.",
    )


def _prior_title(prior_points: int) -> str:
    return f"Prior trained on {prior_points:,} points" if prior_points else "Zero prior"
