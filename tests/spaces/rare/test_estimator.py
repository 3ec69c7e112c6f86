import numpy as np
import pytest
from sklearn.datasets import load_iris

from biasbound.spaces.network.dropout import DropoutSpace
from biasbound.spaces.network.space import NetworkSpace
from biasbound.spaces.rare.estimator import rare_tail
from biasbound.spaces.rare.training import LatentTraining, seeded
from biasbound.support.errors import ResourceError, SettingError
from biasbound.tasks.task import Task

SMALL = {"bits": 4, "chains": 8, "moves": 2, "repeats": 4}


@pytest.fixture(scope="module")
def iris():
    x, y = load_iris(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    return Task(x[::6], y[::6], x[1::6], y[1::6])


def space(device="cpu", learning_rate=0.05):
    return NetworkSpace(4, 0, 2, batch_size=8, learning_rate=learning_rate, device=device)


def test_the_estimate_agrees_with_brute_force(iris, device):
    small = space(device)
    training = LatentTraining(iris, small.recipe, small.device)
    losses = np.sort(training.sample(100_000, seeded(small.device, 1)).cpu().numpy())
    tail = rare_tail(small, iris, bits=12, chains=50, moves=5, repeats=20)
    for hits in (10_000, 1000, 100, 25):
        estimate = tail.estimate(float(losses[hits - 1]))
        error = np.hypot(estimate.standard_error, 1 / np.log(2) / np.sqrt(hits))
        assert abs(estimate.bits - np.log2(len(losses) / hits)) < 3.5 * error < 2


def test_the_seed_decides_the_result(iris, device):
    first, again, other = (rare_tail(space(device), iris, seed=s, **SMALL) for s in (0, 0, 1))
    assert np.array_equal(first.losses, again.losses)
    assert not np.array_equal(first.losses, other.losses)


def test_training_that_always_diverges_is_named(iris):
    huge = Task(iris.x_train * 1e30, iris.y_train, iris.x_test * 1e30, iris.y_test)
    tail = rare_tail(space(learning_rate=1e10), huge, **SMALL)
    assert "diverged" in tail.estimate(0.1).warnings[0]


@pytest.mark.parametrize(
    "bad",
    [{"repeats": 3}, {"chains": 1}, {"moves": 0}, {"bits": 1e4}, {"seed": -1}, {"target": -1}],
)
def test_bad_settings_are_named(iris, bad):
    with pytest.raises(SettingError, match=next(iter(bad))):
        rare_tail(space(), iris, **{**SMALL, **bad})


def test_swapped_arguments_are_refused(iris):
    with pytest.raises(SettingError, match="NetworkSpace"):
        rare_tail(iris, space())


def test_a_space_that_draws_in_another_way_is_refused(iris):
    class Halved(NetworkSpace):
        def losses(self, task, count=100, seed=0):
            return super().losses(task, count, seed) / 2

    with pytest.raises(SettingError, match="not DropoutSpace"):
        rare_tail(DropoutSpace(4, 0, 1, rate=0.9), iris, **SMALL)
    with pytest.raises(SettingError, match="Halved has its own losses"):
        rare_tail(Halved(4, 0, 1), iris, **SMALL)


def test_the_change_of_precision_is_not_silent(iris):
    with pytest.warns(UserWarning, match="trains in float32"):
        rare_tail(NetworkSpace(4, 0, 1, precision="bfloat16", device="cpu"), iris, **SMALL)


def test_a_population_too_large_for_memory_is_refused(iris):
    with pytest.raises(ResourceError, match="small networks"):
        rare_tail(NetworkSpace(device="cpu"), iris, chains=10**6)
