"""Bits against the target error under the network space, with the models marked."""

from typing import Any

from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, GREY, MARKERS, literal, panels
from biasbound.support.records import Record


def draw_model_curves(sheet: Sheet) -> None:
    spaces = {task: space for task, space in sheet.records("network").items() if space["by_target"]}
    if not spaces:
        return
    measured = sheet.records("models")
    figure, axes = panels(len(spaces), height=2.6)
    for panel, (task, space) in zip(axes, spaces.items(), strict=True):
        _curve(panel, space)
        trained = measured[task]["trained"] if task in measured else {}
        finished = {name: model for name, model in trained.items() if "estimate" in model}
        for index, (name, model) in enumerate(finished.items()):
            panel.plot(
                model["loss"],
                model["estimate"]["bits"],
                MARKERS[index % len(MARKERS)],
                color=COLOURS[1 + index % (len(COLOURS) - 1)],
                markersize=5,
                clip_on=False,
                zorder=3,
                label=literal(sheet.settings["models"][name]),
            )
        panel.set(title=literal(sheet.settings["titles"][task]), xscale="log")
        panel.set(xlabel="Target test MSE", ylabel="Inductive bias (bits)")
        panel.set_yscale("symlog", linthresh=1)
        panel.set_ylim(bottom=0)
        panel.legend(fontsize=6)
    sheet.figure(
        "model_bits",
        figure,
        "Bits of the network space against the target, with the 95% interval of the fit and each "
        "model trained here at its test MSE. Left of the best network, the curve is extrapolated.",
    )


def _curve(panel: Any, space: Record) -> None:
    curve = space["by_target"]
    panel.plot(curve["targets"], curve["bits"], color=COLOURS[0], label="Fitted law")
    panel.fill_between(
        curve["targets"], curve["low"], curve["high"], color=COLOURS[0], alpha=0.2, lw=0
    )
    panel.axvline(space["least"], color=GREY, linestyle=":", label="Best network")
