"""Table 2 like for like, the dropout space, and the raw numbers of both."""

from dataclasses import dataclass

from biasbound.report.sheet import Sheet
from biasbound.report.table import Row, Table, exactly, number, percent, titled, whole
from biasbound.studies.table1.records import NetworkBits
from biasbound.studies.table1.report import cells
from biasbound.studies.table1.report.run import Run
from biasbound.studies.table1.report.tidy import bits_row, loss_row, write_bits, write_losses
from biasbound.studies.table2.report import draw_model_curves, shared_notes
from biasbound.studies.zoo.bits import DropoutBits, ModelBits, TrainedModel
from biasbound.studies.zoo.loss_records import DropoutLosses, ModelRuns


@dataclass(frozen=True)
class _Settings:
    models: dict[str, str]  # their titles


def draw(sheet: Sheet) -> None:
    draw_tables(sheet)
    losses(sheet)
    bits(sheet)


def draw_tables(sheet: Sheet) -> None:
    run, titles = Run(sheet), sheet.settings_as(_Settings).models
    by_task = sheet.records("models", ModelBits)
    sheet.table("table2_like_for_like", _like_for_like(run, titles, by_task))
    if dropouts := sheet.records("dropout", DropoutBits):
        sheet.table("dropout", _dropout(run, dropouts))
    marks = {
        task: {titles[name]: model.estimate for name, model in models.finished.items()}
        for task, models in by_task.items()
    }
    draw_model_curves(run, marks, "each model trained here at its test MSE")


def losses(sheet: Sheet) -> None:
    rows = []
    for task, dropout in sheet.records("masks", DropoutLosses).items():
        for index, loss in enumerate(dropout.losses):
            rows.append(loss_row(task, "dropout", "dropout", index=index, loss=loss))
    for label, model in sheet.records("zoo", ModelRuns).items():
        task, name = label.split("/", 1)
        for index, run in enumerate(model.runs):
            values = {"index": index, "loss": run.loss, "error": run.error_rate}
            rows.append(loss_row(task, name, "zoo", **values))
    write_losses(sheet, rows)


def bits(sheet: Sheet) -> None:
    rows = []
    for task, dropout in sheet.records("dropout", DropoutBits).items():
        rows.append(bits_row(task, "dropout", "dropout", dropout.fit))
    for task, models in sheet.records("models", ModelBits).items():
        for name, model in models.finished.items():
            rows.append(bits_row(task, "network", "zoo", model.estimate, model=name))
    caption = "The bits of the dropout space, and of the network space at each model's loss."
    write_bits(sheet, rows, caption)


def _like_for_like(run: Run, models: dict[str, str], by_task: dict[str, ModelBits]) -> Table:
    titles = run.titles
    rows: list[Row] = []
    for task, measured in by_task.items():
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
            *shared_notes(run, "network", "models"),
        ],
        keys=("Task", "Model"),
        compared=("Test MSE",),
    )


def _dropout(run: Run, dropouts: dict[str, DropoutBits]) -> Table:
    rows, notes = [], []
    for task, dropout in dropouts.items():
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
        notes += titled(f"{title}, dropout", dropout.fit.warnings)
    return Table(
        "Two network spaces: a network trained for each hypothesis, and one network with a dropout "
        "mask for each. They are different spaces, so their bits need not agree.",
        ("Task", "Space", "Hypotheses", "Least loss", "Median loss", "Target MSE", "Bits"),
        rows,
        [*notes, *shared_notes(run, "network", "models")],
    )
