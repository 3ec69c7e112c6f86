"""The comparison's report: its tables, the slides' figure, and the bound against activity."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from matplotlib.ticker import FuncFormatter, NullFormatter

from biasbound.report.sheet import Sheet
from biasbound.report.style import panels
from biasbound.studies.bounds import findings, tables
from biasbound.studies.bounds.contest import Results, oracle_title, start_title, values
from biasbound.studies.bounds.marks import LEVEL, key, look, plain_log_ticks, size_panels

_STYLES: dict[str, dict[str, Any]] = {
    "Global": {**look(1), "ls": "--", "ms": 5.5, "mfc": "white"},
    "Jacobian": {**look(4), "ls": "-."},
    "Sparse": {**look(0), "ms": 2.5},
    "Per-input": look(5),
    "Gradient": look(2),
    "Drawn": look(3),
    "Hold-out": {"color": "black", "ls": "-.", "lw": 0.8},
}
_BOUND = "Bound for a fixed recipe"
_SPREAD = "Lines are means over the seeds, and bands their range. A bound of 1 or more is vacuous."


def draw(sheet: Sheet) -> None:
    results = Results(sheet)
    sheet.table("best_against_best", tables.best_against_best(results))
    sheet.table("sparsity_gain", tables.sparsity_gain(results))
    sheet.table("bound_curves", tables.bound_curves(results))
    sheet.table("certificates", tables.certificates(results))
    sheet.findings += findings.findings(results)
    sheet.checks += findings.checks(results)
    _draw_curves(sheet, results)
    if results.activity:
        sheet.table("activity", tables.activity(results))
        _draw_activity(sheet, results)


def _draw_curves(sheet: Sheet, results: Results) -> None:
    figure, (axes,) = size_panels(1, len(results.starts))
    figure.set_figheight(3.4)
    shown: dict[str, None] = {}
    for start, ax in zip(results.starts, axes, strict=True):
        lines = {
            oracle_title(oracle): {
                size: values(own, oracle) for size, own in results.curve(start, oracle).items()
            }
            for oracle in results.settings.oracles
        }
        lines["Drawn"] = {m: [n.bound for n in own] for m, own in results.drawn(start).items()}
        sparse = results.curve(start, "sparse").items()
        lines["Hold-out"] = {m: [n.prior_holdout for n in own] for m, own in sparse if start}
        shown |= {name: None for name, line in lines.items() if _band(ax, name, line)}
        ax.axhline(1, zorder=0, **LEVEL)
        ax.set_title(f"{start_title(start)} start")
    axes[0].set_ylabel(_BOUND)
    plain_log_ticks(axes[0])
    keys = [key(name, **style) for name, style in _STYLES.items() if name in shown]
    figure.legend(handles=keys, loc="outside lower center", ncols=4)
    sheet.figure(
        "bound_curves",
        figure,
        "Each bound on the 3-layer network that is best for it. A network moves as far on every "
        f"sample as it must on the largest, to remove {results.settings.improvement:.0%} of its "
        f"prior's errors. The hold-out bound is for the prior. {_SPREAD}",
    )


def _draw_activity(sheet: Sheet, results: Results) -> None:
    figure, (bounds, errors) = panels(2, height=2.7)
    rows = {
        fmean([n.active for n in own]): (own, dense)
        for _, own, dense in results.activity_rows()
        if own
    }
    twins = {share: dense for share, (_, dense) in rows.items() if dense}
    sparse = {share: own for share, (own, _) in rows.items()}
    for name, oracle, networks in (("Sparse", "sparse", sparse), ("Global", "global", twins)):
        _band(bounds, name, {share: values(own, oracle) for share, own in networks.items()})
        _band(errors, name, {x: [n.errors.test for n in own] for x, own in networks.items()})
    bounds.axhline(1, zorder=0, **LEVEL)
    bounds.set(ylabel=_BOUND)
    errors.set(ylabel="Test error")
    for ax in (bounds, errors):
        ax.set(xscale="log", xlabel="Share of the hidden units that are active")
        ax.set_xticks(sorted(rows))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{share:.0%}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    labels = {
        "Sparse": "the network, with its sparse bound",
        "Global": "a dense twin, with its global bound",
    }
    keys = [key(label, **_STYLES[name]) for name, label in labels.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    sheet.figure(
        "activity",
        figure,
        "Networks that are trained to be sparse, each beside a dense one of about the same test "
        f"error. {_SPREAD}",
    )


def _band(ax: Any, name: str, seeds: Mapping[Any, list[float]]) -> bool:
    """Whether there was anything to draw."""
    finite = {x: own for x, own in sorted(seeds.items()) if own and math.isfinite(sum(own))}
    if finite:
        style, x = _STYLES[name], list(finite)
        ax.plot(x, list(map(fmean, finite.values())), label=name, **style)
        ends = (list(map(end, finite.values())) for end in (min, max))
        ax.fill_between(x, *ends, color=style["color"], alpha=0.2, lw=0)
    return bool(finite)
