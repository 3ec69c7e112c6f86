import math
from itertools import combinations

import numpy as np
import pytest
import torch

from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.study.reduced_norms import ReducedNorms
from biasbound.studies.bounds.stable_zeros import StableZeros, layer_epsilons
from biasbound.studies.bounds.theorem13 import BABELS, EPSILONS, ROW_NORMS, Theorem13
from biasbound.support.errors import DataError, ModelError


def case(hidden, points, distance, device="cpu"):
    """A network that labels its own points, and a prior at about `distance` from it."""
    rng, widths = np.random.default_rng(0), [3, *hidden, 2]
    weights = [rng.normal(size=shape) for shape in zip(widths[1:], widths, strict=False)]
    prior = ReluNetwork([w + distance * rng.normal(size=w.shape) for w in weights])
    network = ReluNetwork(weights).to(device)
    x = torch.nn.functional.normalize(torch.tensor(rng.normal(size=(points, 3)), device=device))
    return network, prior, x, network.pre_activations(x)[-1].argmax(1)


def by_the_statement(network, prior, x, y, sparsity, epsilons, settings):
    """The theorem line by line, with its norms from all column sets."""
    weights, m, K = [w.cpu().numpy() for w in network.weights], len(y), len(sparsity)
    n, d, a = [0, *sparsity, 0], network.widths, x.cpu().numpy()
    zeta, g, kl, total, radii = 1.001, 0.0, 0.0, 4 * (K + 1) / (math.sqrt(m) - 1), []
    for k, (W, eps) in enumerate(zip(weights, epsilons, strict=True), 1):
        sets = [list(J) for J in combinations(range(d[k - 1]), d[k - 1] - n[k - 1])]
        A = np.max([np.abs(W[:, J] @ W[:, J].T) for J in sets], axis=0)
        others = [sorted(np.delete(A[j], j))[n[k] :] for j in range(d[k])]
        xi = min(v for v in ROW_NORMS if v >= math.sqrt(A.diagonal().max()))
        eta = min(v for v in BABELS if v >= max(map(sum, others)) / A.diagonal().max())

        def spread(rows, columns, k=k):
            count = math.comb(d[k], rows) * math.comb(d[k - 1], columns) * (K + 1) * math.sqrt(m)
            roots = math.sqrt(d[k] - rows) + math.sqrt(d[k - 1] - columns)
            return roots + math.sqrt(2 * math.log(count))

        terms = [math.sqrt(1 + eta) / spread(n[k], n[k - 1]), 1 / spread(d[k] - 1, n[k - 1])]
        s = eps * xi * (min(terms) if k <= K else terms[1])
        kl += ((W - prior.weights[k - 1].numpy()) ** 2).sum() / (2 * s**2)
        total += math.sqrt((4 * kl + 2 * math.log(2 * m * (K + 1) * settings / 0.05)) / (m - 1))
        g, h = (1 + g) * (1 + eps) - 1, a @ W.T
        if k <= K:
            r = np.maximum(0, np.sort(-h / (xi * zeta))[:, -n[k]]) if n[k] else np.full(m, np.inf)
            radii.append((r, g))
            total += sum(np.any([r < c * g for r, g in radii], axis=0).mean() for c in (1, 3))
        zeta, a = zeta * xi * (math.sqrt(1 + eta) if k <= K else 1), np.maximum(h, 0)
    return total + np.mean(np.abs(h[:, 0] - h[:, 1]) < 4 * zeta * g)


def test_memorised_random_labels_get_no_bound():
    rng = np.random.default_rng(0)
    y = torch.tensor(rng.integers(2, size=1000))
    # Each point has an input of its own, so the weights can hold its label.
    network = ReluNetwork([torch.eye(2)[y].T, torch.eye(2)])
    zeros = StableZeros(network, torch.eye(1000), y, 1)
    assert Theorem13(zeros, None, 0.05).best().value > 1
    # Only the KL term stands in the way: with none, the value would pass for a bound.
    assert Theorem13(zeros, network, 0.05).best().value < 0.9


def by_trying_each_count(network, x, epsilon):
    """For one point. The last hidden layer's eps is `epsilon`, and the one before it has half."""
    counts, zeta, growth, columns = [], 1.001, 1.0, 0
    for k, values in enumerate(network.pre_activations(x[None])[:-1]):
        norms = ReducedNorms(network.weights[k], [columns])
        growth *= 1 + epsilon / (len(network.weights) - 1 - k)
        radii = (-values[0]).sort(descending=True).values / (norms.row_norm(columns) * zeta)
        rows = max(n for n in range(len(radii)) if n == 0 or radii[n - 1] >= 3 * (growth - 1))
        zeta, columns = zeta * norms.spectral(rows, columns), rows
        counts.append(rows)
    return counts


@pytest.mark.parametrize("hidden", [[6], [7, 5], [1, 4]])
def test_each_point_takes_the_most_zeros_that_are_stable(hidden, device):
    network, _, x, y = case(hidden, 25, 0, device)
    zeros, epsilons = StableZeros(network, x, y, 1.001), [1e-4, 0.03, 0.2]
    expected = [[by_trying_each_count(network, point, e) for e in epsilons] for point in x]
    np.testing.assert_array_equal(zeros.counts(epsilons), np.transpose(expected, (2, 0, 1)))
    assert np.any(np.diff(expected, axis=1))
    widths = np.array(network.widths)
    kept = widths - np.pad(np.array(expected)[:, 1], ((0, 0), (1, 1)))
    ratios = (kept[:, 1:] * kept[:, :-1]).sum(1) / (widths[1:] @ widths[:-1])
    np.testing.assert_allclose(zeros.ratios(0.03), ratios)


def test_the_search_gives_the_least_of_the_published_formula_at_its_quantiles(device):
    network, prior, x, y = arguments = case([7, 7], 400, 1e-6, device)
    zeros = StableZeros(network, x, y, 1.001)
    theorem, settings = Theorem13(zeros, prior, 0.05), 49 * 129**3 * 65**2 * 7 * 7
    epsilon = EPSILONS[24]
    counts = np.sort(zeros.counts([epsilon])[:, :, 0])
    expected = {tuple(counts[:, math.floor(399 * share)]) for share in (0, 0.001, 0.01, 0.03, 0.1)}
    assert {sparsity for e, sparsity in theorem.proposed if e == epsilon} == expected != {(0, 0)}
    for sparsity in expected:
        value = by_the_statement(*arguments, sparsity, layer_epsilons(epsilon, 3), settings)
        assert theorem.at(sparsity, layer_epsilons(epsilon, 3)).value == pytest.approx(value)
        assert theorem.best().value <= value + 1e-6
    for bound in (theorem.best(), dense := theorem.without_sparsity()):
        value = by_the_statement(*arguments, bound.sparsity, bound.epsilons, settings)
        assert bound.value == pytest.approx(value)
    assert dense.sparsity == [0, 0]


def test_a_network_that_shrank_to_zero_gets_a_vacuous_bound():
    network, _, x, y = case([4, 4], 50, 0)
    zero = ReluNetwork([0 * weight for weight in network.weights])
    assert Theorem13(StableZeros(zero, x, y, 1.001), None, 0.05).best().margin_error == 1


def test_the_searchs_assumptions_are_checked():
    network, _, x, y = case([4], 50, 0.1)
    with pytest.raises(DataError, match="longer"):
        StableZeros(network, 2 * x, y, 1.001)
    with pytest.raises(ModelError, match="biases"):
        StableZeros(ReluNetwork(network.weights, [torch.ones(4), None]), x, y, 1.001)
    with pytest.raises(ModelError, match="one or two hidden layers"):
        StableZeros(case([4, 4, 4], 50, 0)[0], x, y, 1.001)
