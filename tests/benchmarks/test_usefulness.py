import numpy as np
import pytest
import torch
from sklearn import datasets
from sklearn.linear_model import BayesianRidge

import biasbound as bb
from benchmarks import usefulness
from benchmarks.usefulness import Candidate, Usefulness, counterpart, logme, ranks
from biasbound.laws.estimate import Estimate
from biasbound.spaces.fitted.architectures import RandomConvolution
from biasbound.support.records import RECORD, read_typed


def test_each_score_ranks_in_its_own_direction():
    def candidate(rank, trained):
        costs = [Estimate(0.9, 50.0 - rank), Estimate(1.0, 50.0 + rank)]
        return Candidate(costs, 0.1 * rank, 0.0, -rank, 0.01, trained)

    trained = {"a": [0.1, 0.1], "b": [0.2, 0.4], "c": [0.3, 0.35], "d": [0.9, 0.9]}
    candidates = {name: candidate(rank, runs) for rank, (name, runs) in enumerate(trained.items())}
    everything, on_pixels = ranks({"T": Usefulness(9, 9, 9, candidates)}, ["d"], []).rows
    assert [cell.value for cell in everything[2:]] == [4, 1, -1, -1, 1, None]
    assert (everything[3].text, on_pixels[3].text) == ("1.00 (0.67 to 1.00)", "1.00 (0.33 to 1.00)")


def test_logme_is_the_evidence_of_bayesian_ridge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 5))
    y = x @ rng.normal(size=(5, 2)) + [0.3, 2] * rng.normal(size=(60, 2))
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, compute_score=True, tol=1e-9, **flat)
    expected = np.mean([ridge.fit(x, column).scores_[-1] / 60 for column in y.T])
    assert logme(x, y, torch.device("cpu")) == pytest.approx(expected, abs=1e-6)


def test_the_trained_cnn_has_the_layers_of_the_space():
    images = np.random.default_rng(0).random((6, 3, 32, 32))
    convolution, network = (
        RandomConvolution((3, 32, 32), 4, 0),
        counterpart(2, 8, 4)((3, 32, 32), 10),
    )
    network[0][0].load_state_dict({"weight": convolution.weights, "bias": torch.zeros(4)})
    features = torch.empty(6, convolution.features)
    convolution(images, 1.0, features)
    torch.testing.assert_close(network[:2](torch.tensor(images).float()), features)
    assert sum(isinstance(layer, torch.nn.ReLU) for layer in network[2:]) == 2


def test_a_small_run_tests_on_other_points_and_resumes(tmp_path, monkeypatch, capsys):
    x, y = datasets.load_digits(return_X_y=True)
    task = bb.Task(x[:99].reshape(-1, 1, 8, 8), y[:99], x[99:199].reshape(-1, 1, 8, 8), y[99:199])
    monkeypatch.setattr(usefulness, "load_task", lambda name: task)
    monkeypatch.setattr(usefulness, "PretrainedFeatures", lambda *_, **__: lambda x: x[:, 0, 3])
    options = "--tasks digits=0.9 --spaces resnet mlp-1 --train 80 --test 40 --scored 10 --width 32"
    options += " --epochs 10 --batch-size 20 --learning-rates 1e-9 0.02 --runs 2 --device cpu"
    usefulness.main([str(tmp_path), *options.split()])
    record = read_typed(tmp_path / "records/digits" / RECORD, Usefulness)
    row, mlp = record.candidates.values()
    assert (record.n_scored, record.n_other, mlp.learning_rate) == (10, 30, 0.02)
    assert min(mlp.trained_accuracies) > max(row.trained_accuracies)
    assert {round(30 * each, 6) % 1 for each in mlp.trained_accuracies} == {0}  # of the other 30
    assert "runs = 2 (default: 3)" in capsys.readouterr().out

    whole = (tmp_path / "usefulness_scores.csv").read_bytes()
    next(tmp_path.glob("records/digits/mlp-1-*")).unlink()
    monkeypatch.setattr(usefulness, "PretrainedFeatures", None)  # the other is not made again
    usefulness.main([str(tmp_path), *options.split()])
    assert (tmp_path / "usefulness_scores.csv").read_bytes() == whole
