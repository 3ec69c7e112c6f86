from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.cost import descent_memory
from biasbound.spaces.kernel.descent import DescentSolver
from biasbound.spaces.kernel.descent_state import DescentState, TrainingKernel
from biasbound.spaces.kernel.gram import Gram, scaled_points
from biasbound.support.errors import ArtifactError, ConvergenceError, ResourceError, SettingError
from biasbound.support.records import write_arrays
from biasbound.tasks.registry import load_task
from biasbound.tasks.task import Task

FIXTURES = Path(__file__).parents[2] / "fixtures"
QUICK = {"epochs": 6, "batch_size": 16, "alpha_rate": 1e-2, "a_rate": 3e-3}


def by_autograd(task, optimizer):
    """The mean and unrepaired covariance from the losses as stated, with no gradient written."""
    train, cross = (
        torch.tensor(rbf_kernel(task.x_train, x, 0.5)) for x in (task.x_train, task.x_test)
    )
    found = []
    for goal, rate in ((torch.tensor(task.targets_train), 1e-2), (cross, 3e-3)):
        weights = torch.zeros_like(goal, requires_grad=True)
        first = second = steps = 0
        for epoch in range(1, QUICK["epochs"] + 1):
            order = torch.tensor(np.random.default_rng([0, epoch]).permutation(task.n_train))
            for batch in order.split(QUICK["batch_size"]):
                errors = (train[batch] @ weights - goal[batch]) ** 2
                loss = errors.mean() if optimizer == "adam" else errors.sum()
                (step,) = torch.autograd.grad(loss, weights)
                if optimizer == "adam":
                    first, second = 0.9 * first + 0.1 * step, 0.999 * second + 0.001 * step**2
                    steps += 1
                    step = first / (1 - 0.9**steps) / ((second / (1 - 0.999**steps)).sqrt() + 1e-8)
                weights.data -= rate * step
        found.append((cross.T @ weights).detach().numpy())
    return found[0], rbf_kernel(task.x_test, gamma=0.5) - found[1]


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-7), ("float32", 1e-4)])
def test_steps_match_autograd(
    smooth_task, assert_same_law, optimizer, precision, tolerance, device
):
    task = smooth_task(61, 7, outputs=3)
    mean, raw = by_autograd(task, optimizer)
    values, vectors = np.linalg.eigh((raw + raw.T) / 2)
    squared = np.square(vectors.T @ (mean - task.targets_test)).sum(axis=1)
    solver = DescentSolver(**QUICK, optimizer=optimizer, precision=precision, device=device)
    law = solver.loss_law(task)
    assert_same_law(law, KernelLaw(values, squared, 3), tolerance)
    repaired = (vectors * values.clip(min=0)) @ vectors.T
    change = np.linalg.norm(repaired - raw) / np.linalg.norm(raw)
    assert law.details["repair"]["relative_change"] == pytest.approx(change, rel=1e-2)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        (
            {"optimizer": "sgd", "alpha_rate": 0.1, "a_rate": 0.1, "batch_size": 7, "epochs": 400},
            1e-7,
        ),
        # At a constant rate Adam keeps moving by about that rate, so it gets no closer than that.
        ({"optimizer": "adam", "alpha_rate": 5e-3, "a_rate": 1e-3, "epochs": 1500}, 1e-3),
    ],
)
def test_converged_descent_matches_sklearn_and_counts(
    smooth_task, sklearn_posterior, assert_same_law, counted_bits, settings, tolerance, device
):
    task = smooth_task(20, 4, features=6)
    expected = sklearn_posterior(task, noise=0.2)
    solver = DescentSolver(1.0, 0.2, precision="float64", device=device, **settings)
    law = solver.loss_law(task)
    assert_same_law(law, expected.law, tolerance)
    bits, error = counted_bits(expected, task, law.mean / 4)
    assert law.bits(law.mean / 4) == pytest.approx(bits, abs=4 * error)
    assert not any("converged" in warning for warning in law.details["warnings"])


def test_unconverged_covariance_is_repaired_and_reported(device):
    x = np.random.default_rng(0).uniform([-np.pi, -1], [np.pi, 1], size=(340, 2))
    y = x @ [-8.0, -4.0]
    solver = DescentSolver(epochs=8, batch_size=64, alpha_rate=1e-3, a_rate=1e-3, device=device)
    law = solver.loss_law(Task(x[:300], y[:300], x[300:], y[300:]))
    repair = law.details["repair"]
    assert repair["relative_change"] > repair["asymmetry"] > 0.01
    assert repair["smallest_eigenvalue"] < -1e-3
    assert repair["negative_eigenvalues"] == np.sum(law.eigenvalues == 0) > 0
    assert law.bits(1e-3) > 20  # where the exact law has 0 bits
    assert "has not converged" in law.details["warnings"][0]
    assert "symmetric and positive" in law.details["warnings"][1]


def test_groups_give_what_the_cache_gives(smooth_task, assert_same_law, device):
    task, settings = smooth_task(), QUICK | {"noise": 0.1, "precision": "float64"}
    memory = descent_memory(60, 12, 5, 2, batch_size=16, precision="float64")
    grouped = DescentSolver(**settings, group_size=13, memory=memory, device=device).loss_law(task)
    cached = DescentSolver(**settings, device=device).loss_law(task)
    assert (cached.details["cached"], grouped.details["cached"]) == (True, False)
    assert_same_law(grouped, cached)


def within(block, device="cpu", laws=2, **settings):
    """A solver for a smooth task, with just the memory for blocks of this size."""
    settings = QUICK | {"precision": "float64", "checkpoint_seconds": 0} | settings
    sizes = {"batch_size": 16, "precision": settings["precision"], "gpu": device == "cuda"}
    memory = descent_memory(60, 12, 5, 2, **sizes, block=block, laws=laws)
    return DescentSolver(**settings, memory=memory, device=device)


@pytest.fixture
def assert_same_laws(assert_same_law):
    def check(laws, expected, tolerance=1e-10):
        assert laws.keys() == expected.keys()
        for epoch, law in laws.items():
            assert_same_law(law, expected[epoch], tolerance)
            for key in ("epoch", "alpha_residual", "a_residual", "repair"):
                assert law.details[key] == pytest.approx(
                    expected[epoch].details[key], 100 * tolerance
                )

    return check


@pytest.mark.parametrize(
    ("block", "settings", "tolerance"),
    [
        (3, {}, 1e-10),
        (6, {"optimizer": "sgd", "noise": 0.1}, 1e-10),
        (4, {"precision": "float32"}, 1e-5),
    ],
)
def test_blocks_give_what_all_points_at_once_give(
    smooth_task, assert_same_laws, block, settings, tolerance, device
):
    task, solver = smooth_task(), within(block, device, **settings)
    laws = solver.loss_laws(task, [2, 6])
    assert (laws[6].details["test_block"], laws[6].details["cached"]) == (block, False)
    solver.memory = None
    whole = solver.loss_laws(task, [2, 6])
    assert "test_block" not in whole[6].details
    assert_same_laws(laws, whole, tolerance)


def test_wide_blocks_share_a_cached_kernel(smooth_task, device):
    task, settings = smooth_task(1000, 1024), QUICK | {"epochs": 1, "batch_size": 500}
    sizes = {"batch_size": 500, "cached": True, "block": 512, "gpu": device == "cuda"}
    memory = descent_memory(1000, 1024, 5, 2, **sizes)
    law = DescentSolver(**settings, memory=memory, device=device).loss_law(task)
    whole = DescentSolver(**settings, device=device).loss_law(task)
    assert (law.details["test_block"], law.details["cached"]) == (512, True)
    assert (law.mean, law.variance) == pytest.approx((whole.mean, whole.variance), rel=1e-4)


@pytest.mark.parametrize(("n_train", "n_test"), [(2060, 8), (8, 2060)])
@pytest.mark.parametrize("first", [0, 3], ids=["at once", "a block"])
def test_more_points_than_a_tile_holds(smooth_task, n_train, n_test, first, device):
    task, block = smooth_task(n_train, n_test), range(first, n_test)
    gram = Gram.of(scaled_points(task, 1.0), "gaussian", torch.device(device))
    kernel = TrainingKernel(gram, n_train, 0.1, 2048, torch.float64, cached=not first)
    ends = [0, n_train - 1]
    expected = rbf_kernel(task.x_train[ends], task.x_train, 0.5)
    expected[[0, 1], ends] += 0.1
    np.testing.assert_allclose(kernel.rows(torch.tensor(ends, device=device)).cpu(), expected)
    state = DescentState(kernel, task.targets_train, 16, (0.1, 0.1), "sgd", block, {})
    cross = rbf_kernel(task.x_train, task.x_test, 0.5)
    np.testing.assert_allclose(state.goals.cpu(), np.c_[task.targets_train, cross[:, first:]])
    state.weights[-1] = 1
    np.testing.assert_allclose(state.predictions()[:, -1].cpu(), cross.sum(axis=0))


def test_too_little_memory_for_one_test_point_is_refused(smooth_task, device):
    solver = within(1, device, laws=1)
    solver.memory -= 1
    with pytest.raises(ResourceError, match=r"needs [\d.]+ kB"):
        solver.loss_law(smooth_task())


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("train", "test", "block", "cached"),
    [
        pytest.param(20_000, 2000, None, False, id="at-once"),
        pytest.param(20_000, 2000, 1000, False, id="blocks"),
        pytest.param(8000, 2400, 600, True, id="cached-blocks"),
        pytest.param(8000, 4000, 2000, True, id="mostly-the-covariance"),
    ],
)
def test_peak_cuda_memory_stays_within_the_estimate(smooth_task, train, test, block, cached):
    task, settings = smooth_task(train, test), {"epochs": 3, "batch_size": 256, "device": "cuda"}
    DescentSolver(**settings).loss_law(smooth_task())  # the libraries set themselves up
    estimate = descent_memory(
        train, test, 5, 2, batch_size=256, cached=cached, block=block, laws=2, gpu=True
    )
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    law = DescentSolver(**settings, memory=estimate).loss_laws(task, [1, 3])[3]
    peak = torch.cuda.max_memory_allocated() - before
    print(f"peak {peak / 1e6:.0f} MB, estimate {estimate / 1e6:.0f} MB")
    assert (law.details.get("test_block"), law.details["cached"]) == (block, cached)
    assert estimate / 3 < peak <= estimate


def stop_after(epochs, monkeypatch):
    """Interrupts the run once, after so many epochs of any blocks. Counts the epochs begun."""
    run_epoch, calls = DescentState.run_epoch, count()

    def counted(state, order):
        if next(calls) == epochs:
            raise KeyboardInterrupt
        return run_epoch(state, order)

    monkeypatch.setattr(DescentState, "run_epoch", counted)
    return calls


@pytest.mark.parametrize(
    ("before", "done", "after", "left"),
    [
        (4, 6, 4, 12),
        (4, 9, 4, 9),
        (2, 3, None, 9),
        (6, 9, 4, 9),  # 4 of the second block's 6 points go on, and 2 start again
        (None, 3, 4, 15),
    ],
)
def test_blocks_resume_with_any_memory(
    smooth_task, assert_same_laws, tmp_path, monkeypatch, before, done, after, left, device
):
    task, path = smooth_task(), tmp_path / "descent.npz"
    expected = within(before, device).loss_laws(task, [2, 6])
    calls = stop_after(done, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        within(before, device).loss_laws(task, [2, 6], path)
    resumed = within(after, device).loss_laws(task, [2, 6], path)
    assert next(calls) == done + 1 + left
    assert_same_laws(resumed, expected)
    if before == after:
        assert resumed[6].to_record() == expected[6].to_record()


def test_finished_blocks_serve_only_the_epochs_that_were_asked_for(smooth_task, tmp_path):
    task, path = smooth_task(), tmp_path / "descent.npz"
    laws = within(4).loss_laws(task, [2, 4], path)
    assert within(4, laws=1).loss_laws(task, [2], path)[2].mean == laws[2].mean
    with pytest.raises(
        ArtifactError, match="test point 8 and epoch 4 and holds no law for epoch 6"
    ):
        within(4).loss_law(task, path)


def dyadic_task():
    """Its bytes, which a checkpoint is tied to, are the same on every machine."""
    x = (np.arange(72 * 5).reshape(72, 5) ** 2 % 73 - 36) / 16
    return Task(x[:60], x[:60, :2] / 2, x[60:], x[60:, :2] / 2, "regression")


@pytest.mark.parametrize(
    ("release", "block", "left"),
    [("c8d251b", None, 3), ("c8d251b", 6, 9), ("564b52a", 4, 9), ("564b52a", None, 9)],
)
def test_a_checkpoint_of_an_earlier_release_resumes(
    assert_same_laws, tmp_path, monkeypatch, release, block, left
):
    path = tmp_path / "descent.npz"
    path.write_bytes((FIXTURES / release / "descent.npz").read_bytes())
    expected = within(None).loss_laws(dyadic_task(), [2, 6])
    calls = stop_after(None, monkeypatch)
    assert_same_laws(within(block).loss_laws(dyadic_task(), [2, 6], path), expected)
    assert next(calls) == left


def test_divergence_is_found_in_blocks(smooth_task):
    solver = within(4, laws=1, bandwidth=3.0, optimizer="sgd", a_rate=10.0)
    with pytest.raises(ConvergenceError, match="Lower a_rate"):
        solver.loss_law(smooth_task())


def test_laws_on_the_way_equal_shorter_runs_and_seeds_matter(smooth_task):
    task = smooth_task()
    laws = DescentSolver(**QUICK, device="cpu").loss_laws(task, [4, 2])
    shorter = QUICK | {"epochs": 2, "device": "cpu"}
    assert list(laws) == [2, 4]
    assert laws[2].to_record() == DescentSolver(**shorter).loss_law(task).to_record()
    assert laws[2].mean != DescentSolver(**shorter, seed=1).loss_law(task).mean


@pytest.mark.parametrize("rate", ["alpha_rate", "a_rate"])
@pytest.mark.parametrize("batch_size", [8, 60])
def test_divergence_names_the_rate(smooth_task, rate, batch_size, device):
    solver = DescentSolver(
        3.0, optimizer="sgd", epochs=1, batch_size=batch_size, device=device, **{rate: 10.0}
    )
    with pytest.raises(ConvergenceError, match=f"Lower {rate}"):
        solver.loss_law(smooth_task())


def test_interrupted_run_resumes_to_the_same_laws(smooth_task, tmp_path, monkeypatch, device):
    task, path = smooth_task(), tmp_path / "descent.npz"
    solver = DescentSolver(**QUICK, checkpoint_seconds=0, device=device)
    expected = solver.loss_laws(task, [2, 6])
    calls = stop_after(3, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        solver.loss_laws(task, [2, 6], path)
    resumed = solver.loss_laws(task, [2, 6], path)
    assert next(calls) == 4 + 3
    for epoch, law in expected.items():
        assert resumed[epoch].to_record() == law.to_record()


def test_quick_run_writes_no_checkpoint(smooth_task, tmp_path):
    DescentSolver(**QUICK).loss_law(smooth_task(), tmp_path / "descent.npz")
    assert not list(tmp_path.iterdir())


def test_unusable_checkpoints_are_refused_and_kept(smooth_task, tmp_path):
    task, path = smooth_task(), tmp_path / "descent.npz"
    solver = DescentSolver(**QUICK, checkpoint_seconds=0)
    solver.loss_law(task, path)
    content = path.read_bytes()
    with pytest.raises(ArtifactError, match="other data or settings"):
        solver.loss_law(smooth_task(seed=1), path)
    with pytest.raises(ArtifactError, match="other data or settings"):
        DescentSolver(**QUICK, seed=1).loss_law(task, path)
    with pytest.raises(ArtifactError, match="no law for epoch 3"):
        solver.loss_laws(task, [3], path)
    assert path.read_bytes() == content
    path.write_bytes(content[:100])
    with pytest.raises(ArtifactError, match="not a readable"):
        solver.loss_law(task, path)
    write_arrays(path, {"other": np.zeros(3)})
    with pytest.raises(ArtifactError, match="not a checkpoint"):
        solver.loss_law(task, path)


@pytest.mark.parametrize("epochs", [[], [0], [7], [1.5]])
def test_impossible_epochs_are_refused(smooth_task, epochs):
    with pytest.raises(SettingError, match="epoch"):
        DescentSolver(**QUICK).loss_laws(smooth_task(), epochs)


def test_equal_test_points_with_other_targets_set_a_floor():
    task = Task([0.0, 1.0], [0.5, 1.5], [2.0, 2.0, 2.0], [0.0, 1.5, 3.0])
    law = DescentSolver(**QUICK).loss_law(task)
    assert law.floor == pytest.approx(1.5)
    assert law.details["repair"]["negative_eigenvalues"] == 0


@pytest.fixture(scope="module")
def clusters():
    """Each point has a few neighbours, and its kernel values with the others are zero."""
    rng = np.random.default_rng(0)
    centres = 100 * rng.normal(size=(150, 6))
    x = centres[np.arange(1230) % 150] + 0.5 * rng.normal(size=(1230, 6))
    y = np.sin(x[:, :2])
    return Task(x[:1200], y[:1200], x[1200:], y[1200:], kind="regression")


@pytest.mark.parametrize("settings", [{}, {"optimizer": "sgd"}, {"noise": 0.3}])
def test_a_sparse_kernel_gives_the_dense_ones_law(clusters, assert_same_law, monkeypatch, settings):
    monkeypatch.setattr("biasbound.spaces.kernel.descent_sparse._SLAB_ENTRIES", 2**14)
    settings = {**QUICK, "epochs": 2, "batch_size": 70, "device": "cpu", **settings}
    dense, sparse = (DescentSolver(**settings, sparse=s).loss_law(clusters) for s in (False, True))
    assert ("sparse" in dense.details, sparse.details["sparse"]) == (False, True)
    assert_same_law(sparse, dense, 1e-4)
    for name in ("alpha_residual", "a_residual"):
        assert sparse.details[name] == pytest.approx(dense.details[name], rel=1e-4)
        assert sparse.details[name] < 0.95


@pytest.mark.parametrize("first", [False, True])
def test_sparse_and_dense_steps_resume_each_others_checkpoint(
    clusters, assert_same_law, tmp_path, first
):
    def solver(sparse):
        settings = {**QUICK, "epochs": 2, "batch_size": 200, "checkpoint_seconds": 0}
        return DescentSolver(**settings, sparse=sparse, device="cpu")

    solver(first).loss_laws(clusters, [1], tmp_path / "saved.npz")
    resumed = solver(not first).loss_law(clusters, tmp_path / "saved.npz")
    assert_same_law(resumed, solver(False).loss_law(clusters), 1e-4)


def test_at_the_papers_rates_the_entries_that_are_left_out_change_no_bits():
    """At far higher rates, Adam would blow them up to the size of its steps."""
    task = load_task("mnist-5k", train=1500, test=50)
    dense, sparse = (DescentSolver(sparse=s, epochs=5, device="cpu").loss_law(task) for s in (0, 1))
    assert sparse.details["sparse"]
    assert sparse.bits(1e-3) == pytest.approx(dense.bits(1e-3), rel=1e-6)


def test_a_wide_kernel_stays_dense(clusters):
    assert "sparse" not in DescentSolver(200, epochs=1, device="cpu").loss_law(clusters).details
