from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

from biasbound.laws.kernel_law import KernelLaw
from biasbound.tasks.task import Task

MATERN_ORDERS = {"laplace": 0.5, "matern32": 1.5, "matern52": 2.5}


@pytest.fixture(scope="session")
def smooth_task():
    def make(n_train=60, n_test=12, features=5, outputs=2, seed=0):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(n_train + n_test, features))
        y = np.sin(x @ rng.normal(size=(features, outputs)) / features**0.5)
        return Task(x[:n_train], y[:n_train], x[n_train:], y[n_train:], "regression")

    return make


@pytest.fixture(scope="session")
def sklearn_posterior():
    """scikit-learn's mean and covariance, and the law that follows from them."""

    def solve(task, bandwidth=1.0, noise=0.0, kernel="gaussian"):
        order = MATERN_ORDERS.get(kernel)
        function = Matern(bandwidth, nu=order) if order else RBF(bandwidth)
        process = GaussianProcessRegressor(function, alpha=noise, optimizer=None)
        process.fit(task.x_train, task.targets_train)
        mean, covariance = process.predict(task.x_test, return_cov=True)
        mean = mean.reshape(task.n_test, -1)
        covariance = covariance.reshape(task.n_test, task.n_test, -1)[..., 0]
        values, vectors = np.linalg.eigh(covariance)
        squared = np.square(vectors.T @ (mean - task.targets_test)).sum(axis=1)
        law = KernelLaw(values, squared, task.outputs)
        return SimpleNamespace(mean=mean, covariance=covariance, law=law)

    return solve


@pytest.fixture(scope="session")
def counted_bits():
    """-log2 of the share of explicitly drawn hypotheses within the target, and its std. error."""

    def count(posterior, task, target, draws=200_000):
        noise = np.random.default_rng(1).normal(size=(draws, task.n_test, task.outputs))
        outputs = posterior.mean + np.linalg.cholesky(posterior.covariance) @ noise
        hits = np.sum(np.square(outputs - task.targets_test).mean(axis=(1, 2)) <= target)
        assert hits > 100
        return -np.log2(hits / draws), np.sqrt((1 - hits / draws) / hits) / np.log(2)

    return count


@pytest.fixture(scope="session")
def assert_same_law():
    def check(law, expected, tolerance=1e-8):
        assert law.n_test == expected.n_test
        assert np.sort(law.eigenvalues) == pytest.approx(
            np.sort(expected.eigenvalues), abs=tolerance
        )
        assert law.mean == pytest.approx(expected.mean, rel=tolerance)
        assert law.variance == pytest.approx(expected.variance, rel=10 * tolerance)
        target = expected.floor + (expected.mean - expected.floor) / 10
        assert law.bits(target) == pytest.approx(expected.bits(target), rel=100 * tolerance)

    return check
