import math

import numpy as np
import pytest

from biasbound.laws.fit import fit_losses
from biasbound.laws.trained import TrainedLossLaw
from biasbound.support.errors import DataError

GOOD = np.random.default_rng(0).normal(0.0043, 0.0004, 100)
CONSTANT = 0.09


def test_one_collapsed_network_decides_a_plain_fit_but_not_this_one():
    losses, clean = np.append(GOOD, CONSTANT), fit_losses(GOOD).bits(1e-3)
    plain = fit_losses(losses).estimate(1e-3)
    assert plain.bits < 0.1 * clean
    assert any("One loss decides" in warning for warning in plain.warnings)

    law = TrainedLossLaw(losses, CONSTANT)
    assert (law.collapsed, law.diverged, law.pooled) == (1, 0, False)
    assert law.bits(1e-3) == pytest.approx(clean + math.log2(101 / 100))
    (warning,) = law.estimate(1e-3).warnings
    assert warning.startswith("1 of 101 networks")


def test_a_milder_outlier_is_flagged_and_can_be_censored():
    losses, clean = np.append(GOOD, 0.0123), fit_losses(GOOD).bits(1e-3)
    law = TrainedLossLaw(losses, CONSTANT)
    assert law.collapsed == 0
    assert law.leave_one_out(1e-3)[1] == pytest.approx(clean)
    assert any("One loss decides" in warning for warning in law.estimate(1e-3).warnings)
    low, high = TrainedLossLaw(losses, CONSTANT, censor=0.1).interval(1e-3)
    assert law.bits(1e-3) < low < clean < high


def test_failures_count_against_the_targets_that_they_miss():
    law = TrainedLossLaw([*GOOD[:10], *[CONSTANT] * 20, *[math.nan] * 9, math.inf], CONSTANT)
    assert (law.networks, law.collapsed, law.diverged) == (40, 20, 10)
    assert law.bits(0.05) == pytest.approx(2)
    assert law.bits(0.1) == pytest.approx(math.log2(40 / 30))
    estimate = law.estimate(0.05)
    assert (estimate.count, estimate.count_bits, estimate.extrapolated) == (10, 2, False)
    # Clopper and Pearson's interval for 10 of 40.
    assert (2**-estimate.high, 2**-estimate.low) == pytest.approx((0.1269, 0.4120), abs=1e-4)


@pytest.mark.parametrize("centre", [0.152, 0.16, 0.25], ids=["astride", "constant", "overfitted"])
def test_networks_that_never_learn_are_fitted_together_and_say_so(centre):
    losses = np.random.default_rng(1).normal(centre, 0.003, 30)
    law = TrainedLossLaw(losses, constant_loss=0.16)
    estimate = law.estimate(0.01)
    assert law.pooled
    assert estimate.bits == fit_losses(losses).bits(0.01)
    assert estimate.low < estimate.bits < estimate.high
    assert "failed to learn" in estimate.warnings[0]


@pytest.mark.parametrize("loss", [0.16, math.nan])
def test_losses_without_a_law_give_a_bound_and_no_figure(loss):
    law = TrainedLossLaw([loss] * 10, constant_loss=0.16)
    estimate = law.estimate(0.01)
    assert law.fit is None
    assert math.isnan(estimate.bits)
    assert (estimate.low, estimate.high) == pytest.approx((-math.log2(1 - 0.025**0.1), math.inf))
    assert "No law was fitted" in estimate.warnings[-1]


@pytest.mark.parametrize("losses", [GOOD[:5], -GOOD, GOOD.reshape(10, 10), ["a"] * 9])
def test_bad_losses_are_refused(losses):
    with pytest.raises(DataError):
        TrainedLossLaw(losses, CONSTANT)
