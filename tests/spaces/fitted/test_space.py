import pickle

import numpy as np
import pytest
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import biasbound as bb
from biasbound.laws.stored import law_from_record, law_to_record
from biasbound.spaces.space import Space
from biasbound.support.errors import ConvergenceError, DataError, ResourceError, SettingError


def waves(scale=1.0, shift=0.0, outputs=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 2))
    y = (np.sin(x @ rng.normal(size=(2, outputs))) + 0.1 * rng.normal(size=(100, outputs))) * scale
    return bb.Task(x[:80], y[:80] + shift, x[80:], y[80:] + shift)


def digits(scale=1.0):
    x, y = datasets.load_digits(return_X_y=True)
    x = x.reshape(-1, 8, 8) * scale
    return bb.Task(x[:150], y[:150], x[150:180], y[150:180])


def test_the_fit_and_the_posterior_are_scikit_learns(device):
    task = waves(scale=[1, 30], shift=5)
    law = bb.FittedSpace("rbf", standardise=False, device=device).loss_law(task)
    scale, white, bandwidth = (law.details[name] for name in ("scale", "white", "bandwidth"))
    kernel = ConstantKernel(scale) * RBF(bandwidth) + WhiteKernel(scale * white)
    fixed, free = (
        GaussianProcessRegressor(kernel, alpha=0, normalize_y=True, **more).fit(
            task.x_train, task.y_train
        )
        for more in ({"optimizer": None}, {})
    )
    mean, covariance = fixed.predict(task.x_test, return_cov=True)
    np.testing.assert_allclose(law.mean_outputs, mean, atol=1e-8)
    np.testing.assert_allclose(law.covariance[..., None] * law.units**2, covariance, atol=1e-8)
    found = law.details["log_likelihood"] * task.y_train.size
    assert found == pytest.approx(fixed.log_marginal_likelihood_value_)
    assert found == pytest.approx(free.log_marginal_likelihood_value_, abs=0.02)


def test_two_classes_are_as_uncertain_as_a_regression_on_their_sign():
    task = waves(outputs=1)
    signs = [np.sign(y) for y in (task.y_train, task.y_test)]
    classes, numbers = (
        bb.FittedSpace("mlp").loss_law(bb.Task(task.x_train, signs[0], task.x_test, signs[1], kind))
        for kind in ("classification", "regression")
    )
    # The difference of the two outputs is that sign. Only the regression's centring differs.
    np.testing.assert_allclose(
        2 * classes.covariance.diagonal(), numbers.covariance.diagonal() * numbers.units**2, 0.02
    )


@pytest.mark.parametrize("task", [waves(scale=[1, 3]), digits()], ids=["regression", "classes"])
def test_the_loss_law_is_that_of_drawn_hypotheses(task, device):
    space = bb.FittedSpace("mlp", device=device)
    law, rng = space.loss_law(task), np.random.default_rng(0)
    noise = np.linalg.cholesky(law.covariance) @ rng.normal(size=(4000, *law.mean_outputs.shape))
    if task.classes is not None:
        noise -= noise.mean(axis=2, keepdims=True)
    misses = law.mean_outputs + noise * law.units - task.targets_test
    losses = np.square(misses).mean(axis=(1, 2))
    target = np.quantile(losses, 1 / 8)
    assert isinstance(space, Space)
    assert law.mean == pytest.approx(losses.mean(), rel=0.02)
    assert law.bits(target) == law.estimate(target).bits == pytest.approx(3, abs=0.2)
    assert law_from_record(law_to_record(law)).bits(target) == law.bits(target)
    if task.classes is None:
        constant = np.square((task.y_test - task.y_train.mean(0)) / law.units).mean()
        r2 = 1 - np.square(misses / law.units).mean(axis=(1, 2)) / constant
        assert law.accuracy_bits(np.quantile(r2, 7 / 8)).bits == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("architecture", ["linear", "rbf", "mlp"])
def test_dollars_or_thousands_give_the_same_bits(architecture):
    thousands, dollars = (
        bb.FittedSpace(architecture).loss_law(waves(unit, 7 * unit, 1)) for unit in (1, 1000)
    )
    assert 1 < thousands.accuracy_bits(0.99).bits < 200
    assert dollars.accuracy_bits(0.99).bits == pytest.approx(thousands.accuracy_bits(0.99).bits)
    assert dollars.bits(1e4) == pytest.approx(thousands.bits(0.01))


@pytest.mark.parametrize("architecture", ["linear", "rbf", "mlp", "cnn"])
def test_neither_the_pixels_scale_nor_the_device_matters(architecture, device):
    first = bb.FittedSpace(architecture, device="cpu").loss_law(digits())
    second = bb.FittedSpace(architecture, device=device).loss_law(digits(1e-6))
    assert first.mean_accuracy > 0.8
    np.testing.assert_allclose(second.mean_outputs, first.mean_outputs, atol=1e-4)
    np.testing.assert_allclose(second.covariance, first.covariance, atol=1e-5)


def test_repeated_training_points_change_nothing():
    task = waves()
    rows = np.r_[:80, :40]
    repeated = bb.Task(task.x_train[rows], task.y_train[rows], task.x_test, task.y_test)
    plain, again = (bb.FittedSpace("rbf").loss_law(each).details for each in (task, repeated))
    assert again["white"] == pytest.approx(plain["white"], rel=0.3)


def test_inputs_that_come_with_both_labels_keep_their_counts():
    x, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.repeat([0, 1, 1, 0], [9, 1, 9, 1])
    law = bb.FittedSpace("linear").loss_law(bb.Task(x, y, x[[0, -1]], [0, 1]))
    np.testing.assert_allclose(law.mean_outputs, [[0.9, 0.1], [0.1, 0.9]], atol=0.03)


def test_the_released_kernel_space_has_bits_for_an_accuracy(blobs, device):
    task = blobs.subset(60, 20)
    space = bb.KernelSpace(5.0, 0.1, device=device)
    law, outputs = space.loss_law(task), space.output_law(task)
    process = GaussianProcessRegressor(RBF(5.0), alpha=0.1, optimizer=None)
    mean, covariance = process.fit(task.x_train, task.targets_train).predict(
        task.x_test, False, True
    )
    direct = bb.accuracy_bits(mean, covariance[..., 0], task.targets_test.argmax(1), 0.9)
    assert law.accuracy_bits(0.9).bits == pytest.approx(direct.bits, abs=0.05)
    assert outputs.bits(0.05) == pytest.approx(law.bits(0.05))
    with pytest.raises(SettingError, match="stored law"):
        pickle.loads(pickle.dumps(law)).accuracy_bits(0.9)


def noisy_wave(points, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (points + 20, 2))
    y = np.sin(2 * x[:, 0]) + 0.05 * rng.normal(size=len(x))
    return x[20:], y[20:], x[:20], y[:20]


def test_jitter_does_not_set_a_kernel_spaces_bits_for_an_r2():
    law = bb.KernelSpace(1.0).loss_law(bb.Task(*noisy_wave(80, 3)))
    # From the conditioning in mpmath, at 60 digits. A jitter of 1e-10 gives under a third of it.
    assert law.accuracy_bits(0.9).bits == pytest.approx(60_613_824, rel=1e-4)


@pytest.mark.parametrize("targets", [lambda y: y, lambda y: np.c_[y, y**2], lambda y: y > 0])
def test_bits_that_rounding_would_decide_are_withheld(targets):
    x_train, y_train, x_test, y_test = noisy_wave(300, 1)
    task = bb.Task(x_train, targets(y_train), x_test, targets(y_test))
    estimate = bb.KernelSpace(1.0).output_law(task).accuracy_bits(0.9)
    assert np.isnan(estimate.bits)
    assert not estimate.is_resolved
    assert "some noise" in estimate.reason
    assert np.isfinite(bb.KernelSpace(1.0, 0.01).output_law(task).accuracy_bits(0.9).bits)


def test_noise_does_not_let_jitter_set_the_bits_for_an_r2():
    x = np.random.default_rng(0).uniform(-2, 2, (160, 1))
    y = np.sin(2 * x[:, 0]) + 0.15 * np.random.default_rng(1).normal(size=160)
    law = bb.KernelSpace(1.0, 0.01).output_law(bb.Task(x[:120], y[:120], x[120:], y[120:]))
    assert np.isnan(law.accuracy_bits(0.999).bits)


def test_a_constant_output_has_no_r2():
    x_train, y_train, x_test, y_test = noisy_wave(100, 0)
    task = bb.Task(x_train, np.c_[y_train, np.full(100, 0.1)], x_test, np.c_[y_test, y_test])
    with pytest.raises(DataError, match="one value"):
        bb.KernelSpace(2.0, 0.01).output_law(task).accuracy_bits(0.5)


def test_a_kernel_spaces_r2_weighs_each_output_by_its_deviation():
    task = waves(scale=np.array([1, 0.2]))
    law, rng = bb.KernelSpace(1.0, 0.01).output_law(task), np.random.default_rng(0)
    draws = law.mean_outputs + np.linalg.cholesky(law.covariance) @ rng.normal(size=(20_000, 20, 2))

    def loss(outputs):
        return np.square((outputs - task.y_test) / task.y_train.std(axis=0)).mean(axis=(-2, -1))

    r2 = 1 - loss(draws) / loss(task.y_train.mean(axis=0))
    assert law.accuracy_bits(np.quantile(r2, 7 / 8)).bits == pytest.approx(3, abs=0.1)


def test_a_kernel_space_cannot_relabel_a_training_point():
    x = np.arange(4.0)[:, None]
    estimate = bb.KernelSpace().loss_law(bb.Task(x, [0, 1, 0, 1], x[:2], [0, 0])).accuracy_bits()
    assert estimate.bits == np.inf
    assert "2 test points" in estimate.warnings[0]


def test_refusals():
    task, flat = waves(), np.ones((4, 2))
    with pytest.raises(SettingError, match="linear space has no depth"):
        bb.FittedSpace("linear", depth=2)
    with pytest.raises(SettingError, match="callable"):
        bb.FittedSpace("linear", features=flat)
    with pytest.raises(ResourceError, match="Allow more memory"):
        bb.FittedSpace("mlp", memory=1e5).loss_law(task)
    with pytest.raises(ConvergenceError, match="raise white"):
        bb.FittedSpace("linear", white=0).loss_law(task)
    with pytest.raises(DataError, match="needs images"):
        bb.FittedSpace("cnn").loss_law(task)
    with pytest.raises(DataError, match="same input"):
        bb.FittedSpace("rbf").loss_law(bb.Task(flat, [0, 1, 0, 1], flat, [0, 1, 0, 1]))
    with pytest.raises(DataError, match="one value"):
        bb.FittedSpace("rbf").loss_law(bb.Task(task.x_test, [0.5] * 20, flat, [0.1] * 4))


@pytest.mark.gpu
def test_the_memory_estimate_covers_the_peak_on_a_gpu():
    import torch

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(6000, 20)), rng.integers(2, size=6000)
    task = bb.Task(x[:4000], y[:4000], x[4000:], y[4000:])
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    bb.FittedSpace("mlp").loss_law(task).accuracy_bits(0.6, repeats=2)
    with pytest.raises(ResourceError):
        bb.FittedSpace("mlp", memory=torch.cuda.max_memory_allocated() - before).loss_law(task)


def test_a_linear_space_of_few_features_has_the_fit_of_the_whole_matrix(device):
    task = digits()  # some of its pixels are constant
    few = bb.FittedSpace("linear", device=device).loss_law(task)
    padded = (np.pad(x, ((0, 0), (0, 8), (0, 0))) for x in (task.x_train, task.x_test))
    wide = bb.Task(next(padded), task.y_train, next(padded), task.y_test)
    whole = bb.FittedSpace("linear", device=device).loss_law(wide)
    for name in ("white", "scale", "log_likelihood"):
        assert few.details[name] == pytest.approx(whole.details[name], rel=1e-5)
