import math

import mpmath
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from biasbound.certificates.grid import LEVELS, MISS_RATES, Setting, grid_size
from biasbound.certificates.inequality import binomial_bound, kl_inverse


def exact_kl(a, b):
    with mpmath.workdps(60):
        a, b = mpmath.mpf(a), mpmath.mpf(b)
        return sum(u * mpmath.log(u / v) for u, v in ((a, b), (1 - a, 1 - b)) if u)


@given(st.floats(0, 1), st.floats(1e-9, 50))
@example(0.0, 1e-9)
@example(0.5, 1e-9)
@example(1.0, 1.0)
def test_kl_inverse_is_rounded_up_and_close(a, c):
    b = kl_inverse(a, c)
    assert a <= b <= 1
    assert b == 1 or exact_kl(a, b) >= c
    assert b - 1e-8 <= a or exact_kl(a, b - 1e-8) <= c


def test_infinite_complexity_gives_one():
    assert kl_inverse(0.1, math.inf) == 1


@given(st.integers(0, 500), st.integers(1, 50_000), st.floats(1e-12, 0.5))
def test_binomial_bound_leaves_delta_in_the_tail(errors, correct, delta):
    bound = binomial_bound(errors, errors + correct, delta)
    assert stats.binom.cdf(errors, errors + correct, bound) <= delta
    assert stats.binom.cdf(errors, errors + correct, bound * (1 - 1e-6)) >= delta


def test_the_union_bound_counts_every_setting_that_can_be_built():
    built = {
        Setting.on_grid([level], index)
        for level in (None, *LEVELS)
        for index in range(len(MISS_RATES))
    }
    assert len(built) == grid_size(1)
    assert grid_size(3) == grid_size(1) ** 3 // len(MISS_RATES) ** 2
    with pytest.raises(IndexError):
        Setting.on_grid([LEVELS[-1] + 1], 0)


def test_a_layer_without_noise_is_free_only_at_the_prior():
    setting = Setting((0.0, 0.5), p=0.1)
    assert setting.kl([0.0, 3.0]) == pytest.approx(18)
    assert setting.kl([1e-300, 3.0]) == math.inf
