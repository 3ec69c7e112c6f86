import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from benchmarks.fit_coverage import coverage
from biasbound.laws.density import ncx2_logpdf
from biasbound.laws.fit import fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.likelihood import Likelihood, Parameters, parameters_with
from biasbound.support.errors import DataError, SettingError


def draw(df, nc, count=100, seed=0):
    return np.random.default_rng(seed).noncentral_chisquare(df, nc, count)


def scipy_log_likelihood(losses, df, nc, scale, censored=0):
    observed = np.sort(losses)[: len(losses) - censored]
    law = stats.ncx2(df, nc, scale=scale)
    return law.logpdf(observed).sum() + censored * law.logsf(observed[-1])


@given(st.floats(0, 6), st.sampled_from([0, 0.1, 1, 30]), st.integers(6, 300), st.integers(0, 999))
def test_the_fit_is_at_least_as_likely_as_the_truth_and_the_moments(log_df, ratio, count, seed):
    df = 10**log_df
    losses = draw(df, ratio * df, count, seed)
    fit = fit_losses(losses)
    assert fit.log_likelihood == pytest.approx(fit.logpdf(losses).sum(), abs=1e-6)
    assert fit.log_likelihood >= ncx2_logpdf(losses, df, ratio * df).sum()
    assert fit.log_likelihood >= fit_losses(losses, "moments").log_likelihood


@pytest.mark.parametrize(("df", "nc", "censor"), [(1, 4, 0), (30, 9, 0), (2, 1, 0.5), (90, 9, 0.1)])
def test_another_optimiser_on_scipys_likelihood_finds_nothing_better(df, nc, censor):
    losses = draw(df, nc)
    fit = fit_losses(losses, censor=censor)
    assert fit.censored == 100 * censor
    ours = scipy_log_likelihood(losses, fit.df, fit.nc, fit.scale, fit.censored)
    assert fit.log_likelihood == pytest.approx(ours, abs=1e-6)
    other = optimize.minimize(
        lambda logs: -scipy_log_likelihood(losses, *np.exp(logs), fit.censored),
        np.log([df, nc, 1]),
        method="L-BFGS-B",
    )
    assert ours >= -other.fun - 1e-6


def test_both_boundaries_are_reached():
    levels = (np.arange(100) + 0.5) / 100
    skewed, symmetric = stats.lognorm.ppf(levels, 0.3), stats.norm.ppf(levels, 1, 0.1)
    gamma_shape = stats.gamma.fit(skewed, floc=0)[0]
    assert (fit_losses(skewed).df, fit_losses(skewed).nc) == pytest.approx((2 * gamma_shape, 0))
    assert fit_losses(symmetric).df < 1e-5


@pytest.mark.parametrize("df", [0.5, 1e5])
def test_many_losses_are_compressed_without_changing_the_likelihood(df):
    losses = np.sort(draw(df, 3, 100_000))
    direct = ncx2_logpdf(losses / 1.01, df, 3).sum() - len(losses) * math.log(1.01)
    assert Likelihood(losses).at(Parameters(df, 3, 1.01)) == pytest.approx(direct, abs=1e-5)


def test_moments_match_the_samples():
    losses = draw(4, 6, 5_000)
    fit = fit_losses(losses, "moments")
    expected = losses.mean(), losses.var(), stats.skew(losses)
    assert stats.ncx2.stats(fit.df, fit.nc, scale=fit.scale, moments="mvs") == pytest.approx(
        expected
    )


@pytest.mark.parametrize("unit", [1e-200, 1e-11, 1e200])
def test_the_unit_of_the_losses_does_not_matter(unit):
    losses = draw(50, 20)
    plain, scaled = fit_losses(losses).estimate(10), fit_losses(losses * unit).estimate(10 * unit)
    assert (scaled.bits, scaled.low, scaled.high) == pytest.approx(
        (plain.bits, plain.low, plain.high), rel=1e-3
    )


@pytest.mark.parametrize(("df", "nc", "target"), [(1, 10, 0.01), (200, 20, 40), (20, 0, 19)])
def test_the_interval_spans_the_likelihood_region(df, nc, target):
    """Against the region's edge, traced by root finding along rays on SciPy's density."""
    losses = draw(df, nc, 30)
    fit = fit_losses(losses)
    floor = fit.log_likelihood - 15 * math.log1p(stats.f.ppf(0.95, 1, 28) / 28)
    mean, spread = fit.mean, fit.variance / fit.mean**2

    def law(radius, angle, share):
        shifts = radius * np.array([math.cos(angle) * math.sqrt(spread), math.sin(angle) * 1.4])
        return parameters_with(*np.exp(shifts) * [mean, spread], share)

    def slack(*point):
        return scipy_log_likelihood(losses, *law(*point)) - floor

    edge = []
    for share in (0, 0.5, 0.8, 1 - 1e-9):
        for angle in np.linspace(0, 2 * math.pi, 24, endpoint=False):
            if slack(0, angle, share) > 0:
                radius = optimize.brentq(slack, 0, 0.8, args=(angle, share), xtol=1e-4)
                df, nc, scale = law(radius, angle, share)
                edge.append(GeneralizedChi2(scale, df, nc).bits(target))
    low, high = fit.interval(target)
    assert 0.97 * min(edge) < low < 1.001 * min(edge)
    assert 0.999 * max(edge) < high < 1.03 * max(edge)


def test_intervals_cover_the_true_bits():
    results = [coverage(df, nc, trials=8) for df, nc in [(1, 2), (200, 20), (1e6, 1e7)]]
    assert min(result["gain"] for result in results) >= 0
    assert (np.mean([result["covered"] for result in results], axis=0) >= 0.85).all()
    assert max(result["ratio"].max() for result in results) <= 7


def test_the_interval_covers_every_split_that_the_sample_allows():
    """Two laws that 100 losses cannot tell apart differ threefold in the far tail."""
    losses = draw(1e4, 0) / 1e4
    laws = [parameters_with(losses.mean(), losses.var(), share) for share in (0, 1)]
    likelihoods = [Likelihood(np.sort(losses)).at(law) for law in laws]
    central, non_central = (GeneralizedChi2(s, df, nc).bits(1e-3) for df, nc, s in laws)
    assert abs(likelihoods[0] - likelihoods[1]) < 0.1
    assert central > 3 * non_central
    estimate = fit_losses(losses).estimate(1e-3)
    assert estimate.low < non_central < central < estimate.high
    assert (estimate.extrapolated, estimate.count, estimate.count_bits) == (True, 0, math.inf)


def test_inside_the_sample_the_count_stands_beside_the_fit():
    losses = draw(20, 5)
    estimate = fit_losses(losses).estimate(np.sort(losses)[24])
    assert (estimate.extrapolated, estimate.count, estimate.count_bits) == (False, 25, 2)
    assert estimate.low < 2 < estimate.high
    assert estimate.warnings == ()
    beyond = fit_losses(losses).estimate(1e6)
    assert (beyond.bits, beyond.low, beyond.high, beyond.extrapolated) == (0, 0, 0, True)


def test_a_wrong_family_is_reported():
    losses = np.concatenate([draw(900, 0, 15), 3 * draw(900, 0, 25, seed=1)])
    fit = fit_losses(losses)
    assert fit.ks_distance == pytest.approx(
        stats.kstest(losses, stats.ncx2(fit.df, fit.nc, scale=fit.scale).cdf).statistic, abs=1e-4
    )
    assert fit.ks_p_value(draws=19) == 0.05
    assert "poorly" in fit.estimate(100).warnings[0]
    more = fit_losses(np.repeat(losses, 10))
    assert "plain count" in more.estimate(np.sort(losses)[14]).warnings[-1]
    assert fit_losses(draw(900, 0, 40)).ks_p_value(draws=19) > 0.05


def test_bits_that_stop_growing_are_flagged():
    fit = fit_losses(stats.norm.ppf((np.arange(20) + 0.5) / 20, 1, 0.4))
    assert fit.bits(1e-9) == pytest.approx(fit.nc / 2 / math.log(2))
    assert any("df is near 0" in warning for warning in fit.estimate(1e-6).warnings)
    assert fit.estimate(0.1).warnings == ()


def test_censored_losses_have_no_say_beyond_their_number():
    losses = np.sort(draw(200, 0))
    spoilt = np.append(losses[:95], 50 * losses[95:])
    assert fit_losses(spoilt, censor=0.05).bits(40) == fit_losses(losses, censor=0.05).bits(40)
    assert fit_losses(spoilt).bits(40) < 0.1 * fit_losses(spoilt, censor=0.05).bits(40)


def test_leave_one_out_finds_the_range_of_every_refit():
    losses = draw(100, 0, 30)
    bits = [fit_losses(np.delete(losses, index)).bits(20) for index in range(30)]
    assert fit_losses(losses).leave_one_out(20) == pytest.approx((min(bits), max(bits)), rel=0.01)


@pytest.mark.parametrize(
    "losses",
    [[1, 1, 1, 1, 1, 2], [1e-9, 1, 2, 3, 4, 1e9], 1 + 1e-5 * np.arange(50), np.c_[draw(3, 0, 8)]],
    ids=["ties", "wide", "narrow", "column"],
)
@pytest.mark.parametrize("share", [1e-6, 1e4])
def test_awkward_losses_give_an_ordered_interval(losses, share):
    estimate = fit_losses(losses, censor=0.1).estimate(share * np.median(losses))
    assert 0 <= estimate.low <= estimate.bits <= estimate.high < math.inf


@pytest.mark.parametrize(
    ("losses", "cause"),
    [
        ([], "too few"),
        ([1, 2, 3, 4, 5], "too few"),
        ([0.1] * 20, "constant"),
        ([*range(1, 9), -1], "negative"),
        ([*range(1, 9), 0], "exactly 0"),
        ([*range(1, 9), math.nan], "finite"),
        ([*range(1, 9), math.inf], "finite"),
        (np.ones((4, 4)), "flat"),
        (["a"] * 9, "real numbers"),
    ],
)
def test_bad_losses_name_their_cause(losses, cause):
    with pytest.raises(DataError, match=cause):
        fit_losses(losses)


@pytest.mark.parametrize(
    "options", [{"method": "em"}, {"censor": 0.6}, {"method": "moments", "censor": 0.1}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(SettingError):
        fit_losses(draw(5, 5), **options)
