"""The models that are trained here, and the dropout space."""

import pytest

import biasbound as bb
from biasbound.studies.zoo import report
from biasbound.studies.zoo.bits import DropoutBits, ModelBits
from biasbound.studies.zoo.loss_records import DropoutLosses, ModelRun, ModelRuns
from biasbound.support.errors import ArtifactError
from tests.pipeline.stages.in_process import Run, planned
from tests.studies.configs import DEFAULTS, checked, refusal
from tests.studies.published import (
    TASKS,
    assert_model_curve,
    assert_records_are_whole,
    by_task,
    published_table,
    stored,
    tidy_frame,
)
from tests.studies.table1.test_stages import CONFIG, NETWORK
from tests.workflow.project import merged


def test_a_models_loss_is_the_target(tmp_path):
    zoo = {"runs": 2, "models": {"linear": {"factory": "biasbound.spaces.zoo.linear:build"}}}
    config = merged(CONFIG, {"zoo": zoo, "tasks": {"mnist": {"models": ["linear"]}}})
    linear = Run(planned(tmp_path, config), tmp_path).rows("draw_zoo", "table2_like_for_like")[0]
    task = bb.load_task("mnist-5k", train=200, test=20)
    fit = bb.fit_losses(bb.NetworkSpace(**NETWORK, device="cpu").losses(task, 12, seed=0))
    assert float(linear["Bits"]) == pytest.approx(fit.bits(float(linear["Test MSE"])), abs=1e-6)
    assert float(linear["Bits: low"]) <= float(linear["Bits"]) <= float(linear["Bits: high"])


def test_the_figure_marks_each_model_at_its_loss(reference, axes):
    zoo = reference["zoo"]
    for task, panel in by_task(axes("zoo", "model_bits"), zoo, (*TASKS, "svhn")):
        models = {} if task == "pendulum" else zoo.record(f"models/{task}")["trained"]
        marks = {
            zoo.settings["models"][name]: (model["loss"], model["estimate"]["bits"])
            for name, model in models.items()
        }
        assert_model_curve(panel, zoo.record(f"network/{task}"), marks)


def test_a_diverged_model_is_named_and_a_damaged_record_does_not_pass_for_one(reference):
    def table(diverged):
        trained = {"linear": {"runs": 3, "diverged": diverged}}
        changed = reference["zoo"].with_changes("models/mnist", trained=trained)
        return changed.drawn().tables["table2_like_for_like"]

    assert table(3).rows[0][2:] == ["0 of 3", *[None] * 5, "diverged"]
    with pytest.raises(ArtifactError):
        table(0)


def test_every_mask_and_run_has_a_row(tmp_path):
    records = {
        "masks/a": DropoutLosses([0.125]),
        "zoo/a/lenet": ModelRuns([ModelRun(0.01, 0.001, 0.02, 10, "float32")]),
    }
    tidy_frame(report.losses, tmp_path, stored(tmp_path, records))
    assert (tmp_path / "losses.csv").read_text().splitlines() == [
        "task,space,seed,loss,error,index,source,label",
        "a,dropout,7,0.125,,0,dropout,Cut",
        "a,lenet,7,0.01,0.02,0,zoo,Cut",
    ]


def test_the_raw_bits_are_those_of_the_published_tables(reference, tmp_path):
    frame = tidy_frame(report.bits, tmp_path, reference["zoo"].inputs)
    for ours, theirs in (
        (frame.bits[frame.space == "dropout"], published_table("zoo/dropout").Bits[1::2]),
        (
            frame.bits[frame.model.notna()],
            published_table("zoo/table2_like_for_like").Bits.dropna(),
        ),
    ):
        assert list(ours) == pytest.approx(list(map(float, theirs)), rel=1e-12)


def test_the_tables_name_what_a_run_reduces():
    assert checked({"zoo": {"runs": 1, "models": {"cnn": {"epochs": 4}}}}).zoo_departures() == [
        "zoo.runs = 1 (reference: 3)",
        "zoo.models.cnn.epochs = 4 (reference: 15)",
    ]
    assert checked({}).zoo_departures() == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": {"mnist": {"models": ["resnet"]}}}, "tasks.mnist.models: 'resnet'"),
    ],
    ids=str,
)
def test_a_bad_value_is_named(changes, message):
    assert message in refusal(changes)


@pytest.mark.parametrize(
    ("rule", "kind"),
    [
        ("dropout", DropoutLosses),
        ("zoo", ModelRuns),
        ("dropout_bits", DropoutBits),
        ("model_bits", ModelBits),
    ],
)
def test_a_published_record_loses_nothing_when_it_is_read(rule, kind, tmp_path):
    assert_records_are_whole(rule, kind, tmp_path)


def test_a_models_declared_files_are_in_its_key(tmp_path):
    def zoo_job():
        config = merged(DEFAULTS, {"zoo": {"models": {"linear": {"files": ["start.h5"]}}}})
        return next(job for job in planned(tmp_path, config).jobs if job.name == "mnist-linear")

    (tmp_path / "start.h5").write_text("weights")
    first = zoo_job()
    assert first.folder.is_relative_to("data/private")
    (tmp_path / "start.h5").write_text("other weights")
    assert zoo_job().key != first.key
