import pytest
from sklearn import datasets

import biasbound as bb
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import TASK_FILE, TaskRecord
from biasbound.report.sheet import Sheet
from biasbound.studies.architectures import bits, first_points, report
from biasbound.studies.architectures.records import ArchitectureBits
from biasbound.studies.architectures.settings import ArchitecturesConfig
from biasbound.support.records import RECORD, read_typed
from biasbound.tasks.store import save_task
from tests.studies.configs import refusal


def test_from_a_task_to_the_tables(tmp_path, monkeypatch, device):
    x, y = datasets.load_digits(return_X_y=True)
    task = bb.Task(x[:99].reshape(-1, 1, 8, 8), y[:99], x[99:199].reshape(-1, 1, 8, 8), y[99:199])
    save_task(task, tmp_path / TASK_FILE)
    loaded = TaskRecord("digits", task.kind, ["Only a sample."], 99, 100, 10, 0.09)
    JobContext("task", tmp_path, {}, {}, device).write(loaded)
    monkeypatch.setattr(bits, "PretrainedFeatures", lambda *_, **__: lambda x: x[:, 0, 3])

    def run(stage, name, source, **settings):
        stage.run(JobContext(name, tmp_path / name, settings, {"task": source}, device))
        return tmp_path / name

    points = run(first_points, "points", tmp_path, train=80, test=40)
    cnn = {"architecture": "cnn", "depth": 1, "filters": 8}
    asked = {"accuracies": [0.95], "curve": False, "seed": 0}
    measured = run(bits, "bits", points, space=cnn, **asked)
    row = {"architecture": "linear", "features": "timm/one-row"}
    on_features = run(bits, "row", points, space=row, **asked)
    worse, better = (read_typed(f / RECORD, ArchitectureBits) for f in (on_features, measured))
    assert worse.mean_accuracy < better.mean_accuracy

    law = bb.FittedSpace(**cnn, device=device).loss_law(task.subset(80, 40))
    (estimate,) = read_typed(measured / RECORD, ArchitectureBits).estimates
    assert estimate.bits == pytest.approx(law.accuracy_bits(0.95).bits)

    settings = {
        "titles": {"digits": "Digits"},
        "spaces": {"row": "One row", "cnn": "CNN"},
        "published": {"digits": [{"model": "Theirs", "bits": 7.7, "error": 5, "source": None}]},
        "compared": ["digits/cnn"],
        "notes": {},
        "departures": {"bits": ["train = 80"]},
    }
    inputs = {
        "task/digits": tmp_path,
        "bits/digits/cnn": measured,
        "published/digits": measured,
    }
    sheet = Sheet(tmp_path / "report", settings, inputs)
    monkeypatch.setattr(sheet, "figure", lambda *_: None)
    report.draw(sheet)
    table, published = (item.rows[0] for item in sheet.items)
    assert table[:3] == ["Digits", "95.00", "CNN"]
    assert float(table[4].split(" ± ")[0]) == pytest.approx(estimate.bits, rel=1e-3)
    assert published[1:4] == ["Theirs", "5", "7.7"]
    (shown, with_filters), (same, alone) = table[4].split(" ± "), published[4].split(" ± ")
    assert (shown, float(with_filters) > float(alone)) == (same, True)
    assert all("Digits: Only a sample." in item.notes for item in sheet.items)
    assert all("train = 80" in " ".join(item.notes) for item in sheet.items)
    assert sheet.checks[0].values == [estimate.bits / 40]


def test_the_runs_seed_draws_a_cnns_filters():
    spaces = ArchitecturesConfig(spaces={name: {"architecture": name} for name in ("cnn", "mlp")})
    cnn, mlp = (bb.FittedSpace(**each.arguments(7)) for each in spaces.spaces.values())
    assert (cnn.settings["seed"], mlp.settings.get("seed")) == (7, None)


def test_pretrained_spaces_run_only_when_asked_for():
    spaces = {"a": {"architecture": "rbf"}, "b": {"architecture": "mlp", "features": "timm/x"}}
    assert ArchitecturesConfig(spaces=spaces).available(("a", "b")) == ["a"]
    assert ArchitecturesConfig(spaces=spaces, pretrained=True).available(("a", "b")) == ["a", "b"]
    with pytest.raises(ValueError, match="'c' is not in spaces"):
        ArchitecturesConfig(spaces=spaces, compared=["c"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": {"accuracy": {"absent": 0.9}}}, "accuracy: 'absent' is not in tasks"),
    ],
    ids=str,
)
def test_a_bad_value_is_named(changes, message):
    assert message in refusal(changes)
