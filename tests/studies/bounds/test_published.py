import pytest
import torch
from torch.nn.functional import cross_entropy

from biasbound.certificates.study.outputs import pre_activations
from biasbound.studies.bounds.published import (
    default_weights,
    slopes_at,
    standardised,
    train_penalised,
)
from biasbound.studies.bounds.splits import Examples
from biasbound.studies.bounds.training import Schedule
from biasbound.support.errors import ConvergenceError

SGD = {"seed": 3, "steps": 6, "batch_size": 10, "learning_rate": 0.1}


def case(make, device):
    x, y = make.blobs(60, seed=0)
    start, centre = (default_weights([8, 5, 4, 3], seed, torch.device(device)) for seed in (0, 1))
    return start, centre, standardised(Examples(x.float().to(device), y.to(device)))


def loss(weights, x, y):
    return cross_entropy(pre_activations(weights, x)[-1], y)


@pytest.mark.parametrize("is_zero", [False, True])
@pytest.mark.parametrize("penalty", [None, "squared", "unsquared", "proximal"])
def test_each_reading_is_sgd_by_autograd(make, device, penalty, is_zero):
    start, centre, points = case(make, device)
    found = train_penalised(start, None if is_zero else centre, points, penalty, **SGD)
    centre = [0 * weight for weight in centre] if is_zero else centre
    weights = [weight.clone().requires_grad_() for weight in start]
    for rows in torch.randint(60, (6, 10), generator=Schedule(6, 3, "cpu").generator):
        objective = loss(weights, points.x[rows], points.y[rows])
        if power := {"squared": 2, "unsquared": 1}.get(penalty):
            pairs = zip(weights, centre, strict=True)
            objective = objective + sum((w - c).norm() ** power for w, c in pairs) / 3
        gradients = torch.autograd.grad(objective, weights)
        for weight, gradient, prior in zip(weights, gradients, centre, strict=True):
            move = weight.data - 0.1 * gradient - prior
            shrinks = penalty == "proximal"
            weight.data = prior + move * (max(0, 1 - 0.1 / 3 / move.norm()) if shrinks else 1)
    torch.testing.assert_close(found, [weight.data for weight in weights])


def test_only_the_proximal_step_stays_on_a_prior_with_short_gradients(make, device):
    start, _, points = case(make, device)
    prior = train_penalised(start, None, points, None, **{**SGD, "steps": 300})
    weights = [weight.clone().requires_grad_() for weight in prior]
    lengths = [float(g.norm()) for g in torch.autograd.grad(loss(weights, *points), weights)]
    assert slopes_at(prior, points) == pytest.approx(lengths, rel=1e-3)
    assert max(lengths) < 1 / 3
    for penalty in ("unsquared", "proximal"):
        found = train_penalised(prior, prior, points, penalty, **SGD)
        assert all(map(torch.equal, found, prior)) == (penalty == "proximal")


def test_an_input_is_standardised_with_no_regard_to_the_others():
    x = torch.rand(5, 16, generator=torch.Generator().manual_seed(0))
    expected = (x - x.mean(1, keepdim=True)) / x.std(1, correction=0, keepdim=True)
    torch.testing.assert_close(standardised(Examples(x, x[:, 0])).x, expected)


def test_divergence_is_an_error(make):
    start, _, points = case(make, "cpu")
    with pytest.raises(ConvergenceError, match="diverged"):
        train_penalised(start, None, points, None, **{**SGD, "learning_rate": 1e30})
