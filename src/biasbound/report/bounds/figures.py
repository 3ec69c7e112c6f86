"""The bound curves, the effective dimensionality, and the two trade-offs."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from biasbound.report.bounds.networks import Network, grouped, moved_layers
from biasbound.report.records.certificates import Sensitivity
from biasbound.report.records.drawn import DrawnModels
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, DASHES, GREY, MARKERS, panels

_CURVE_DASHES = {"sparse": "-", "per-input": "--", "gradient": "-."}
_DRAWN_BOUND = {"linewidth": 2, "marker": "*", "markersize": 7}
_DRAWN_ERROR = {"ls": ":", "marker": "*", "markersize": 5}
_DRAWN_CAPTION = (
    " Stars are other networks, with every layer trained against the bound and then drawn once. "
    "Their pretrained prior is an ordinary network."
)


def draw_curves(sheet: Sheet, networks: list[Network], drawn: Sequence[DrawnModels] = ()) -> None:
    widths = list(dict.fromkeys([*grouped(networks), *(curve.architecture for curve in drawn)]))
    colours = {c.architecture: _look(widths.index(c.architecture))["color"] for c in drawn}
    figure, axes = panels(2, height=2.9)
    oracles = [name for name in _CURVE_DASHES if any(name in n.certificates for n in networks)]
    for ax, (title, own) in zip(axes, _by_start(networks), strict=True):
        for index, curve in enumerate(grouped(own).values()):
            sizes = [network.size for network in curve]
            for name in (name for name in oracles if name in curve[0].certificates):
                values = [network.certificates[name].curve_value for network in curve]
                _bound_line(ax, sizes, values, index, _CURVE_DASHES[name])
            errors = [network.test_error for network in curve]
            ax.plot(sizes, errors, ":", color=_look(index)["color"], marker="|")
        for name, colour in colours.items():
            models = [m for each in drawn if each.architecture == name for m in each.models]
            models = [m for m in models if bool(m.prior_points) == bool(own[0].prior_points)]
            points = [m.points for m in models]
            ax.plot(points, [m.bound for m in models], color=colour, **_DRAWN_BOUND)
            ax.plot(points, [m.test_error for m in models], color=colour, **_DRAWN_ERROR)
        ax.axhline(1, color=GREY, linewidth=0.8, zorder=0)
        ax.set(title=title, xlabel="Training points in the sample", xticks=sizes, yscale="log")
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        _plain_log_ticks(ax.yaxis)
    axes[0].set_ylabel("Test error, and bounds on it")
    keys = [_key(f"widths {name}", ls="", **_look(index)) for index, name in enumerate(widths)]
    keys += [_key("vacuous", ls="", marker="o", mfc="white")]
    keys += [_key(f"bound, {name} oracle", ls=_CURVE_DASHES[name]) for name in oracles]
    keys += [_key("test error", ls=":"), _key("bound of 1", color=GREY, linewidth=0.8)]
    if drawn:
        keys += [_key("bound, drawn network", **_DRAWN_BOUND)]
        keys += [_key("test error, drawn network", **_DRAWN_ERROR)]
    figure.legend(handles=keys, loc="outside lower center", ncols=4)
    sheet.figure(
        "bound_curves",
        figure,
        "Certified test error of 3-layer networks against the size of the sample. The "
        "initialisation is the prior's centre. Hollow points are vacuous: they continue the bound "
        "above 1 at the best setting that clears half of the sample, if there is one."
        + _DRAWN_CAPTION
        * bool(drawn),
    )


def draw_dimension_ratios(sheet: Sheet, networks: list[Network]) -> None:
    figure, axes = panels(2)
    for ax, (title, own) in zip(axes, _by_start(networks), strict=True):
        for index, (name, curve) in enumerate(grouped(own).items()):
            shares, colour = curve[-1].ratio_shares, _look(index)["color"]
            edges = [edge / len(shares) for edge in range(len(shares) + 1)]
            ax.stairs(shares, edges, fill=True, color=colour, alpha=0.15)
            dashes = DASHES[index % len(DASHES)]
            ax.stairs(shares, edges, color=colour, ls=dashes, lw=1.2, label=f"widths {name}")
        ax.set(title=title, xlabel=r"Effective dimensionality ratio $\tau$", xlim=(0, 1))
        ax.legend()
    axes[0].set_ylabel("Share of the sample")
    sheet.figure(
        "dimension_ratios",
        figure,
        "For each point of the largest sample, the share of the weights that join units which the "
        "sparse oracle cannot prove to stay off, at its best setting. Deleted units do not count.",
    )


def draw_sensitivity(sheet: Sheet, networks: list[Network]) -> None:
    figure, (ax,) = panels(height=3.2)
    keys = []
    profiles = {network.architecture: network.profile for network in networks if network.profile}
    for index, (architecture, profile) in enumerate(profiles.items()):
        look = _look(index)
        ax.plot(*_radii_and_values(profile.context), **look)
        ax.plot(*_radii_and_values(profile.level), ls="--", mfc="white", **look)
        ax.plot(*_radii_and_values([profile.jacobian]), "*", color=look["color"], ms=7)
        keys.append(_key(f"widths {architecture}", ls="", **look))
        if index == 0:
            for point in profile.context[::2]:
                where = point.radius, point.value
                offset = {"xytext": (3, -7), "textcoords": "offset points", "fontsize": 6}
                ax.annotate(f"{point.share:.0%} off", where, color=look["color"], **offset)
    ax.axhline(1, color=GREY, linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="Radius (relative change of the weights)", ylim=(0, 1.08))
    ax.set_ylabel("Sensitivity / global sensitivity")
    keys += [_key("global, at any radius", color=GREY, linewidth=0.8)]
    keys += [_key("sparse, in one context"), _key("sparse, over all contexts", ls="--")]
    keys += [_key("Jacobian", ls="", marker="*", ms=7)]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    sheet.figure(
        "sensitivity_and_radius",
        figure,
        "Leaving more units out lowers the sensitivity, and shrinks the radius within which it "
        "holds. Medians over sample points, for the pretrained networks of the bound curves. "
        "Over all contexts, the value is an upper bound, and never above the global one.",
    )


def draw_learning(sheet: Sheet, networks: list[Network], every_oracle: list[str]) -> None:
    prior, *tuned = networks
    figure, axes = panels(2, height=2.7)
    axes[1].sharey(axes[0])
    tuned = sorted(tuned, key=lambda network: sum(network.reach or ()))
    lines = grouped(tuned, moved_layers)
    titles = ["Sparse oracle", "Tightest oracle for each network"]
    for ax, title, oracles in zip(axes, titles, (["sparse"], every_oracle), strict=True):
        for index, (_, line) in enumerate(sorted(lines.items())):
            errors = [network.test_error for network in (prior, *line)]
            bounds = [_least_bound(network, oracles) for network in (prior, *line)]
            _bound_line(ax, errors, bounds, index, DASHES[index % len(DASHES)])
        ax.axvline(prior.prior_test_error, color=GREY, linewidth=0.8, ls=":", zorder=0)
        ax.axhline(prior.prior_holdout, color=GREY, linewidth=0.8, zorder=0)
        ax.set(title=title, xlabel="Test error", ylim=(0, 1.05))
    axes[0].set_ylabel("Bound on the test error")
    keys = [
        _key(f"moving {name}", ls=DASHES[index % len(DASHES)], **_look(index))
        for index, name in enumerate(sorted(lines))
    ]
    keys += [_key("prior's test error", color=GREY, linewidth=0.8, ls=":")]
    keys += [_key("prior's hold-out bound", color=GREY, linewidth=0.8)]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    sheet.figure(
        "learning_and_bound",
        figure,
        f"What learning from the sample costs a network of widths {prior.architecture}. Each "
        f"line starts at a prior trained on {prior.prior_points:,} points, and moves ever "
        f"further from it on {prior.size:,} others. Hollow points are vacuous.",
    )


def _by_start(networks: list[Network]) -> list[tuple[str, list[Network]]]:
    pretrained = [network for network in networks if network.prior_points]
    return [
        ("Random initialisation", [n for n in networks if not n.prior_points]),
        (f"Pretrained on {pretrained[0].prior_points:,} other points", pretrained),
    ]


def _bound_line(ax: Any, x: Sequence[float], bounds: list[float], index: int, dashes: Any) -> None:
    """Markers are hollow where the bound is vacuous."""
    bounds = [bound if math.isfinite(bound) else math.nan for bound in bounds]
    ax.plot(x, bounds, ls=dashes, mfc="white", **_look(index))
    ax.plot(x, [bound if bound < 1 else math.nan for bound in bounds], ls="", **_look(index))


def _least_bound(network: Network, oracles: list[str]) -> float:
    return min(c.bound for name, c in network.certificates.items() if name in oracles)


def _radii_and_values(points: list[Sensitivity]) -> tuple[list[float], list[float]]:
    """Those that a log axis can show."""
    points = [point for point in points if 0 < point.radius < math.inf]
    return [point.radius for point in points], [point.value for point in points]


def _plain_log_ticks(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _key(label: str, **look: Any) -> Line2D:
    return Line2D([], [], label=label, **{"color": "black", **look})
