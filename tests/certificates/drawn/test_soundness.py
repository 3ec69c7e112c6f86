"""benchmarks/drawn_soundness.py runs the same trials on many more samples."""

import math

import mpmath
import numpy as np
import pytest
import torch
from scipy import stats
from torch.distributions import MultivariateNormal, Normal

from benchmarks import drawn_soundness as known
from biasbound.certificates.drawn.certificate import DrawnCertificate
from biasbound.certificates.drawn.posterior import LEVELS, Draws, LayerPosterior
from biasbound.support.errors import ModelError

DELTA = 0.05


def failures(found):
    return (found[:, 0] < found[:, 1]).mean()


@pytest.mark.parametrize(
    ("task", "samples", "fault"),
    [(known.memorised_coins, 20, known.ratio_dropped), (known.one_class, 3, known.buffer_learns)],
)
def test_the_bound_holds_and_would_not_with_a_fault(task, samples, fault):
    assert failures(known.trials(task, samples, DELTA)) <= DELTA
    assert failures(known.trials(task, 3, DELTA, fault)) > 0.5


def test_a_bound_that_says_something_holds():
    found = known.trials(known.noisy_rule, 5, DELTA, points=400)
    assert failures(found) == 0
    assert found[:, 0].max() < 0.5  # better than guessing


def test_memorised_random_labels_are_not_certified():
    bounds, _, sample_errors = known.trials(known.memorised_coins, 2, DELTA).T
    assert sample_errors.max() < 0.25
    assert bounds.min() > 0.5


def layer(seed=0, level=-20, turned=True, spread=1.0):
    generator = torch.Generator().manual_seed(seed)
    mean, logs, square = torch.randn(3, 4, 4, generator=generator, dtype=torch.float64)
    basis = torch.linalg.qr(square)[0] if turned else None
    return LayerPosterior(("w", "b"), level, spread * mean[:3], (spread * logs[:3]).exp(), basis)


def prior(dtype=torch.float64):
    return {"w": torch.arange(9, dtype=dtype).view(3, 3), "b": -torch.ones(3, dtype=dtype)}


@pytest.mark.parametrize("turned", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_ratio_is_that_of_torch_distributions(seed, turned):
    q = layer(seed, -20 * seed, turned)
    draw = Draws([q], prior(), seed)[1]
    centre, w = (torch.cat([t["w"], t["b"][:, None]], 1) for t in (prior(), draw.weights))
    basis = q.basis if turned else torch.eye(4, dtype=torch.float64)
    covariances = basis @ torch.diag_embed((q.scale * q.deviations) ** 2) @ basis.T
    log_q = MultivariateNormal(centre + q.scale * q.mean @ basis.T, covariances).log_prob(w).sum()
    expected = float(log_q - Normal(centre, q.scale).log_prob(w).sum())
    assert 0 <= draw.log_ratios[0] - expected < 1e-6


def test_the_draws_follow_q_so_that_p_over_q_has_mean_one():
    source = Draws([layer(spread=0.1)], prior(), 0)
    noise = torch.stack([source.noise(number, 0) for number in range(1000)])
    assert stats.kstest(noise.flatten(), "norm").pvalue > 0.01
    assert (noise.flatten(1).T.corrcoef() - torch.eye(12)).abs().max() < 0.13
    ratios = np.exp([-source.posterior[0].log_ratio(z) for z in noise])
    assert ratios.mean() == pytest.approx(1, abs=3 * stats.sem(ratios))


def test_the_noise_is_new_for_each_seed_prior_posterior_draw_and_layer():
    twice, moved = [layer(), layer()], prior() | {"b": torch.ones(3)}
    sources = [(twice, prior(), 0), (twice, prior(), 1), (twice, moved, 0)]
    sources += [([layer(), other], prior(), 0) for other in (layer(1), layer(level=0))]
    places = [(0, 0), (0, 1), (1, 0)]
    firsts = {float(Draws(*each).noise(*place)[0, 0]) for each in sources for place in places}
    assert len(firsts) == 15
    assert float(Draws(twice, prior(), 0).noise(0, 0)[0, 0]) in firsts


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"level": LEVELS[-1] + 1}, "off the grid"),
        ({"level": 0.5}, "off the grid"),
        ({"basis": layer().basis.float().double()}, "not orthogonal"),
        ({"deviations": 0 * layer().deviations}, "not positive"),
        ({"mean": layer().mean.float()}, "float64"),
    ],
)
def test_a_posterior_that_the_proof_does_not_cover_is_refused(change, cause):
    with pytest.raises(ModelError, match=cause):
        LayerPosterior(**vars(layer()) | change)


@pytest.mark.parametrize("ratios", [(70.0, -20.0), (-70.0, 20.0)])
def test_the_bound_is_the_theorems(ratios):
    certificate = DrawnCertificate(0.01, 900, 45, 3, ratios, 7, 5, 0, 0, (layer(), layer()))
    c = (max(sum(ratios), 0) + math.log(2 * 1024**2 * 7 * 5 * 30 / 0.01)) / 900
    exact = mpmath.findroot(
        lambda b: 0.05 * mpmath.log(0.05 / b) + 0.95 * mpmath.log(0.95 / (1 - b)) - c,
        (0.05, 0.99),
        solver="bisect",
    )
    assert 0 <= certificate.bound - exact < 1e-8
    assert 0 <= float(str(certificate).split()[3].rstrip(",")) - certificate.bound < 1e-4
