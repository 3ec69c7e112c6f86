"""The table and the raw numbers of the certificates from `train_certified`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from biasbound.report.sheet import Sheet
from biasbound.report.table import (
    Row,
    Table,
    Values,
    exactly,
    number,
    rounded_up,
    whole,
)
from biasbound.studies.bounds.designs import widened
from biasbound.studies.bounds.marks import VACUOUS, error_cell
from biasbound.studies.bounds.tidy import bound_values, write_certificates
from biasbound.studies.drawn.records import DrawnModel, DrawnModels

_TERMS = ("Sample", "Test error", "Error on the sample", "ln Q/P", "ln N", "Bound")
_HELD_OUT = ("Hold-out: test error", "Hold-out: bound")
_MODELS = {
    "edges": "fixed filters, linear head",
    "backbone": "frozen backbone, linear head",
    "cnn": "CNN, all layers trained",
    "mlp": "MLP, all layers trained",
}
_KNOWS = {"edges": "edges and lines", "cnn": "locality", "mlp": "nothing"}
_FORMULA = (
    "The bound is klinv(e, c) for the error e on the sample, where c = (ln Q/P + ln(2 N sqrt(m) / "
    "delta)) / m. Bounds are rounded up."
)
_DRAWN_TERMS = ("bound", "vacuous", "test_error", "sample_error", "log_ratio", "complexity")


@dataclass(frozen=True)
class Published:
    bound: float
    source: str


@dataclass(frozen=True)
class ShownRow:
    name: str
    title: str  # of the task
    mirror: bool
    knows_classes: bool
    backbone: str | None
    steps: int
    draws: int
    published: Published | None
    designs_exponent: int | None = None


@dataclass(frozen=True)
class _RowsSettings:
    rows: list[ShownRow]
    choices_exponent: int


@dataclass(frozen=True)
class _CertificatesSettings:
    rows: list[ShownRow] = field(default_factory=list)
    task: str = ""  # of the curves, which references up to 564b52a have


def draw(sheet: Sheet) -> None:
    draw_rows(sheet)
    certificates(sheet)


def draw_rows(sheet: Sheet) -> None:
    settings, labelled = sheet.settings_as(_RowsSettings), sheet.records("row", DrawnModels)
    records = {label.partition("/")[2]: record for label, record in labelled.items()}
    rows: list[Row] = []
    for shown in (row for row in settings.rows if row.name in records):
        kind = records[shown.name].architecture
        model = _with_designs(records[shown.name].models[0], shown.designs_exponent)
        knows = [f"what {shown.backbone} learned" if shown.backbone else _KNOWS[kind]]
        knows += ["mirror symmetry"] * shown.mirror
        knows += ["the classes' names"] * shown.knows_classes
        quoted = shown.published
        described: Row = [shown.name, shown.title, _MODELS[kind], "; ".join(knows)]
        published: Row = [exactly(quoted.bound), quoted.source] if quoted else [None, None]
        effort = map(whole, (model.trained_parameters, shown.steps, shown.draws))
        rows.append([*described, *effort, *_cells(model), *published])
    notes = [
        "Each model is one deterministic classifier, trained on the sample that certifies it. No "
        "prior was trained on its task.",
        *_notes(records.values(), settings.choices_exponent),
        "Hold-out: the same prior, trained in the ordinary way on 90% of the sample, and the exact "
        "binomial bound from the other 10%. Each holds on its own, with no choices counted.",
        _designs_note(settings.rows),
    ]
    if any(shown.backbone for shown in settings.rows):
        notes.append(
            "A backbone's bound holds only if its own training images hold no point of the sample. "
            "That was not checked."
        )
    if any(shown.published for shown in settings.rows):
        notes.append(
            "Published bounds are quoted, and are for other architectures. Fixed filters know more "
            "of images than the random CNNs of Lotfi et al. do, and their prior from ImageNet does "
            "not know the classes' names. Those of Perez-Ortiz et al. are for a random classifier."
        )
    columns = (
        "Name",
        "Task",
        "Model",
        "Prior knows",
        "Trained weights",
        "Steps",
        "Draws",
        *_TERMS,
        *_HELD_OUT,
    )
    caption = "Certified test error of models that were trained against their bound."
    table = Table(
        caption,
        (*columns, "Published bound", "Source"),
        rows,
        notes,
        keys=("Name", "Task", "Sample"),
        compared=("Test error", "Bound"),
    )
    sheet.table("drawn_certificates", table)


def _with_designs(model: DrawnModel, exponent: int | None) -> DrawnModel:
    if not exponent:
        return model
    bound, complexity = widened(model.sample_error, model.complexity, model.points, exponent)
    vacuous = model.vacuous or bound >= 1 - 1 / (model.classes or math.inf)
    settings = model.log_settings + exponent * math.log(10)
    return replace(
        model, bound=bound, vacuous=vacuous, log_settings=settings, complexity=complexity
    )


def _designs_note(rows: list[ShownRow]) -> str:
    tests = (
        "on the test sets of MNIST, Fashion-MNIST and CIFAR-10. No bound uses a test set, but "
        "those test errors may be slightly low."
    )
    if any(row.designs_exponent is None for row in rows):
        return (
            "The form of the priors was developed on MNIST's training set, which N does not "
            f"count, and {tests}"
        )
    counts = [f"1e{row.designs_exponent} for {row.name}" for row in rows if row.designs_exponent]
    counted = f"N also counts the designs that the sample chose among: {', '.join(counts)}"
    return f"{counted}. " * bool(counts) + f"The priors were tuned {tests}"


def _cells(model: DrawnModel) -> Row:
    held = model.held_out
    return [
        whole(model.points),
        error_cell(model.test_error),
        error_cell(model.sample_error),
        number(model.log_ratio),
        number(model.log_settings),
        rounded_up(model.bound, mark=VACUOUS if model.vacuous else ""),
        error_cell(held.test_error if held else None),
        rounded_up(held.bound if held else None),
    ]


def _notes(records: Iterable[DrawnModels], choices_exponent: int) -> list[str]:
    records = list(records)
    models = [model for record in records for model in record.models]
    return [
        f"All values under Bound hold at once with probability {1 - models[0].delta:g}: N counts "
        f"1e{choices_exponent} choices, the prior's scales and the draws. {_FORMULA}",
        *[f"{VACUOUS} No better than guessing."] * any(model.vacuous for model in models),
        *dict.fromkeys(note for record in records for note in record.notes),
    ]


def certificates(sheet: Sheet) -> None:
    settings, rows = sheet.settings_as(_CertificatesSettings), list[Values]()
    designs = {row.name: row.designs_exponent for row in settings.rows}
    for label, single in sheet.records("row", DrawnModels).items():
        task, name = label.split("/")
        model = _with_designs(single.models[0], designs.get(name))
        rows += _drawn_rows(task, name, single.architecture, model)
    for curve in sheet.records("curves", DrawnModels).values():
        for model in curve.models:
            name = f"drawn-from-{'pretrained' if model.prior_points else 'random'}"
            rows += _drawn_rows(settings.task, name, curve.architecture, model)
    write_certificates(sheet, rows)


def _drawn_rows(task: str, name: str, architecture: str, model: DrawnModel) -> Iterator[Values]:
    shared: Values = {"task": task, "architecture": architecture, "delta": model.delta}
    shared["prior_points"] = model.prior_points
    terms = {term: getattr(model, term) for term in (*_DRAWN_TERMS, "log_settings")}
    yield {**shared, "network": name, "method": "drawn", "sample_size": model.points, **terms}
    if held := model.held_out:
        yield {
            **shared,
            "network": f"{name}-{'prior' if model.prior_points else 'ordinary'}",
            **bound_values("single-holdout", held.bound),
            "sample_size": held.points,
            "test_error": held.test_error,
            "sample_error": held.errors / held.points,
        }
