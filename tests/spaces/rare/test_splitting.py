import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from biasbound.spaces.rare.splitting import Ladder, Splitting
from biasbound.spaces.rare.tail import RareTail
from biasbound.spaces.rare.training import seeded

STEPS, DECAY = 12, 0.8


def chain(noise):
    """exp(X_12), for X_t = 0.8 X_(t-1) + noise_t: a log-normal loss."""
    state = noise[:, 0]
    for step in range(1, STEPS):
        state = DECAY * state + noise[:, step]
    return state.exp()


def squares(noise):
    return noise.square().sum(dim=1)


def rugged(noise):
    """Normal in law, but a fifth of the variance is lost at the slightest move."""
    rough = torch.special.ndtri((noise[:, 1].double() * 1e4).frac().abs().clamp(1e-12, 1 - 1e-12))
    return (2 * noise[:, 0] + rough.float()).exp()


CHAIN = stats.lognorm(math.sqrt((1 - DECAY ** (2 * STEPS)) / (1 - DECAY**2)))


def splitting(loss, device="cpu", chains=50, moves=8):
    generator = seeded(torch.device(device), 0)
    return Splitting(loss, STEPS, chains=chains, moves=moves, generator=generator)


def tail_of(sampler, ladder, repeats):
    pilot = sampler.evaluations
    return RareTail(np.array(ladder.levels), sampler.run(ladder, repeats), pilot, ladder.stalled)


@pytest.mark.parametrize(
    ("loss", "law", "deepest"),
    [(chain, CHAIN, 40), (squares, stats.chi2(STEPS), 30), (rugged, stats.lognorm(5**0.5), 20)],
)
def test_known_tails_are_met_within_the_error(device, loss, law, deepest):
    sampler = splitting(loss, device)
    tail = tail_of(sampler, sampler.pilot(0.0, deepest), repeats=200)
    assert tail.trainings == sampler.evaluations
    for bits in (1, 7, 13, deepest):
        estimate = tail.estimate(law.ppf(2.0**-bits))
        assert abs(estimate.bits - bits) < 4 * estimate.standard_error < 1.6
        assert not estimate.collapsed


def test_three_chains_are_unbiased_although_most_repeats_die(device):
    levels = CHAIN.ppf([2**-2, 2**-4, 2**-6])
    ladder = Ladder(tuple(levels), (0.7, 0.5, 0.5))
    tail = tail_of(splitting(chain, device, chains=3, moves=2), ladder, repeats=100_000)
    estimates = tail.probabilities(CHAIN.ppf(2**-8)) * 2**8
    assert np.mean(estimates == 0) > 0.5
    assert abs(estimates.mean() - 1) < 4 * stats.sem(estimates) < 0.05


def test_the_standard_error_is_the_spread_of_independent_estimates():
    sampler = splitting(chain)
    ladder = sampler.pilot(0.0, 16)
    runs = [tail_of(sampler, ladder, 16).estimate(CHAIN.ppf(2**-16)) for _ in range(60)]
    scores = np.array([(run.bits - 16) / run.standard_error for run in runs])
    assert 0.75 < scores.std() < 1.4
    assert abs(scores.mean()) < 0.5


def test_the_pilot_stops_at_the_target():
    target = CHAIN.ppf(2**-7)
    ladder = splitting(chain).pilot(target, 100)
    assert len(ladder.levels) == 3
    assert min(ladder.levels) > target


def test_a_floor_stalls_the_pilot_and_is_reported():
    sampler = splitting(lambda noise: chain(noise).clamp(min=0.25))
    tail = tail_of(sampler, sampler.pilot(0.1, 20), 8)
    estimate = tail.estimate(0.1)
    assert (estimate.probability, estimate.bits, estimate.collapsed) == (0, None, True)
    assert "not reached" in estimate.warnings[0]
    assert "stalled" in estimate.warnings[0]
    assert tail.target_at(20) is None
    assert tail.estimate(0.25).probability == pytest.approx(CHAIN.cdf(0.25), rel=0.15)


def test_diverged_networks_count_as_misses():
    sampler = splitting(lambda noise: torch.where(noise[:, 0] > 1, noise[:, 1].exp(), math.inf))
    estimate = tail_of(sampler, sampler.pilot(0.0, 10), 200).estimate(math.exp(-2))
    exact = -math.log2(stats.norm.sf(1) * stats.norm.cdf(-2))
    assert abs(estimate.bits - exact) < 4 * estimate.standard_error < 0.5


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(2, 40))
def test_resampling_shares_chains_evenly_among_those_that_passed(passed, chains):
    passed = torch.tensor(passed)
    starts = splitting(chain, chains=chains)._resample(passed.expand(2000, -1))
    copies = torch.nn.functional.one_hot(starts, len(passed)).sum(dim=1).double()
    fair = chains / int(passed.sum())
    assert not copies[:, ~passed].any()
    assert (copies[:, passed] - fair).abs().max() < 1
    assert (copies[:, passed].mean(dim=0) - fair).abs().max() < 0.05
