import numpy as np
import pytest
import torch

from biasbound.certificates.grid import Setting
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.oracles.registry import oracle_class
from biasbound.certificates.sample import Activations
from biasbound.certificates.study.outputs import pre_activations
from biasbound.studies.bounds.moves import Mover, Recipe
from biasbound.studies.bounds.priors import train_prior
from biasbound.studies.bounds.records import Design
from biasbound.studies.bounds.splits import INPUT_LENGTH, Splits
from biasbound.studies.bounds.thresholds import soft_threshold
from biasbound.studies.bounds.training import Adam, Schedule, initial_weights
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.task import Task

CPU = torch.device("cpu")
STABLE = {
    "seed": 0,
    "steps": 200,
    "jitter": 0.1,
    "batch_size": 32,
    "learning_rate": 0.1,
    "penalty": 1e-4,
}


def error(weights, points):
    return ReluNetwork(weights).error(points.x.cpu(), points.y.cpu())


def test_the_priors_points_and_the_sample_partition_the_training_set(blobs):
    splits = Splits(blobs, 500, seed=3, device=CPU)
    rows = torch.cat([splits.prior_points(500).x, splits.sample(1500).x])
    unit = blobs.x_train / np.linalg.norm(blobs.x_train, axis=1, keepdims=True)
    source = (rows.double().numpy() @ unit.T).argmax(1)
    assert sorted(source) == list(range(2000))
    labels = torch.cat([splits.prior_points(500).y, splits.sample(1500).y])
    assert list(blobs.classes[labels]) == list(blobs.y_train[source])
    assert 1 - 1e-6 < rows.double().norm(dim=1).min() <= rows.double().norm(dim=1).max()
    assert rows.double().norm(dim=1).max() <= INPUT_LENGTH


def test_splits_refuse_to_overlap(blobs):
    splits = Splits(blobs, 500, seed=0, device=CPU)
    with pytest.raises(SettingError, match="only 500"):
        splits.prior_points(501)
    with pytest.raises(SettingError, match="only 1,500"):
        splits.sample(1501)
    with pytest.raises(SettingError, match="leaves none"):
        Splits(blobs, 2000, seed=0, device=CPU)
    with pytest.raises(DataError, match="regression"):
        Splits(Task([[1.0], [2]], [0.5, 0.1], [[1.0]], [0.3]), 1, seed=0, device=CPU)


def test_each_step_gets_its_own_batch_exactly_once(device):
    schedule = Schedule(20, 0, torch.device(device))
    batch, counts = schedule.batches(50, 4), torch.zeros(50, device=device)
    schedule.run(lambda: counts.index_add_(0, batch(), torch.ones(4, device=device)))
    drawn = torch.randint(50, (20, 4), generator=torch.Generator().manual_seed(0))
    assert torch.equal(counts.cpu(), drawn.flatten().bincount(minlength=50).float())


def test_adam_follows_the_papers_formulas(device):
    weight = torch.tensor([1.0, -2.0, 0.01], device=device)
    schedule, rate = Schedule(12, 0, torch.device(device)), torch.tensor(0.1, device=device)
    adam = Adam([weight], schedule)
    schedule.run(lambda: adam.update([weight**3], rate))
    w, mean, square = np.array([1.0, -2.0, 0.01]), 0.0, 0.0
    for t in range(1, 13):
        mean, square = 0.9 * mean + 0.1 * w**3, 0.999 * square + 0.001 * w**6
        w = w - 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    assert weight.cpu().numpy() == pytest.approx(w, abs=1e-4)


@pytest.mark.parametrize("layer", [0, 1, 2])
@pytest.mark.parametrize("name", ["global", "jacobian", "sparse"])
def test_with_hard_gates_a_soft_threshold_is_its_oracles(blobs, name, layer):
    x, y = Splits(blobs, 0, seed=0, device=CPU).sample(200)
    network = ReluNetwork(initial_weights([12, 9, 7, 3], 0, CPU))
    oracle, points = oracle_class(name)(network), Activations.of(network, x, y)
    setting = Setting(tuple(0.002 * (k == layer) for k in range(3)), 0.05)
    exact = oracle.thresholds(points, setting, 0.01, "tight").gamma
    one_hot, later = torch.eye(3).double()[y], list(network.weights[layer + 1 :])
    slack = oracle.rho(layer, setting, 0.01) * points.lengths[layer][:, None]
    soft = soft_threshold(name, later, points.hidden[layer:], one_hot, slack, softness=1e-6)
    ratios = (soft.gamma / exact)[(one_hot == 0) & (exact > 1e-3) & exact.isfinite()]
    assert len(ratios) > 50
    assert ratios.max() < 1.01
    assert ratios.median() > 0.97
    is_unstable = exact.isinf().all(1)
    assert (soft.flips > 1)[is_unstable].all()
    assert is_unstable.any() == (name == "jacobian" and layer < 2)


def trained(splits, **design):
    design = Design(**{"oracle": "sparse", "width": 24, "prior_points": 300, "layer": 1} | design)
    return design, train_prior(design, splits, **STABLE)


@pytest.mark.parametrize("name", ["global", "sparse"])
def test_training_against_a_threshold_clears_more_points(blobs, device, name):
    splits = Splits(blobs, 300, seed=0, device=torch.device(device))
    points = splits.prior_points(300)

    def cleared(slack):
        _, weights = trained(splits, oracle=name, slack=slack)
        assert error(weights, points) < 0.15
        network = ReluNetwork(weights)
        activations, oracle = Activations.of(network, *points), oracle_class(name)(network)
        rho = 0.15 * float(activations.hidden[0].relu().norm(dim=1).mean())
        setting = Setting((rho / oracle.rho(0, Setting((1.0, 0, 0), 0.05), 0.01), 0, 0), 0.05)
        return oracle.clears(activations, setting, 0.01, "tight").double().mean()

    assert cleared(0.15) > cleared(0.0) + 0.05


def test_a_prior_reaches_its_share_of_active_units_with_none_dead(blobs, device):
    splits = Splits(blobs, 300, seed=0, device=torch.device(device))
    _, weights = trained(splits, active=(None, 0.15))
    first, second = (h > 0 for h in pre_activations(weights, splits.sample(1000).x)[:-1])
    assert first.double().mean() > 0.4
    assert second.double().mean() == pytest.approx(0.15, abs=0.05)
    assert second.any(0).all()


@pytest.fixture
def mover(blobs, device):
    splits = Splits(blobs, 12, seed=0, device=torch.device(device))
    design, prior = trained(splits, prior_points=12, layer=2, slack=0.02)
    recipe = Recipe(steps=80, batch_size=200, temperature=0.2, near=0.5, weight=0.002, cleared=0.8)
    return Mover(prior, design, splits.sample(1500), recipe, seed=0), splits


def test_the_least_move_just_meets_the_requirement_and_a_random_one_fails_it(mover):
    mover, splits = mover
    sample, prior = splits.sample(1500), mover.prior
    allowed = 0.8 * error(prior, sample)
    moved = mover.least(allowed, 0.2)
    assert [torch.equal(a, b) for a, b in zip(moved, prior, strict=True)] == [True, False, True]
    shorter = [prior[0], prior[1].lerp(moved[1], 0.9), prior[2]]
    assert error(moved, sample) <= allowed < error(shorter, sample)
    assert error(moved, splits.test()) < 0.9 * error(prior, splits.test())
    distance = float((moved[1] - prior[1]).norm())
    control = mover.at_random(distance)
    assert float((control[1] - prior[1]).norm()) == pytest.approx(distance, rel=1e-4)
    assert error(control, sample) > allowed


def test_a_move_within_a_distance_keeps_to_it(mover):
    mover, _ = mover
    assert 0.09 < (mover.within(0.1)[1] - mover.prior[1]).norm() < 0.1001
