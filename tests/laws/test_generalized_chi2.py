import math
import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from benchmarks import tails
from biasbound.laws.density import ncx2_logpdf
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.support.errors import BiasboundError

terms = st.lists(
    st.tuples(st.floats(-16, 0), st.floats(0.01, 1e4), st.floats(0, 1e4)), min_size=1, max_size=6
)


def law_of(terms):
    exponents, df, nc = np.transpose(terms)
    return GeneralizedChi2(10**exponents, df, nc)


@pytest.mark.parametrize("family", tails.FAMILIES)
def test_logcdf_agrees_with_mpmath(family):
    assert tails.worst_error(family, cases=4, seed=1)[0] < 1e-10


@pytest.mark.parametrize("x", [0.01, 9.0, 90.0])
def test_the_two_references_agree(x):
    law = ([1, 3], [1, 2], [4, 0.5], x)
    assert tails.series_logcdf(*law) == pytest.approx(tails.quadrature_logcdf(*law), rel=1e-14)


@pytest.mark.parametrize("x", [20.0, 60.0, 150.0])
def test_a_heavy_term_with_almost_no_freedom_sets_the_upper_tail(x):
    law = ([5, 1], [1e-11, 3], [0, 1])
    expected = tails.series_logcdf(*law, x)
    assert GeneralizedChi2(*law).logcdf(x) == pytest.approx(expected, rel=1e-10, abs=0)


def test_values_at_which_scipy_underflows():
    law = GeneralizedChi2(1, 10, 500)
    assert law.logcdf(10) == pytest.approx(tails.series_logcdf([1], [10], [500], 10), rel=1e-12)
    assert law.logcdf(10) == pytest.approx(-197.15, abs=0.01)
    expected = mpmath_logpdf(3010, 3000, 10)
    assert GeneralizedChi2(1, 3000, 10).logpdf(3010) == pytest.approx(expected, rel=1e-12)


def test_a_million_bits_from_ten_thousand_weights():
    with mp.workdps(30):
        expected = -float(mp.log(mp.gammainc(50_000, 0, 0.005, regularized=True), 2))
    assert expected > 1e6
    assert GeneralizedChi2(np.ones(10_000), 10, 0).bits(0.01) == pytest.approx(expected, rel=1e-12)


def mpmath_logpdf(x, df, nc):
    with mp.workdps(40):
        x, shape, nc = mp.mpf(x), mp.mpf(df) / 2, mp.mpf(nc)
        central = (shape - 1) * mp.log(x / 2) - x / 2 - mp.loggamma(shape) - mp.log(2)
        return float(central - nc / 2 + mp.log(mp.hyp0f1(shape, nc * x / 4, maxterms=10**6)))


@pytest.mark.parametrize("df", [1e-7, 1, 9, 80, 84, 1e6])
@pytest.mark.parametrize("nc", [0, 1e-7, 3, 41, 2000])
def test_density_agrees_with_mpmath(df, nc):
    x = (df + nc + 1) * np.array([1e-9, 0.1, 0.9, 1.0, 3.0])
    expected = [mpmath_logpdf(point, df, nc) for point in x]
    np.testing.assert_allclose(ncx2_logpdf(x, df, nc), expected, rtol=1e-10, atol=1e-10)


def test_density_of_a_sum_integrates_to_its_cdf():
    law = GeneralizedChi2([1, 0.2, 1e-9], [1, 3, 2], [2, 0, 1e9], offset=-1)
    area = integrate.fixed_quad(lambda x: np.exp(law.logpdf(x)), 2, 12, n=30)[0]
    assert area == pytest.approx(np.diff(np.exp(law.logcdf([2, 12])))[0], rel=1e-10)


@given(terms, st.floats(-30, 1), st.floats(1e-3, 5))
def test_the_cdf_rises_and_complements_the_upper_tail(terms, log_share, step):
    law = law_of(terms)
    x = law.mean * math.exp(log_share)
    assert -math.inf < law.logcdf(x) <= law.logcdf(x * (1 + step)) <= 0
    assert np.logaddexp(law.logcdf(x), law.logsf(x)) == pytest.approx(0, abs=1e-14)


@given(terms, st.floats(-10, 0.5), st.integers(-200, 200))
def test_units_and_the_splitting_of_terms_do_not_matter(terms, log_share, exponent):
    law, unit = law_of(terms), 10.0**exponent
    halves = GeneralizedChi2(*(np.tile(v, 2) for v in (law.weights * unit, law.df / 2, law.nc / 2)))
    x = law.mean * math.exp(log_share)
    assert halves.logcdf(x * unit) == pytest.approx(law.logcdf(x), rel=1e-9, abs=1e-300)


@given(terms, st.floats(0.1, 0.999))
def test_quantile_inverts_the_cdf(terms, p):
    law = law_of(terms)
    assert law.logcdf(law.quantile(p)) == pytest.approx(math.log(p), rel=1e-8)


def test_the_floor_zero_weights_and_shapes():
    law = GeneralizedChi2([0, 2], [5, 2], [7, 0], offset=1)
    assert law.logcdf([-math.inf, 0, 1, math.inf]).tolist() == [-math.inf] * 3 + [0]
    assert law.logsf(9) == pytest.approx(-2)
    assert (law.mean, law.variance) == (5, 16)
    assert type(law.bits(2)) is float
    assert law.bits(np.full((2, 3), 2.0)).shape == (2, 3)
    assert GeneralizedChi2(0, 1, 0, offset=3).bits([2, 3]).tolist() == [math.inf, 0]
    assert GeneralizedChi2(1, 0, 6).logcdf([0, 1e-200]) == pytest.approx([-3, -3])


@pytest.mark.parametrize(("size", "count"), [(3, 20_000), (600, 20_000)], ids=["sums", "inversion"])
def test_samples_follow_the_law(size, count):
    weights = np.arange(1.0, size + 1) ** -2
    df, nc = np.resize([0.3, 1, 4], size), np.resize([2, 0.5, 0], size)
    law = GeneralizedChi2(weights, df, nc, offset=1)
    draws = law.sample(count, seed=0)
    direct = 1 + np.random.default_rng(1).noncentral_chisquare(df, nc, (5_000, size)) @ weights
    assert stats.ks_2samp(draws, direct).pvalue > 0.01
    assert draws.mean() == pytest.approx(law.mean, abs=4 * math.sqrt(law.variance / count))
    assert np.array_equal(draws, law.sample(count, seed=0))
    assert not np.array_equal(draws, law.sample(count, seed=1))


def test_sampling_by_inversion_is_exact_draw_by_draw():
    draws = GeneralizedChi2(np.ones(10_000), 1, 0).sample(100_000, seed=3)
    scores = np.random.default_rng(3).standard_normal(100_000)
    np.testing.assert_allclose(stats.norm.ppf(stats.chi2.cdf(draws, 10_000)), scores, atol=1e-8)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: GeneralizedChi2([1, -1], 1, 0), r"weights\[1\]"),
        (lambda: GeneralizedChi2([1, 1], [1, 1, 1], 0), "one length"),
        (lambda: GeneralizedChi2(1, 1, math.nan), "finite"),
        (lambda: GeneralizedChi2([[1]], 1, 0), "flat"),
        (lambda: GeneralizedChi2(1, 1, 0, offset=math.inf), "offset"),
        (lambda: GeneralizedChi2(1, 1, 0).bits(math.nan), "target"),
        (lambda: GeneralizedChi2(1, 1, 0).logcdf("1"), "real number"),
        (lambda: GeneralizedChi2(1, 1, 0).quantile(1), "between 0 and 1"),
        (lambda: GeneralizedChi2(1, 1, 0).sample(0), "count"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(BiasboundError, match=cause):
        call()


def test_laws_do_not_load_torch():
    modules = "stored", "published_route", "estimator_error", "upper_bound"
    imports = "; ".join(f"import biasbound.laws.{module}" for module in modules)
    code = f"{imports}; import sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
