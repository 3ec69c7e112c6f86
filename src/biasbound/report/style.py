"""One look for every figure: sized for a paper's columns, safe for colour-blind readers."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from biasbound.support.atomic import atomic_path

# Okabe and Ito's palette. Series differ in marker or dashes too, so that grey print works.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (6, 3)), (0, (1, 3)))
GREY = "#999999"
COLUMN_INCHES = 3.4
_DIGIT_WIDTH = 0.6  # as a share of the font's size

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. A `Sheet`'s report already runs in it."""
    with mpl.rc_context(_STYLE):
        yield


def panels(count: int = 1, columns: int = 2, height: float = 2.4) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes: one column wide for a single panel, else a page wide."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((COLUMN_INCHES * min(columns, 2), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def literal(text: str) -> str:
    """Users' text, which matplotlib must not read as maths."""
    return text.replace("$", r"\$")


def stamp(figure: Figure, label: str) -> None:
    """Print a run's label, such as that it is reduced, above everything else."""
    lines = textwrap.wrap(literal(label), int(figure.get_figwidth() * 18))
    figure.suptitle("\n".join([*lines, figure.get_suptitle()]).strip(), fontsize=7)


def save_figure(figure: Figure, path: Path) -> None:
    """In the format of `path`'s suffix, with no date, so that equal figures are equal files."""
    undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix.lower())
    for axes in figure.axes:
        _label_a_narrow_log_axis(axes.xaxis)
    with atomic_path(path) as partial:
        figure.savefig(partial, metadata=undated)
        # Only a drawn figure knows the width of its axes.
        if crowded := [axes.xaxis for axes in figure.axes if _labels_touch(axes.xaxis)]:
            for axis in crowded:
                _thin_ticks(axis)
            figure.savefig(partial, metadata=undated)


def _thin_ticks(axis: Axis) -> None:
    for bins in range(len(_shown_ticks(axis)), 0, -1):
        axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]))
        if not _labels_touch(axis):
            return


def _shown_ticks(axis: Axis) -> list[float]:
    low, high = sorted(axis.get_view_interval())
    return [tick for tick in axis.get_majorticklocs() if low <= tick <= high]


def _labels_touch(axis: Axis) -> bool:
    """Matplotlib spaces automatic ticks for labels of about four characters."""
    ticks = _shown_ticks(axis)
    if not isinstance(axis.get_major_locator(), ticker.MaxNLocator) or len(ticks) < 3:
        return False
    low, high = sorted(axis.get_view_interval())
    width_points = 72 * axis.axes.bbox.width / axis.figure.dpi
    characters = max((len(label.get_text()) for label in axis.get_majorticklabels()), default=0)
    needed = (characters + 1) * _DIGIT_WIDTH * _STYLE["xtick.labelsize"]
    return (ticks[1] - ticks[0]) / (high - low) * width_points < needed


def _label_a_narrow_log_axis(axis: Axis) -> None:
    """With fewer than two powers of ten, matplotlib labels minor ticks too, and they collide."""
    if not isinstance(axis.get_major_locator(), ticker.LogLocator):
        return
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_formatter(ticker.NullFormatter())
    if low > 0 and math.floor(math.log10(high)) - math.ceil(math.log10(low)) < 1:
        wide = ticker.LogLocator(subs=(1, 3) if high > 12 * low else (1, 2, 5))
        axis.set_major_locator(wide if high > 5 * low else ticker.MaxNLocator(3))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
