"""Table 2: the bits that each published model brings."""

import math
from dataclasses import dataclass, replace
from typing import Any

from biasbound.laws.estimate import Estimate
from biasbound.laws.likelihood import Parameters
from biasbound.laws.published_route import published_tail
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, GREY, MARKERS, literal, panels
from biasbound.report.table import Cell, Row, Table, exactly
from biasbound.studies.table1.records import FitByTarget
from biasbound.studies.table1.report import cells
from biasbound.studies.table1.report.run import Run
from biasbound.studies.table2.bits import QuotedModels

_FEW_SHOT = "omniglot"  # the paper gives it a block of its own, as its models differ


@dataclass(frozen=True)
class PublishedModel:
    model: str
    bits: int | float  # whole numbers stay whole, as they were printed
    error: int | float | None  # in percent
    source: str | None
    unsure: bool = False


@dataclass(frozen=True)
class _Settings:
    published: dict[str, list[PublishedModel]]  # by task


def draw(sheet: Sheet) -> None:
    run, settings = Run(sheet), sheet.settings_as(_Settings)
    measured = sheet.records("models", QuotedModels)
    few_shot = {task: own for task, own in settings.published.items() if task == _FEW_SHOT}
    rest = {task: own for task, own in settings.published.items() if task != _FEW_SHOT}
    sheet.table("table2", _table2(run, rest, measured, "Table 2."))
    if few_shot:
        table = _table2(run, few_shot, measured, "Table 2, continued.")
        sheet.table("table2_few_shot", replace(table, notes=()))
    sheet.table("table2_details", _details(run, settings.published, measured))
    if run.ranges:
        _add_finding(run, settings.published)
    marks = {
        task: {name: model.as_paper for name, model in models.quoted.items()}
        for task, models in measured.items()
    }
    draw_model_curves(run, marks, "each published model at its error rate, read as an MSE")


def _table2(
    run: Run,
    published: dict[str, list[PublishedModel]],
    measured: dict[str, QuotedModels],
    name: str,
) -> Table:
    """A model's variant, which has a remark in brackets, is only among the details."""
    models = [each.model for own in published.values() for each in own if "(" not in each.model]
    models = list(dict.fromkeys(models))
    rows: list[Row] = []
    for task, own in published.items():
        readings: dict[str, dict[str, Cell | str | None]] = {
            "published": {each.model: exactly(each.bits) for each in own}
        }
        if task not in measured:
            readings["ours"] = dict.fromkeys(readings["published"], run.why_absent(task))
        else:
            if task in run.ranges:
                found = run.ranges[task].as_losses.items()
                readings["count or range"] = {
                    model: cells.estimate_cell(each) for model, each in found
                }
            fits = measured[task].quoted.items()
            readings["extrapolated"] = {model: cells.fitted_cell(m.as_paper) for model, m in fits}
        for reading, row in readings.items():
            rows.append([f"{run.titles[task]}, {reading}", *map(row.get, models)])
    notes = [
        "A model brings the bits that the network space of Table 1 needs to do as well. The target "
        "is the model's published error rate, which the paper takes for a mean squared error.",
        cells.UNFITTED_NOTE,
        cells.FITTED_NOTE,
        "The paper prints no error rates. The table table2_details has those that we took from its "
        "sources, some of them unconfirmed; we have no figure where we found none.",
        *shared_notes(run, "network")[1:],
    ]
    caption = f"{name} The inductive bias that each published model brings, in bits."
    return Table(caption, ("Task", *models), rows, notes)


def _add_finding(run: Run, published: dict[str, list[PublishedModel]]) -> None:
    pairs = [
        (model.bits, run.ranges[task].as_losses[model.model])
        for task, own in published.items()
        for model in own
        if task in run.ranges
        and model.model in run.ranges[task].as_losses
        and "(" not in model.model
    ]
    zeros = [ours.bits < 1 for theirs, ours in pairs if not theirs]
    others = [(theirs, ours) for theirs, ours in pairs if theirs]
    agree = sum(math.isfinite(e.bits) and (e.low or 0) <= b <= (e.high or 0) for b, e in others)
    if zeros and others:
        verdict = "Reproduced" if agree == len(others) else "Reproduced for its zeros only"
        run.sheet.finding(
            "The models' bits in Table 2",
            verdict if all(zeros) else "Not confirmed",
            f"We have a figure for {len(zeros)} of its zeros, and {sum(zeros)} of those are under "
            f"1 bit. Of the {len(others)} others for which we have one, a count of our networks "
            f"confirms {agree or 'none'}.",
        )


def _details(
    run: Run, published: dict[str, list[PublishedModel]], measured: dict[str, QuotedModels]
) -> Table:
    titles = run.titles
    rows: list[Row] = []
    for task, models in published.items():
        for model in models:
            error = exactly(model.error, "?" if model.unsure else "") or "not found"
            row = [titles[task], model.model, error, model.source, exactly(model.bits)]
            if task not in measured:
                row += [run.why_absent(task)] * 3
            elif ours := measured[task].quoted.get(model.model):
                resampled, target = run.network_fits.get(task), ours.as_paper.target
                row.append(cells.authors_cell(ours.authors_route, resampled, target))
                row += map(cells.estimate_cell, (ours.as_paper, ours.as_hard_classifier))
            else:
                row += [None] * 3
            if run.standardised:
                row.insert(-2, _on_standardised(run, task, model))
            rows.append([*row, *_with_no_fit(run, task, model).values()])
    columns = ["Ours, step 1 (nats)", "Ours, MSE = error", "Ours, MSE = 2 error / classes"]
    if run.standardised:
        columns.insert(-2, "Standardised inputs, step 1 (nats)")
    columns += _with_no_fit(run, "", None)
    return Table(
        "Every reading of Table 2, in bits unless marked. Error rates "
        f"and published bits are quoted; {run.interval_brackets} hold 95% intervals.",
        ("Task", "Model", "Published error (%)", "Source of the error", "Published bits", *columns),
        rows,
        [
            "The paper takes a model's error rate for its mean squared error. One-hot answers with "
            "that error rate have the smaller MSE of 2 error / classes.",
            "? The paper prints no error rates, and this one is unconfirmed or one of several.",
            *run.resampling_notes(),
            *run.unfitted_notes(),
            *shared_notes(run, "network"),
        ],
    )


def _with_no_fit(run: Run, task: str, model: PublishedModel | None) -> dict[str, Cell | None]:
    """By the titles of the columns that this run has."""
    found: dict[str, Cell | None] = {}
    ranges, error = run.ranges.get(task), model and model.error
    if run.ranges:
        for reading, field in (("MSE = error", "as_losses"), ("as an accuracy", "as_accuracies")):
            estimate = getattr(ranges, field).get(model.model) if ranges and model else None
            found[f"With no fit, {reading}"] = estimate and cells.estimate_cell(estimate)
    for space, title in cells.LIMITS.items() if run.limits else ():
        cell = run.limit_cell(task, space, error / 100) if error else None
        found[f"{title}, MSE = error"] = cell
    return found


def _on_standardised(run: Run, task: str, model: PublishedModel) -> Cell | None:
    if task not in run.standardised or model.error is None:
        return None
    fit, target = run.standardised[task].bridge[0], model.error / 100
    nats = published_tail(Parameters(fit.df, fit.nc, fit.scale), target)
    return cells.authors_cell(nats, run.standardised_fits[task], target)


def shared_notes(run: Run, *sections: str) -> list[str]:
    failed = [run.titles[task] for task, space in run.networks.items() if space.pooled]
    notes = [cells.EXTRAPOLATION_NOTE]
    if failed:
        notes.append(
            f"The network space did little or no better than a constant on {', '.join(failed)}."
        )
    return [*notes, *run.task_notes(), *run.departure_notes(*sections)]


def draw_model_curves(run: Run, marks: dict[str, dict[str, Estimate]], marked: str) -> None:
    """Bits against the target error under the network space. `marks` are by task and title."""
    curves = {task: space.by_target for task, space in run.networks.items() if space.by_target}
    if not curves:
        return
    figure, axes = panels(len(curves), height=2.6)
    for panel, (task, curve) in zip(axes, curves.items(), strict=True):
        _curve(panel, curve, run.networks[task].least)
        for index, (title, estimate) in enumerate(marks.get(task, {}).items()):
            panel.plot(
                estimate.target,
                estimate.bits,
                MARKERS[index % len(MARKERS)],
                color=COLOURS[1 + index % (len(COLOURS) - 1)],
                markersize=5,
                clip_on=False,
                zorder=3,
                label=literal(title),
            )
        panel.set(title=literal(run.titles[task]), xscale="log")
        panel.set(xlabel="Target test MSE", ylabel="Inductive bias (bits)")
        panel.set_yscale("symlog", linthresh=1)
        panel.set_ylim(bottom=0)
        panel.legend(fontsize=6)
    run.sheet.figure(
        "model_bits",
        figure,
        "Bits of the network space against the target, with the 95% interval of the fit and "
        f"{marked}. Left of the best network, the curve is extrapolated.",
    )


def _curve(panel: Any, curve: FitByTarget, least: float | None) -> None:
    panel.plot(curve.targets, curve.bits, color=COLOURS[0], label="Fitted law")
    panel.fill_between(curve.targets, curve.low, curve.high, color=COLOURS[0], alpha=0.2, lw=0)
    panel.axvline(least, color=GREY, linestyle=":", label="Best network")
