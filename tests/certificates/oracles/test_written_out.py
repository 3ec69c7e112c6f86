"""`prove` against the formulas of docs/proofs.md."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from biasbound.certificates.grid import Setting
from biasbound.certificates.norms import MatrixNorms
from biasbound.certificates.oracles.registry import oracle_class
from biasbound.certificates.sample import Activations


def g(x):
    return stats.norm.pdf(x) - abs(x) * stats.norm.sf(abs(x))


def test_the_gradient_oracles_q_is_the_documented_formula(learned):
    hidden_noise, s, p, r = 0.12, 0.04, 0.2, 2e-4
    network, y = learned.network, learned.y[:50].numpy()
    points = Activations.of(network, learned.x[:50], learned.y[:50])
    before, h = (values.numpy()[:, None] for values in points.hidden)
    weight = network.weights[-1].numpy()
    (classes, d), c = weight.shape, weight[y, None] - weight
    sigma = hidden_noise * np.sqrt((before.clip(0) ** 2).sum(2) + 1)
    x = h / sigma[..., None]
    tent = 0.182 * ((3 - abs(x)).clip(0) + g(x - 3) + g(x + 3) - 2 * g(x))
    losses = c.clip(0) * (tent - g(x)) + (-c).clip(0) * g(x) + s / math.sqrt(math.pi) * tent
    mu = points.gaps.numpy() - sigma * losses.sum(2)
    slopes = np.where(abs(x) <= 3 + 3 * stats.norm.isf(r / (8 * d)), 1.182, x > 0)
    limit = math.sqrt(2 * math.log(4 * classes / r))
    n = np.sqrt(((c**2 + 2 * s**2) * slopes**2).sum(2))
    length = np.sqrt((h.clip(0) ** 2).sum(2) + 1 + d * sigma**2) + 2 * sigma * limit
    scale = np.hypot(sigma * (n + 3 * 1.182 * math.sqrt(2) * s * limit), math.sqrt(2) * s * length)
    ramp = (optimize.brentq(lambda t: g(t) - p + r, 0, 9) + 1 - mu / scale).clip(-30)
    expected = (r + (ramp.clip(0) + g(ramp)).sum(1)).clip(max=1)
    assert ((expected > 0.01) & (expected < 1)).any()
    verdict = oracle_class("gradient")(network).prove(points, Setting((0.0, hidden_noise, s), p))
    assert verdict.q.numpy() == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("name", ["global", "sparse", "per-input"])
def test_each_point_is_cleared_at_its_own_q_whatever_the_estimate(name, learned, monkeypatch):
    monkeypatch.setattr(MatrixNorms, "estimate", lambda self, rows, columns: 0 * rows.sum(1))
    oracle = oracle_class(name)(learned.network)
    points, seen = Activations.of(learned.network, learned.x[:100], learned.y[:100]), set()
    for scale in np.geomspace(4e-3, 2e-2, 8):
        setting = Setting((scale,) * 3, p=0.1)
        q = oracle.prove(points, setting).q
        for value in q[q < 1].unique().tolist():
            assert oracle.clears(points[q == value], setting, value, "tight").all()
            seen.add(value)
    assert len(seen) > 2
