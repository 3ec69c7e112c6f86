"""Table 2, from its jobs to its table and its figure."""

import pytest

import biasbound as bb
from biasbound.studies.table2.bits import QuotedModels
from tests.pipeline.stages.in_process import Run, planned
from tests.studies.published import TASKS, assert_model_curve, assert_records_are_whole, by_task
from tests.studies.table1.test_stages import CONFIG, NETWORK


def test_a_published_error_rate_is_the_target(tmp_path):
    task = bb.load_task("mnist-5k", train=200, test=20)
    law = bb.NetworkSpace(**NETWORK, device="cpu").loss_law(task, 12)
    fit = bb.fit_losses(law.losses)
    run = Run(planned(tmp_path, CONFIG), tmp_path)
    published, _, extrapolated, *_ = run.rows("draw_table2", "table2")
    assert float(published["MCDNN"]) == 7.7
    assert float(extrapolated["LeNet-5"]) == pytest.approx(fit.bits(0.0095), rel=1e-6)
    rows = run.rows("draw_table2", "table2_details")
    lenet = next(row for row in rows if row["Model"] == "LeNet-5")
    for column, target in (
        ("Ours, MSE = error", 0.0095),
        ("Ours, MSE = 2 error / classes", 0.0019),
    ):
        assert float(lenet[column]) == pytest.approx(fit.bits(target), rel=1e-6)
    for reading, found in (
        ("MSE = error", law.estimate(0.0095)),
        ("as an accuracy", law.accuracy_bits(1)),
    ):
        assert float(lenet[f"With no fit, {reading}: low"]) == pytest.approx(found.low, rel=1e-4)
    kernel = bb.FittedSpace("rbf").loss_law(task).bits(0.0095)
    assert float(lenet["Fitted kernel, exact, MSE = error"]) == pytest.approx(kernel, rel=1e-4)


def test_the_figure_marks_each_model_at_its_error_rate(reference, axes):
    report = reference["table2"]
    for task, panel in by_task(axes("table2", "model_bits"), report, (*TASKS, "svhn")):
        known = [row for row in report.settings["published"].get(task, []) if row["error"]]
        quoted = report.record(f"models/{task}")["quoted"] if known else {}
        marks = {
            row["model"]: (row["error"] / 100, quoted[row["model"]]["as_paper"]["bits"])
            for row in known
        }
        assert_model_curve(panel, report.record(f"network/{task}"), marks)


def test_a_published_record_loses_nothing_when_it_is_read(tmp_path):
    assert_records_are_whole("published_bits", QuotedModels, tmp_path)
