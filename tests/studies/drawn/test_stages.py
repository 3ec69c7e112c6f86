"""The drawn models' jobs and reports, on small images."""

import csv
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from scipy import stats
from torch import nn

import biasbound as bb
from biasbound.certificates.inequality import binary_kl
from biasbound.pipeline.config.run import parse_config
from biasbound.report.sheet import draw_report
from biasbound.studies.config import Config
from biasbound.studies.drawn import priors, report, train
from biasbound.studies.drawn.records import DrawnModels
from biasbound.support.errors import SettingError
from biasbound.support.records import RECORD, read_record, read_typed
from tests.pipeline.stages.in_process import Run, planned
from tests.studies.configs import checked
from tests.studies.published import published_table

pytestmark = pytest.mark.filterwarnings("ignore:The bound is no better")
SHORT = {"task": "mnist", "steps": 25, "draws": 2}
CONFIG = {
    "tasks": {"mnist": {"loader": "mnist", "target": 0.01}},
    "bounds": {"choices_exponent": 3},
    "drawn": {
        "pretrained": True,
        "rows": [
            {"name": "a", "kind": "edges", "regions": 2, **SHORT},
            {"name": "b", "kind": "cnn", **SHORT, "steps": 2, "designs_exponent": 5},
            {"name": "c", "kind": "backbone", "like_classes": [["0-1"], [2]], **SHORT},
        ],
    },
}


class Backbone(nn.Flatten):
    """Stands in for a pretrained model: two stages, the first of which has a classifier."""

    def __init__(self, *_, **__):
        super().__init__()
        stages = [{"num_chs": 21}, {"num_chs": 100}]
        classifier = SimpleNamespace(weight=torch.eye(3, 100))
        self.model = SimpleNamespace(feature_info=stages, get_classifier=lambda: classifier)


@pytest.fixture(scope="module")
def task():
    """Faint stripes, which run down or across."""
    rng = np.random.default_rng(0)
    y, stripes = rng.integers(2, size=500), np.tile(np.arange(11) % 4 // 2, (11, 1))
    x = (np.stack([stripes, stripes.T])[y] + rng.random((500, 11, 11)))[:, None] / 2
    return bb.Task(x[:400], y[:400], x[400:], y[400:])


@pytest.fixture(scope="module")
def run(task, tmp_path_factory):
    root = tmp_path_factory.mktemp("drawn")
    return Run(planned(root, CONFIG), root, task)


def test_the_tables_bound_can_be_rechecked_from_the_stored_files(run, task, monkeypatch):
    monkeypatch.setattr(train, "Backbone", Backbone)
    job = run.job("draw_any_model")
    rows = {label: up for label, up in run.plan.inputs(job).items() if label.startswith("row/")}
    inputs = {label: run.folder(up) for label, up in rows.items()}
    draw_report(report.draw, run.root / "report", job.settings, inputs)
    with (run.root / "report/drawn_certificates.csv").open() as file:
        edges, cnn, backbone = csv.DictReader(file)
    folder, prior = run.folder(run.job("drawn_model", "a")), priors.linear_head(64, 2)
    prior.load_state_dict(load_file(folder / "prior.safetensors"))
    x = priors.EdgeFeatures(regions=2)(torch.tensor(task.x_train).float())
    _, certificate = bb.recheck(folder, prior, x, task.y_train)
    assert float(edges["Bound"]) == pytest.approx(certificate.bound)
    assert (certificate.choices, certificate.vacuous) == (1000, False)
    terms = read_record(run.folder(run.job("drawn_model", "b")) / "certificate.json")
    c = terms["complexity"] + np.log(1e5) / 400
    assert binary_kl(terms["sample_error"], float(cnn["Bound"])) == pytest.approx(c)
    held = read_typed(folder / RECORD, DrawnModels).models[0].held_out
    exact = stats.binomtest(held.errors, 40, alternative="less").proportion_ci(0.95).high
    assert float(edges["Hold-out: bound"]) == pytest.approx(exact)
    assert [row["Published bound"] for row in (edges, cnn, backbone)] == ["0.116", "0.2165", ""]
    assert backbone["Prior knows"] == "what resnet18.a1_in1k learned; the classes' names"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"task": "absent"}, "drawn.rows.0.task: 'absent' is not in tasks"),
        ({"mirror": True}, "mirror belongs to the kind edges"),
        ({"task": "own"}, "row a is 'own', whose inputs are prepared"),
    ],
)
def test_a_bad_row_is_named(row, message):
    own = {"files": {"train": "own.csv", "standardise": True}, "target": 0.1}
    rows = [{"name": "a", "kind": "mlp", "task": "mnist"} | row]
    with pytest.raises(SettingError, match=message):
        parse_config({"tasks": CONFIG["tasks"] | {"own": own}, "drawn": {"rows": rows}}, Config)


def test_a_backbone_is_not_certified_on_its_own_training_images():
    drawn = {"pretrained": True, "rows": [{"name": "a", "task": "imagenet", "kind": "backbone"}]}
    folders = {"train_folder": "train", "test_folder": "val"}
    tasks = {"imagenet": {"enabled": True, "target": 0.01, "options": folders}}
    with pytest.raises(SettingError, match="it was trained on"):
        checked({"drawn": drawn, "tasks": tasks})


def test_the_union_bound_counts_the_rows():
    def claims(enabled):
        return checked({"drawn": {"enabled": enabled}}).claims()

    assert claims(True) - claims(False) == 5


def test_the_raw_certificates_are_those_of_the_tables(reference, tmp_path):
    draw_report(
        report.certificates, tmp_path, reference["drawn"].settings, reference["drawn"].inputs
    )
    frame = pd.read_csv(tmp_path / "certificates.csv")
    tables = [published_table(f"drawn/{name}") for name in ["drawn_certificates"]]
    for method, column in (("drawn", "Bound"), ("single-holdout", "Hold-out: bound")):
        expected = [bound for table in tables for bound in table[column].dropna()]
        assert sorted(frame.bound[frame.method == method]) == pytest.approx(sorted(expected))
