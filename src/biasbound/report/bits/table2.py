"""Table 2: the bits that each model brings, the paper's way and like for like."""

from biasbound.report.bits import cells
from biasbound.report.bits.model_curves import draw_model_curves
from biasbound.report.sheet import Sheet
from biasbound.report.table import NOT_RUN, Cell, Table, exactly, number, whole

Row = list[Cell | str | None]


def draw(sheet: Sheet) -> None:
    sheet.table("table2", _as_published(sheet))
    sheet.table("table2_like_for_like", _like_for_like(sheet))
    if sheet.records("dropout"):
        sheet.table("dropout", _dropout(sheet))
    draw_model_curves(sheet)


def _as_published(sheet: Sheet) -> Table:
    titles, measured = sheet.settings["titles"], sheet.records("models")
    rows: list[Row] = []
    for task, models in sheet.settings["published"].items():
        for model in models:
            error = exactly(model["error"], "?" if model.get("unsure") else "") or "not found"
            row = [titles[task], model["model"], error, model["source"], exactly(model["bits"])]
            if task not in measured:
                row += [NOT_RUN] * 3
            elif ours := measured[task]["quoted"].get(model["model"]):
                row.append(cells.bits(ours["authors_route"]))
                row += [cells.fitted(ours[key]) for key in ("as_paper", "as_hard_classifier")]
            else:
                row += [None] * 3
            rows.append(row)
    ours = ("Ours, step 1 (nats)", "Ours, MSE = error", "Ours, MSE = 2 error / classes")
    return Table(
        "Table 2. Inductive bias of published models under the network space, in bits. Error rates "
        "and published bits are quoted; brackets hold 95% intervals.",
        ("Task", "Model", "Published error (%)", "Source of the error", "Published bits", *ours),
        rows,
        [
            "The paper takes a model's error rate for its mean squared error. One-hot answers with "
            "that error rate have the smaller MSE of the last column.",
            "? The paper prints no error rates, and this one is unconfirmed or one of several.",
            *_shared_notes(sheet, "network"),
        ],
    )


def _like_for_like(sheet: Sheet) -> Table:
    titles, models = sheet.settings["titles"], sheet.settings["models"]
    rows: list[Row] = []
    for task, measured in sheet.records("models").items():
        for name, model in measured["trained"].items():
            finished = model["runs"] - model["diverged"]
            runs = f"{finished} of {model['runs']}" if model["diverged"] else whole(finished)
            row: Row = [titles[task], models[name], runs]
            if finished:
                least, most = model["loss_range"]
                row += [whole(model["parameters"]), _percent(model["error_rate"])]
                row += [*map(number, (model["loss"], least, most)), cells.fitted(model["estimate"])]
            else:
                row += [None] * 5 + ["diverged"]
            rows.append(row)
        if measured["trained"]:
            space = sheet.record(f"network/{task}")
            row = [
                titles[task],
                "The network space's median",
                whole(space["fit"]["sample_size"]),
                None,
            ]
            row += [
                _percent(space["median_error_rate"]),
                number(space["median"]),
                number(space["least"]),
            ]
            rows.append([*row, None, None])
    losses = ("Test MSE", "Best run", "Worst run")
    return Table(
        "Table 2, like for like. Bits of models trained here, from their measured test MSE.",
        ("Task", "Model", "Runs", "Parameters", "Test error (%)", *losses, "Bits"),
        rows,
        [
            "The interval is the fit's 95% interval, widened to cover the best and the worst run.",
            *_shared_notes(sheet, "network", "models"),
        ],
        keys=("Task", "Model"),
        compared=("Test MSE", "Bits"),
    )


def _dropout(sheet: Sheet) -> Table:
    rows, notes = [], []
    for task, dropout in sheet.records("dropout").items():
        title = sheet.settings["titles"][task]
        for name, space in (("Retraining", sheet.record(f"network/{task}")), ("Dropout", dropout)):
            fit = space["fit"]
            losses = map(number, (space["least"], space["median"]))
            rows.append(
                [
                    title,
                    name,
                    whole(fit["sample_size"]),
                    *losses,
                    exactly(fit["target"]),
                    cells.fitted(fit),
                ]
            )
        notes += cells.titled(f"{title}, dropout", dropout["fit"]["warnings"])
    return Table(
        "Two network spaces: a network trained for each hypothesis, and one network with a dropout "
        "mask for each. They are different spaces, so their bits need not agree.",
        ("Task", "Space", "Hypotheses", "Least loss", "Median loss", "Target MSE", "Bits"),
        rows,
        [*notes, *_shared_notes(sheet, "network", "models")],
    )


def _percent(rate: float | None) -> Cell | None:
    return None if rate is None else number(100 * rate)


def _shared_notes(sheet: Sheet, *sections: str) -> list[str]:
    failed = [
        sheet.settings["titles"][task]
        for task, space in sheet.records("network").items()
        if space["pooled"]
    ]
    notes = [cells.EXTRAPOLATION_NOTE]
    if failed:
        notes.append(
            f"The network space did little or no better than a constant on {', '.join(failed)}."
        )
    return [*notes, *cells.task_notes(sheet), *cells.departure_notes(sheet, *sections)]
