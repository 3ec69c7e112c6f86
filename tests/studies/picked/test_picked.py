"""The picked learners' jobs and table, on small images, and the reference's certificates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import biasbound as bb
from biasbound.certificates.learner.certificate import PickedCertificate
from biasbound.certificates.learner.fitting import random_order
from biasbound.studies.picked.learners import KernelLearner, inputs_of, learner_of
from biasbound.support.records import RECORD, read_record, read_typed
from tests.pipeline.stages.in_process import Run, planned
from tests.studies.configs import checked, refusal
from tests.workflow.commands import ROOT

ROWS = [
    {"name": "a", "task": "mnist", "kind": "kernel", "scales": [[2, 0.9]]},
    {"name": "b", "task": "mnist", "kind": "cnn", "epochs": 40, "channels": 2},
]
CONFIG = {
    "tasks": {"mnist": {"loader": "mnist", "target": 0.01}},
    "picked": {"choices": 3, "rows": ROWS},
}


def test_the_tables_bounds_can_be_rechecked_from_the_records(tmp_path):
    rng = np.random.default_rng(0)
    y, stripes = rng.integers(2, size=260), np.tile(np.arange(20) % 10 // 5, (20, 1))
    x = (np.stack([stripes, stripes.T])[y] + rng.random((260, 20, 20)))[:, None] / 2
    task = bb.Task(x[:200], y[:200], x[200:], y[200:])
    run = Run(planned(tmp_path, CONFIG), tmp_path, task)
    for row in run.rows("draw_picked", "picked_certificates"):
        path = run.folder(run.job("picked_model", row["Name"])) / RECORD
        spec = read_record(path)["learner"]
        sample = inputs_of(spec, task.x_train), task.y_train
        _, certificate = bb.recheck(path, learner_of(spec, 2), *sample)
        assert float(row["Test error"]) < float(row["Bound"]) == certificate.bound < 0.5
        assert float(row["With 1e30 choices"]) == replace(certificate, choices=10**30).bound
        assert (certificate.choices, row["Published bound"]) == (3, "0.0306")


def test_the_kernel_learner_is_scikit_learns_ridge_regression():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 3)), rng.integers(3, size=600)
    x, targets = x / np.linalg.norm(x, axis=1, keepdims=True), np.eye(3)[y] - 1 / 3
    exact = KernelRidge(alpha=0.3, kernel="rbf", gamma=1).fit(x[:99], targets[:99])
    found = KernelLearner(3, 2.0, 0.3)(x[:99], y[:99])
    np.testing.assert_allclose(found(x[-9:]), exact.predict(x[-9:]), atol=1e-9)

    centres = KernelLearner(3, 20.0, 0.3, landmarks=20)(x[:500], y[:500])
    kernel = partial(rbf_kernel, Y=x[:20], gamma=10)
    whitening = np.linalg.inv(np.linalg.cholesky(kernel(x[:20]))).T
    exact = Ridge(0.3, fit_intercept=False).fit(kernel(x[:500]) @ whitening, targets[:500])
    np.testing.assert_allclose(
        centres(x[-9:]), exact.predict(kernel(x[-9:]) @ whitening), atol=1e-5
    )


def test_a_key_of_another_kind_is_named():
    rows = [ROWS[1] | {"ridge": 1}]
    assert "ridge belongs to the kind kernel" in refusal({"picked": {"rows": rows}})


@pytest.mark.parametrize("row", checked({}).picked_rows, ids=lambda row: row.name)
def test_the_references_bounds_follow_from_its_picks(row):
    (path,) = (ROOT / "results/reference/records/picked_model").glob(f"{row.name}-*/{RECORD}")
    record, certificate = read_record(path), read_typed(path, PickedCertificate)
    assert record["learner"] == row.described()
    assert record["bound"] == pytest.approx(certificate.bound, rel=1e-9)
    assert len(set(certificate.picks)) == len(certificate.picks)
    assert [*certificate.picks[:32]] == random_order(certificate.points, 0)[:32].tolist()


def test_rows_whose_names_differ_only_in_case_are_refused():
    rows = [ROWS[0], ROWS[1] | {"name": "A"}]
    assert "picked.rows: two rows have the same name" in refusal({"picked": {"rows": rows}})
