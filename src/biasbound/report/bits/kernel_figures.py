"""Figures of the kernel space: its histograms, the paper's Figures 4 and 5, and two curves."""

import math

from biasbound.report.bits.histograms import draw_histograms, label_histogram
from biasbound.report.bits.run import Run
from biasbound.report.records.bits import FinishedDescent
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, DASHES, MARKERS, literal, panels


def draw(sheet: Sheet) -> None:
    run = Run(sheet)
    descents = {
        task: record for task, record in run.descents.items() if isinstance(record, FinishedDescent)
    }
    draw_histograms(
        run,
        "kernel_histograms",
        {task: kernel.histogram for task, kernel in run.kernels.items()},
        {"exact": "Exact law"},
        "Test losses of hypotheses drawn from the kernel space, with their exact law.",
    )
    _figure4(run, descents)
    draw_histograms(
        run,
        "figure5",
        {task: descent.histogram for task, descent in descents.items()},
        {"fit": "Converged fit", "scipy": "SciPy's default fit"},
        "The paper's Figure 5: losses of hypotheses drawn after Algorithm 1, with the fitted laws.",
    )
    _curves(run)


def _figure4(run: Run, descents: dict[str, FinishedDescent]) -> None:
    shown = {task: record for task, record in descents.items() if any(record.snapshots.values())}
    if not shown:
        return
    figure, axes = panels(len(shown))
    for panel, (task, record) in zip(axes, shown.items(), strict=True):
        label_histogram(panel, f"{run.titles[task]}, {record.n_test:,} test points")
        for index, (epoch, histogram) in enumerate(record.snapshots.items()):
            style = {
                "color": COLOURS[index % len(COLOURS)],
                "linestyle": DASHES[index % len(DASHES)],
            }
            if histogram:
                panel.stairs(histogram.heights, histogram.edges, label=f"Epoch {epoch}", **style)
        panel.axvline(record.exact_mean, ymax=0.8, color="black", linewidth=0.8, label="Exact mean")
        panel.margins(y=0.3)
        panel.legend(loc="upper right", ncols=2, fontsize=6)
    run.sheet.figure("figure4", figure, "The paper's Figure 4: the losses as Algorithm 1 proceeds.")


def _curves(run: Run) -> None:
    figure, (by_target, by_size) = panels(2)
    for index, (task, kernel) in enumerate(run.kernels.items()):
        style = {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": DASHES[index % len(DASHES)],
            "label": literal(run.titles[task]),
        }
        curve = kernel.by_target
        # Leave out what the solver could not resolve to a tenth.
        bits = [
            value / kernel.n_test if error <= 0.1 * max(value, 1) else math.nan
            for value, error in zip(curve.bits, curve.error_bits, strict=True)
        ]
        by_target.plot(curve.targets, bits, **style)
        points = kernel.by_size.n_test if run.is_resolved(task) else math.nan
        bits = [value / points for value in kernel.by_size.bits]
        by_size.plot(kernel.by_size.sizes, bits, marker=MARKERS[index % len(MARKERS)], **style)
    by_target.set(xscale="log", xlabel="Target test MSE", ylabel="Bits per test point")
    by_size.set(xscale="log", xlabel="Training points", ylabel="Bits per test point")
    figure.legend(*by_target.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    run.sheet.figure(
        "kernel_curves",
        figure,
        "Exact bits of the kernel space against the target and, at each task's own target and on "
        "at most kernel.curve_test_points test points, against the number of training points.",
    )
