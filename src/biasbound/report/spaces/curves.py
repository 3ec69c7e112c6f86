"""Bits against accuracy, one curve for each space."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from biasbound.report import style

# An axis that must reach beyond the first is logarithmic above the second.
_MOST_ON_LINEAR_AXIS, _LINEAR_BITS = 150, 10


def draw_curves(
    axes: Any,
    curves: Mapping[str, Sequence[tuple[float, float]]],
    marks: Mapping[str, float],
    measure: str = "Test accuracy",
) -> None:
    """`curves` hold (accuracy, bits). `marks` are accuracies at which to draw a named line."""
    for index, (name, points) in enumerate(curves.items()):
        finite = sorted(point for point in points if math.isfinite(point[1]))
        axes.plot(
            [accuracy for accuracy, _ in finite],
            [bits for _, bits in finite],
            color=style.COLOURS[index % len(style.COLOURS)],
            marker=style.MARKERS[index % len(style.MARKERS)],
            linestyle=style.DASHES[index // len(style.COLOURS) % len(style.DASHES)],
            label=_shown(name),
        )
    for name, accuracy in marks.items():
        axes.axvline(accuracy, color=style.GREY, linewidth=0.7, linestyle=":")
        place = {"xycoords": ("data", "axes fraction"), "ha": "right", "va": "top"}
        axes.annotate(_shown(name), (accuracy, 1), rotation=90, fontsize=6, **place)
    if axes.get_ylim()[1] > _MOST_ON_LINEAR_AXIS:
        axes.set_yscale("symlog", linthresh=_LINEAR_BITS, linscale=0.5, subs=range(2, 10))
        axes.autoscale(axis="y")  # the margin was measured on the linear scale
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.set(xlabel=measure, ylabel="Bits", ylim=(0, max(_LINEAR_BITS, axes.get_ylim()[1])))


def _shown(name: str) -> str:
    """A legend would leave out a name that starts with an underscore."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in str(name))
    return style.literal(f" {printable}" if printable.startswith("_") else printable)
