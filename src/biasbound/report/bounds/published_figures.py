"""Theorem 13's curves over the published ones, and the ratio's histograms beside their null."""

from biasbound.report.bounds.marks import LEVEL, key, look, plain_log_ticks, size_panels
from biasbound.report.bounds.penalised import Study
from biasbound.report.sheet import Sheet
from biasbound.report.style import panels

_QUOTED = {"ls": "--", "mfc": "white", "linewidth": 0.8}


def draw_theorem13_curves(sheet: Sheet, study: Study) -> None:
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
        f"search and with the {study.settings.penalty} penalty. Dashed curves are read off the "
        "paper's figures. A value of 1 or more is vacuous.",
    )


def draw_fixed_ratios(sheet: Sheet, study: Study) -> None:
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
