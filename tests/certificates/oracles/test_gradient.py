"""The gradient oracle against a simulation of its alarm, as docs/proofs.md defines it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from biasbound.certificates.grid import Setting
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.oracles import gradient_terms
from biasbound.certificates.oracles.gradient import GradientOracle
from biasbound.certificates.oracles.output_noise import log_silence, silence
from biasbound.certificates.oracles.tails import smoothing_gain
from biasbound.certificates.sample import Activations
from biasbound.support.errors import ModelError

DRAWS, UNITS = 3000, 100
SAMPLING_ERROR = 4 * 0.5 / math.sqrt(DRAWS)
SETTINGS = [Setting(noise, p=0.2) for noise in [(1.0, 0.0), (1.0, 0.003), (0.01, 0.05), (0.0, 0.1)]]


def simulated_alarm(h, weight, bias, setting, tent_slope=0.182):
    """The alarm's mean at a point of class 0 and length 1, whose hidden layer has inputs h."""
    (sigma, s), p, (classes, units) = setting.noise, setting.p, weight.shape
    rng = np.random.default_rng(0)
    t = h + sigma * rng.standard_normal((DRAWS, 1, units))
    noisy = np.c_[weight, bias] + s * rng.standard_normal((DRAWS, classes, units + 1))
    differences = noisy[:, :1] - noisy[:, 1:]
    c, gaps = differences[..., :-1], differences[..., -1]
    gaps = gaps + (c * t.clip(0)).sum(2)
    length = np.sqrt((t.clip(0) ** 2).sum(2) + 1)
    if not sigma:
        return (gaps <= stats.norm.isf(p) * math.sqrt(2) * s * length).any(1).mean()
    entry_limit = stats.norm.isf(2e-4 / (8 * units))
    norm_limit = math.sqrt(2 * math.log(4 * classes / 2e-4))
    statistic = gaps - (c.clip(0) * tent_slope * (3 * sigma - abs(t)).clip(0)).sum(2)
    slopes = np.where(abs(t) <= (3 + 2 * entry_limit) * sigma, 1.182, t > 0)
    gradient = np.linalg.norm(c * slopes, axis=2) + 2 * math.sqrt(2) * s * 1.182 * norm_limit
    scale = np.hypot(sigma * gradient, math.sqrt(2) * s * (length + sigma * norm_limit))
    start = optimize.brentq(lambda a: stats.norm.pdf(a) - a * stats.norm.sf(a) - p + 2e-4, 0, 9)
    return (start + 1 - statistic / scale).clip(0, 1).max(1).mean()


def proved(h, weight, bias, setting, device="cpu"):
    network = ReluNetwork([h[:, None], weight], [None, bias]).to(device)
    points = Activations.of(network, torch.ones(1, 1), torch.zeros(1, dtype=torch.long))
    return float(GradientOracle(network).prove(points, setting).q)


def layer(kind, margin):
    """Hidden pre-activations, and output weights and biases that give class 0 this margin."""
    rng = np.random.default_rng(1)
    h = {
        "at the threshold": np.zeros(UNITS),
        "beside it": np.full(UNITS, 1.5),
        "spread": 3 * rng.standard_normal(UNITS),
        "far": rng.choice([-40.0, 40.0], UNITS),
    }[kind[0]]
    weight = np.zeros((3, UNITS))
    weight[0] = {"+": 0.1, "-": -0.1, "mixed": 0.1 * rng.standard_normal(UNITS)}[kind[1]]
    return h, weight, np.array([margin, 0, -1]) - weight @ h.clip(0)


KINDS = [
    ("at the threshold", "+"),
    ("at the threshold", "-"),
    ("beside it", "+"),
    ("spread", "mixed"),
    ("far", "mixed"),
]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_alarm_catches_a_network_that_only_just_errs(kind, setting):
    assert simulated_alarm(*layer(kind, 0.0), setting) >= 1 - setting.p - SAMPLING_ERROR


def test_without_its_tent_the_alarm_misses():
    assert simulated_alarm(*layer(KINDS[0], 0.0), SETTINGS[0], tent_slope=0) < 0.1


def shortfall(kind, setting, device="cpu"):
    """How far the simulated mean passes q, at the margin where q is 0.15."""
    margin = optimize.brentq(
        lambda m: proved(*layer(kind, m), setting, device) - 0.15, 0, 1e3, rtol=1e-3
    )
    return simulated_alarm(*layer(kind, margin), setting) - 0.15


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_q_bounds_the_simulated_alarm(kind, setting, device):
    assert shortfall(kind, setting, device) <= SAMPLING_ERROR


@pytest.mark.parametrize("setting", [SETTINGS[0], SETTINGS[2], SETTINGS[3]])
def test_q_is_close_where_no_unit_is_near_its_threshold(setting):
    assert shortfall(KINDS[-1], setting) > -0.06


@pytest.mark.parametrize(
    ("term", "factor", "kind"),
    [("shift", 0.5, KINDS[1]), ("shift", 0.5, KINDS[2]), ("gradient_square", 0.25, KINDS[-1])],
)
def test_the_simulation_catches_a_halved_term(term, factor, kind, monkeypatch):
    honest = gradient_terms.hidden_terms

    def halved(*arguments):
        terms = honest(*arguments)
        return terms._replace(**{term: factor * getattr(terms, term)})

    monkeypatch.setattr(gradient_terms, "hidden_terms", halved)
    assert shortfall(kind, SETTINGS[0]) > SAMPLING_ERROR


@pytest.mark.parametrize("x", [0.0, 0.01, -0.7, 2.0, -3.0, 6.0])
def test_the_tent_outweighs_the_smoothing_gain_and_both_match_quadrature(x):
    def mean(function, low, high):
        return integrate.quad(lambda t: function(t) * math.exp(-((t - x) ** 2) / 2), low, high)[0]

    root = math.sqrt(2 * math.pi)
    gain = mean(lambda t: t, 0, 20) / root - max(x, 0)
    tent = 0.182 * (mean(lambda t: 3 + t, -3, 0) + mean(lambda t: 3 - t, 0, 3)) / root
    point = torch.tensor(x, dtype=torch.float64)
    assert smoothing_gain(point) == pytest.approx(gain, abs=1e-10)
    assert gradient_terms.mean_tent(point, smoothing_gain(point)) == pytest.approx(tent, abs=1e-10)
    assert tent > gain


@pytest.mark.parametrize("classes", [3, 20])
def test_hidden_terms_against_the_sums_written_out(classes, device):
    torch.manual_seed(0)
    h, weight = 10 * torch.randn(30, 12).double(), torch.randn(classes, 12).double()
    labels, sigma = torch.randint(classes, (30,)), torch.full((30, 1), 0.5).double()
    terms = gradient_terms.hidden_terms(*(v.to(device) for v in (h, sigma, weight, labels)))
    c, gain = weight[labels, None] - weight, smoothing_gain(h / 0.5)[:, None]
    tent = gradient_terms.mean_tent(h[:, None] / 0.5, gain)
    shift = 0.5 * (c.relu() * (tent - gain) + (-c).relu() * gain).sum(2)
    near = h.abs() <= 0.5 * (3 + 3 * stats.norm.isf(2e-4 / 96))
    slopes = torch.where(near, 1.182, (h > 0).double())[:, None]
    torch.testing.assert_close(terms.shift.cpu(), shift)
    torch.testing.assert_close(terms.gradient_square.cpu(), (c * slopes).square().sum(2))


@given(st.lists(st.floats(-4, 8), min_size=1, max_size=9), st.sampled_from([0.001, 0.2, 0.5]))
def test_silence_is_just_below_its_integral(scores, p):
    shifted = math.sqrt(2) * (np.array(scores) - stats.norm.isf(p))
    exact = integrate.quad(
        lambda z: special.ndtr(shifted + z).prod() * math.exp(-z * z / 2), -10, 10, epsabs=1e-12
    )[0] / math.sqrt(2 * math.pi)
    rows = torch.tensor([[math.inf, *scores]], dtype=torch.float64)
    assert exact - 0.02 * (1 - exact) - 1e-8 <= silence(rows, p) <= exact + 1e-11
    assert log_silence(rows, p).exp() <= exact + 1e-11


def test_the_cost_does_not_grow_with_the_width():
    def q(units):
        h, weight = np.resize([40.0, -40.0], units), np.zeros((2, units))
        weight[0] = units**-0.5
        return proved(h, weight, np.array([2.5, 0]) - weight @ h.clip(0), SETTINGS[0])

    assert q(10) == pytest.approx(q(10_000), rel=1e-3)
    assert q(10) < 0.02


def test_noise_in_an_earlier_layer_is_refused(learned):
    points = Activations.of(learned.network, learned.x, learned.y)
    with pytest.raises(ModelError, match=r"layer 1 of 3.*per-input"):
        GradientOracle(learned.network).prove(points, Setting((0.1, 0.1, 0.1), p=0.1))
