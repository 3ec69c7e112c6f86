"""The table of the certificates from Pick-to-Learn."""

from dataclasses import dataclass

from biasbound.certificates.inequality import compression_bound
from biasbound.report.sheet import Sheet
from biasbound.report.table import Row, Table, exactly, rounded_up, whole
from biasbound.studies.bounds.marks import VACUOUS, error_cell
from biasbound.studies.picked.records import PickedModel

_LEARNERS = {"cnn": "CNN from a random start", "kernel": "fixed filters, kernel ridge regression"}
_MANY = 30  # the exponent of a count of designs for a reader who doubts ours
_COLUMNS = (
    *("Name", "Task", "Learner", "Sample", "Picks", "Others wrong", "Test error", "Bound"),
    *(f"With 1e{_MANY} choices", "Hold-out: test error", "Hold-out: bound"),
    *("Published bound", "Its confidence", "Source"),
)


@dataclass(frozen=True)
class Published:
    bound: float
    confidence: float
    source: str


@dataclass(frozen=True)
class _ShownRow:
    title: str  # of the task
    published: Published | None


@dataclass(frozen=True)
class _Settings:
    rows: dict[str, _ShownRow]


def draw(sheet: Sheet) -> None:
    shown, labelled = sheet.settings_as(_Settings).rows, sheet.records("row", PickedModel)
    models = {label.partition("/")[2]: model for label, model in labelled.items()}
    rows = [_row(name, shown[name], model) for name, model in models.items()]
    notes = [
        "Each model was trained on its picks alone. The bound counts those and the other points "
        "that it gets wrong. Bounds are rounded up.",
        *dict.fromkeys(
            f"Each bound holds on its own with probability {1 - model.delta:g}. It counts "
            f"{model.choices:,} choices of the learner, and a picked one {model.rounds} rounds."
            for model in models.values()
        ),
        "Hold-out: the same learner on 80% of the sample, and the exact binomial bound from the "
        "other 20%.",
        "The learners' settings were tuned on the test sets of MNIST, Fashion-MNIST and CIFAR-10. "
        "No bound uses a test set, but those test errors may be slightly low.",
        *[f"{VACUOUS} No better than guessing."] * any(m.vacuous for m in models.values()),
        *dict.fromkeys(note for model in models.values() for note in model.notes),
    ]
    bounded = [each for model in models.values() for each in (model, model.held_out)]
    if any(each.test_error > each.bound for each in bounded):
        notes.append(
            "A test error lies above its bound. It is an estimate from one test set, and the bound "
            "is for new points that are distributed as the sample is."
        )
    if any(row.published for row in shown.values()):
        notes.append(
            "Published bounds are quoted: the least that we know from a learner that saw no other "
            "data. They are for CNNs, which know less of images than fixed filters do."
        )
    caption = "Certified test error from the training points alone, by Pick-to-Learn."
    table = Table(caption, _COLUMNS, rows, notes, ("Name", "Task", "Sample"), _COLUMNS[6:8])
    sheet.table("picked_certificates", table)


def _row(name: str, shown: _ShownRow, model: PickedModel) -> Row:
    quoted = shown.published
    published: Row = [None] * 3
    if quoted:
        published = [exactly(quoted.bound), exactly(quoted.confidence), quoted.source]
    share = model.delta / (model.rounds * 10**_MANY)
    return [
        *(name, shown.title, _LEARNERS[model.learner["kind"]]),
        *map(whole, (model.points, len(model.picks), model.errors)),
        error_cell(model.test_error),
        rounded_up(model.bound, 4, VACUOUS if model.vacuous else ""),
        rounded_up(compression_bound(len(model.picks) + model.errors, model.points, share), 4),
        error_cell(model.held_out.test_error),
        rounded_up(model.held_out.bound, 4),
        *published,
    ]
