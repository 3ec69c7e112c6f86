import math

import numpy as np
import pytest
from scipy import stats

from biasbound.laws import published_route
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.likelihood import Parameters
from biasbound.laws.published_route import STEPS, bridge, published_tail, sankaran_chernoff


def draw(df, nc, count):
    return np.random.default_rng(0).noncentral_chisquare(df, nc, count) / (df + nc)


def test_scipys_default_fit_stops_far_short_at_many_degrees_of_freedom():
    losses = draw(100_000, 7_000, 300)
    nats, _, converged, exact = bridge(losses, 1e-3)
    truth = GeneralizedChi2(1 / 107_000, 100_000, 7_000).bits(1e-3)
    assert 0.25 * truth < exact.value < 1.3 * truth
    assert converged.scale * math.sqrt(2 * converged.df + 4 * converged.nc) == pytest.approx(
        losses.std(), rel=0.01
    )
    if np.isfinite(stats.ncx2.logpdf(3010, 3000, 10)):
        pytest.skip("this SciPy's density no longer underflows")
    assert nats.value < 0.02 * truth
    assert "short of the largest log-likelihood" in nats.note


@pytest.mark.parametrize(
    ("df", "share", "least", "most"), [(1e5, 1e-3, 0.25, 0.4), (200, 0.2, 0.06, 0.09)]
)
def test_sankaran_and_chernoff_are_low_even_with_the_true_parameters(df, share, least, most):
    nats = -GeneralizedChi2(1 / df, df, 0).logcdf(share)
    assert least < 1 - sankaran_chernoff(Parameters(df, 0, 1 / df), share) / nats < most


def test_sankarans_z_is_the_normal_score_in_the_bulk():
    score = stats.norm.ppf(stats.ncx2.cdf(100, 40, 100))
    assert sankaran_chernoff(Parameters(40, 100, 2), 200) == pytest.approx(score**2 / 2, rel=0.005)


def test_the_authors_tail_turns_to_sankaran_only_where_scipy_underflows():
    law = Parameters(1e4, 100, 1e-4)
    assert published_tail(law, 0.95) == pytest.approx(-stats.ncx2.logcdf(9500, 1e4, 100))
    assert published_tail(law, 1e-3) == sankaran_chernoff(law, 1e-3)
    assert str(published_tail(law, 10)) == "0.0"
    assert sankaran_chernoff(law, 10) > 1000


def test_the_published_figure_is_in_nats_and_each_step_changes_one_thing():
    losses = draw(20, 10, 200)
    nats, bits, converged, exact = steps = bridge(losses, 0.2)
    assert [step.name for step in steps] == list(STEPS)
    assert [step.unit for step in steps] == ["nats", "bits", "bits", "bits"]
    probability = stats.ncx2.cdf(0.2, *stats.ncx2.fit(losses, floc=0))
    assert math.exp(-nats.value) == pytest.approx(probability)
    assert 2**-bits.value == pytest.approx(probability)
    assert converged.value == pytest.approx(exact.value, rel=1e-8)


def test_a_failure_in_scipy_costs_only_its_own_steps(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no optimum")

    monkeypatch.setattr(published_route.stats.ncx2, "fit", fail)
    steps = bridge([*draw(20, 10, 50), math.nan], 0.2)
    assert [math.isnan(step.value) for step in steps] == [True, True, False, False]
    assert "no optimum" in steps[0].note
    assert all("not being finite: 1" in step.note for step in steps)


def test_thinning_and_unusable_losses_are_noted():
    assert "given 50 evenly spaced" in bridge(draw(20, 10, 1_000), 0.2, scipy_limit=50)[0].note
    assert all(math.isnan(s.value) and "constant" in s.note for s in bridge([0.1] * 9, 0.2))
