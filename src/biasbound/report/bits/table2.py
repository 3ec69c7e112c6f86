"""Table 2: the bits that each model brings, the paper's way and like for like."""

from dataclasses import dataclass
from typing import Any

from biasbound.laws.likelihood import Parameters
from biasbound.laws.published_route import published_tail
from biasbound.report.bits import cells
from biasbound.report.bits.run import Run
from biasbound.report.records.bits import DropoutBits, FitByTarget, NetworkBits, TrainedModel
from biasbound.report.sheet import Sheet
from biasbound.report.style import COLOURS, GREY, MARKERS, literal, panels
from biasbound.report.table import Cell, Row, Table, exactly, number, percent, whole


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
    models: dict[str, str]  # the titles of the zoo's


def draw(sheet: Sheet) -> None:
    run, settings = Run(sheet), sheet.settings_as(_Settings)
    sheet.table("table2", _as_published(run, settings.published))
    sheet.table("table2_like_for_like", _like_for_like(run, settings.models))
    if run.dropouts:
        sheet.table("dropout", _dropout(run))
    _draw_model_curves(run, settings.models)


def _as_published(run: Run, published: dict[str, list[PublishedModel]]) -> Table:
    titles, measured = run.titles, run.models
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
            rows.append(row)
    columns = ["Ours, step 1 (nats)", "Ours, MSE = error", "Ours, MSE = 2 error / classes"]
    if run.standardised:
        columns.insert(-2, "Standardised inputs, step 1 (nats)")
    return Table(
        "Table 2. Inductive bias of published models under the network space, in bits. Error rates "
        f"and published bits are quoted; {run.interval_brackets} hold 95% intervals.",
        ("Task", "Model", "Published error (%)", "Source of the error", "Published bits", *columns),
        rows,
        [
            "The paper takes a model's error rate for its mean squared error. One-hot answers with "
            "that error rate have the smaller MSE of the last column.",
            "? The paper prints no error rates, and this one is unconfirmed or one of several.",
            *run.resampling_notes(),
            *_shared_notes(run, "network"),
        ],
    )


def _on_standardised(run: Run, task: str, model: PublishedModel) -> Cell | None:
    if task not in run.standardised or model.error is None:
        return None
    fit, target = run.standardised[task].bridge[0], model.error / 100
    nats = published_tail(Parameters(fit.df, fit.nc, fit.scale), target)
    return cells.authors_cell(nats, run.standardised_fits[task], target)


def _like_for_like(run: Run, models: dict[str, str]) -> Table:
    titles = run.titles
    rows: list[Row] = []
    for task, measured in run.models.items():
        for name, model in measured.trained.items():
            finished = model.runs - model.diverged
            runs = f"{finished} of {model.runs}" if model.diverged else whole(finished)
            row: Row = [titles[task], models[name], runs]
            if isinstance(model, TrainedModel):
                least, most = model.loss_range
                row += [whole(model.parameters), percent(model.error_rate)]
                row += [
                    *map(number, (model.loss, least, most)),
                    cells.estimate_cell(model.estimate),
                ]
            else:
                row += [None] * 5 + ["diverged"]
            rows.append(row)
        if measured.trained:
            space = run.networks[task]
            row = [
                titles[task],
                "The network space's median",
                whole(space.fit.sample_size),
                None,
            ]
            row += [
                percent(space.median_error_rate),
                number(space.median),
                number(space.least),
            ]
            rows.append([*row, None, None])
    losses = ("Test MSE", "Best run", "Worst run")
    return Table(
        "Table 2, like for like. Bits of models trained here, from their measured test MSE.",
        ("Task", "Model", "Runs", "Parameters", "Test error (%)", *losses, "Bits"),
        rows,
        [
            "The interval is the fit's 95% interval, widened to cover the best and the worst run.",
            *_shared_notes(run, "network", "models"),
        ],
        keys=("Task", "Model"),
        compared=("Test MSE", "Bits"),
    )


def _dropout(run: Run) -> Table:
    rows, notes = [], []
    for task, dropout in run.dropouts.items():
        title = run.titles[task]
        spaces: dict[str, NetworkBits | DropoutBits]
        spaces = {"Retraining": run.networks[task], "Dropout": dropout}
        for name, space in spaces.items():
            fit = space.fit
            losses = map(number, (space.least, space.median))
            rows.append(
                [
                    title,
                    name,
                    whole(len(space.losses)),
                    *losses,
                    exactly(fit.target),
                    cells.estimate_cell(fit),
                ]
            )
        notes += cells.titled(f"{title}, dropout", dropout.fit.warnings)
    return Table(
        "Two network spaces: a network trained for each hypothesis, and one network with a dropout "
        "mask for each. They are different spaces, so their bits need not agree.",
        ("Task", "Space", "Hypotheses", "Least loss", "Median loss", "Target MSE", "Bits"),
        rows,
        [*notes, *_shared_notes(run, "network", "models")],
    )


def _shared_notes(run: Run, *sections: str) -> list[str]:
    failed = [run.titles[task] for task, space in run.networks.items() if space.pooled]
    notes = [cells.EXTRAPOLATION_NOTE]
    if failed:
        notes.append(
            f"The network space did little or no better than a constant on {', '.join(failed)}."
        )
    return [*notes, *run.task_notes(), *run.departure_notes(*sections)]


def _draw_model_curves(run: Run, models: dict[str, str]) -> None:
    """Bits against the target error under the network space, with the models marked."""
    curves = {task: space.by_target for task, space in run.networks.items() if space.by_target}
    if not curves:
        return
    figure, axes = panels(len(curves), height=2.6)
    for panel, (task, curve) in zip(axes, curves.items(), strict=True):
        _curve(panel, curve, run.networks[task].least)
        finished = run.models[task].finished if task in run.models else {}
        for index, (name, model) in enumerate(finished.items()):
            panel.plot(
                model.loss,
                model.estimate.bits,
                MARKERS[index % len(MARKERS)],
                color=COLOURS[1 + index % (len(COLOURS) - 1)],
                markersize=5,
                clip_on=False,
                zorder=3,
                label=literal(models[name]),
            )
        panel.set(title=literal(run.titles[task]), xscale="log")
        panel.set(xlabel="Target test MSE", ylabel="Inductive bias (bits)")
        panel.set_yscale("symlog", linthresh=1)
        panel.set_ylim(bottom=0)
        panel.legend(fontsize=6)
    run.sheet.figure(
        "model_bits",
        figure,
        "Bits of the network space against the target, with the 95% interval of the fit and each "
        "model trained here at its test MSE. Left of the best network, the curve is extrapolated.",
    )


def _curve(panel: Any, curve: FitByTarget, least: float | None) -> None:
    panel.plot(curve.targets, curve.bits, color=COLOURS[0], label="Fitted law")
    panel.fill_between(curve.targets, curve.low, curve.high, color=COLOURS[0], alpha=0.2, lw=0)
    panel.axvline(least, color=GREY, linestyle=":", label="Best network")
