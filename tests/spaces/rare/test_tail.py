import math

import numpy as np
import pytest

from biasbound.laws.estimate import Estimate
from biasbound.spaces.rare.tail import RareTail
from biasbound.support.errors import SettingError


def tail(hits):
    """Half of each first population passes the level 2; `hits` of the next four reach 1."""
    losses = [[[2, 2, 3, 3], [1] * count + [2] * (4 - count)] for count in hits]
    return RareTail(np.array([2.0]), np.array(losses, np.float32), pilot_trainings=8)


def test_probabilities_are_averaged_and_not_bits():
    estimate = tail([1, 1, 3, 3]).estimate(1.0)
    relative_error = 0.5 / math.sqrt(3)
    assert (estimate.probability, estimate.bits) == (0.25, 2)
    assert estimate.standard_error == pytest.approx(relative_error / math.log(2))
    assert estimate.brute_force_trainings == pytest.approx(3 / relative_error**2)
    assert (estimate.collapsed, estimate.warnings) == (False, ())
    assert isinstance(estimate, Estimate)
    assert (estimate.method, estimate.reason) == ("simulation", None)


def test_the_cost_counts_the_pilot_and_the_levels_used():
    assert [tail([1] * 4).estimate(target).trainings for target in (1, 2)] == [40, 24]


def test_an_estimate_that_few_repeats_carry_has_collapsed():
    estimate = tail([4, 1, 0, 0, 0, 0]).estimate(1.0)
    assert estimate.effective_repeats == pytest.approx(25 / 17)
    assert estimate.collapsed
    assert "collapsed" in estimate.warnings[0]


def test_a_target_is_not_rounded_to_float32():
    estimate = tail([1] * 4).estimate(1 - 1e-12)
    assert estimate.bits is estimate.standard_error is None
    assert "not reached" in estimate.reason


def test_target_at_inverts_the_estimate():
    assert [tail([1] * 4).target_at(bits) for bits in (1, 2, 3, 4)] == [2, 1, 1, None]


@pytest.mark.parametrize("target", [-1, math.nan, "0.1"])
def test_a_bad_target_is_refused(target):
    with pytest.raises(SettingError, match="target"):
        tail([1] * 4).estimate(target)
