"""Theorem 13 of Muthukumar and Sulam (COLT 2023), as docs/sparse-bound.md states it."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.rounding import round_up
from biasbound.certificates.study.reduced_norms import ReducedNorms
from biasbound.studies.bounds.published_records import Theorem13Bound
from biasbound.studies.bounds.stable_zeros import StableZeros, layer_epsilons
from biasbound.support.errors import ModelError

# The grid, which depends on neither the weights nor the sample.
EPSILONS = tuple(2 ** (level / 2) for level in range(-48, 1))
ROW_NORMS = tuple(2 ** (level / 4) for level in range(-64, 65))
BABELS = tuple(2 ** (level / 4) - 1 for level in range(65))
FAILING_SHARES = (0.0, 0.001, 0.01, 0.03, 0.1)  # of the points, that may miss a number of zeros


class Theorem13:
    """At the settings that the paper's search proposes: quantiles of the points' stable zeros.

    The union bound covers eps, every number of zeros, and the grids of norms. It counts no choice
    of a recipe or a prior.
    """

    def __init__(self, zeros: StableZeros, prior: ReluNetwork | None, delta: float) -> None:
        network = zeros.network
        self.input_length, self.widths = zeros.input_length, network.widths
        self.margins, self.points = zeros.margins, len(zeros.margins)
        self.squares = network.squared_distances(prior)
        quantiles = np.quantile(zeros.counts(EPSILONS), FAILING_SHARES, axis=1, method="lower")
        self.proposed = sorted(
            {
                (epsilon, tuple(map(int, sparsity)))
                for by_layer in quantiles
                for epsilon, sparsity in zip(EPSILONS, by_layer.T, strict=True)
            }
        )
        hidden = len(zeros.ordered)
        self.levels = [sorted({0, *(ns[k] for _, ns in self.proposed)}) for k in range(hidden)]
        self.norms = list(map(ReducedNorms, network.weights, [[0], *self.levels]))
        self.depths = [
            {n: -ordered[:, n - 1] for n in levels if n}
            for ordered, levels in zip(zeros.ordered, self.levels, strict=True)
        ]
        self.settings = len(EPSILONS) * len(ROW_NORMS) ** (hidden + 1) * len(BABELS) ** hidden
        self.settings *= math.prod(self.widths[1:-1])
        self.union = self._union(delta)
        self.limits = cache(self._limits)

    def best(self) -> Theorem13Bound:
        return self._least(self.proposed)

    def without_sparsity(self) -> Theorem13Bound:
        return self._least((epsilon, (0,) * len(self.levels)) for epsilon in EPSILONS)

    def _least(self, settings: Iterable[tuple[float, tuple[int, ...]]]) -> Theorem13Bound:
        bounds = (self.at(ns, layer_epsilons(epsilon, len(ns) + 1)) for epsilon, ns in settings)
        return min(bounds, key=lambda bound: bound.value)

    def at(self, sparsity: Sequence[int], epsilons: Sequence[float]) -> Theorem13Bound:
        """The bound at one setting of the grid."""
        m, last, zeros = self.points, len(sparsity), [0, *sparsity, 0]
        growths = [g - 1 for g in accumulate((1 + e for e in epsilons), lambda a, b: a * b)]
        zeta, kl, complexity, instability = self.input_length, 0.0, 0.0, 0.0
        unstable = np.zeros((2, m), dtype=bool)
        for k, (epsilon, growth) in enumerate(zip(epsilons, growths, strict=True)):
            columns, rows = zeros[k], zeros[k + 1]
            xi, eta = self.limits(k, rows, columns)
            noise = 1 / self._spread(k, self.widths[k + 1] - 1, columns)
            if k < last:
                noise = min(noise, math.sqrt(1 + eta) / self._spread(k, rows, columns))
                if rows:
                    needed = round_up(growth * xi * zeta)
                    unstable |= self.depths[k][rows] < np.array([[needed], [3 * needed]])
                instability += np.count_nonzero(unstable) / m
            kl += self.squares[k] / (2 * (epsilon * xi * noise) ** 2)
            complexity += math.sqrt((4 * kl + 2 * self.union) / (m - 1))
            zeta *= xi * math.sqrt(1 + eta)
        terms = {
            "margin_error": np.count_nonzero(self.margins <= round_up(4 * zeta * growths[-1])) / m,
            "instability": instability,
            "complexity": complexity,
            "remainder": 4 * (last + 1) / (math.sqrt(m) - 1),
        }
        value = round_up(sum(terms.values()))
        return Theorem13Bound(value, **terms, sparsity=list(sparsity), epsilons=list(epsilons))

    def _union(self, delta: float) -> float:
        layers = len(self.widths) - 1
        return math.log(2 * self.points * layers * self.settings) - math.log(delta)

    def _limits(self, layer: int, rows: int, columns: int) -> tuple[float, float]:
        """xi_k and eta_k, raised to the grid. The last layer has no eta."""
        norms, is_last = self.norms[layer], layer == len(self.levels)
        xi = _raised(norms.row_norm(columns), ROW_NORMS)
        return xi, 0.0 if is_last else _raised(norms.babel(rows, columns), BABELS)

    def _spread(self, layer: int, rows: int, columns: int) -> float:
        """A(n, n'): a bound on every such sub-matrix of standard Gaussian noise."""
        width, height = self.widths[layer : layer + 2]
        logs = _log_binomial(height, rows) + _log_binomial(width, columns)
        logs += math.log(len(self.norms) * math.sqrt(self.points))
        return math.sqrt(height - rows) + math.sqrt(width - columns) + math.sqrt(2 * logs)


def _raised(value: float, grid: Sequence[float]) -> float:
    if value > grid[-1]:
        raise ModelError(f"a norm of {value:.3g} lies beyond the grid's end, {grid[-1]:.3g}")
    return next(limit for limit in grid if limit >= value)


def _log_binomial(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
