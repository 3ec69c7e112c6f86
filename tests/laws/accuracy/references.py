"""Bits for an accuracy by methods that share nothing with the particle filter."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats
from scipy.special import log_ndtr, logsumexp

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(48)
LOG_WEIGHTS = np.log(WEIGHTS / WEIGHTS.sum())


def random_law(points, classes, margin, seed):
    """A mean, a covariance with a few strong directions, and labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=points)
    mean = rng.normal(size=(points, classes)) + margin * np.eye(classes)[labels]
    loadings = rng.normal(size=(points, 3)) / 2
    return mean, loadings @ loadings.T + np.diag(rng.uniform(0.1, 0.6, points)), labels


def brute_force(mean, covariance, labels, draws):
    """For each number of errors, the bits to make no more, and their standard error."""
    rng, counts = np.random.default_rng(0), np.zeros(len(labels) + 1)
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(0))
    for _ in range(draws // 10_000):
        outputs = mean.T + rng.standard_normal((10_000, *mean.T.shape)) @ root.T
        counts += np.bincount((outputs.argmax(1) != labels).sum(1), minlength=len(counts))
    hits = counts.cumsum().clip(1e-9)
    return np.log2(draws / hits), np.sqrt(1 / hits - 1 / draws) / np.log(2)


@dataclass
class CommonFactor:
    """Groups of equal points. Given the noise that all of them share, they are independent."""

    means: np.ndarray  # a row for each group
    group_labels: np.ndarray
    size: int
    correlation: float

    @classmethod
    def drawn(cls, classes, groups, size, correlation, margin, seed=0):
        labels = np.arange(groups) % classes
        noise = np.random.default_rng(seed).normal(size=(groups, classes))
        return cls(0.3 * noise + margin * np.eye(classes)[labels], labels, size, correlation)

    @property
    def law(self):
        points = len(self.means) * self.size
        covariance = self.correlation + (1 - self.correlation) * np.eye(points)
        return self.means.repeat(self.size, 0), covariance, self.group_labels.repeat(self.size)

    def bits(self, errors, points=512):
        """By quadrature over the shared noise: a grid for two classes, else Sobol points."""
        classes = self.means.shape[1]
        basis = np.linalg.svd(np.ones((1, classes)))[2][1:]  # a shift of all outputs is idle

        def log_integrand(u):
            return stats.norm.logpdf(u).sum(1) + self._log_chance(u @ basis, errors)

        if classes == 2:
            grid, step = np.linspace(-30, 30, 6001, retstep=True)
            return -(logsumexp(log_integrand(grid[:, None])) + np.log(step)) / np.log(2)

        def slope(u):
            steps = 0.02 * np.eye(len(u))
            return (log_integrand(u - steps) - log_integrand(u + steps)) / 0.04

        start = np.zeros(classes - 1)
        centre = optimize.minimize(
            lambda u: -log_integrand(u[None])[0], start, jac=slope, tol=0.1
        ).x
        spread = np.linalg.inv(optimize.approx_fprime(centre, slope, 0.02))
        for seed, count in enumerate([points // 2, points]):  # the first round shapes the second
            normal = stats.multivariate_normal(centre, 0.6 * (spread + spread.T))
            rule = stats.qmc.MultivariateNormalQMC(centre, normal.cov, rng=seed).random(count)
            terms = log_integrand(rule) - normal.logpdf(rule)
            shares = np.exp(terms - logsumexp(terms))
            centre, spread = shares @ rule, (spread + np.cov(rule.T, aweights=shares)) / 2
        assert 1 / np.square(shares).sum() > 100, "the quadrature has too few points that matter"
        return -(logsumexp(terms) - np.log(len(rule))) / np.log(2)

    def _log_chance(self, shared, errors):
        log_counts = np.where(np.arange(errors + 1), -np.inf, np.zeros((len(shared), 1)))
        for mean, label in zip(self.means, self.group_labels, strict=True):
            centres = (mean + self.correlation**0.5 * shared) / (1 - self.correlation) ** 0.5
            gaps = centres[:, [label]] - np.delete(centres, label, 1)
            if gaps.shape[1] == 1:
                log_right = log_ndtr(gaps[:, 0] / 2**0.5)
            else:
                log_right = logsumexp(log_ndtr(gaps[..., None] + NODES).sum(1) + LOG_WEIGHTS, 1)
            log_right = log_right.clip(max=-1e-300)[:, None]
            log_wrong = np.log(-np.expm1(log_right))
            for _ in range(self.size):
                one_more = np.pad(log_counts[:, :-1], ((0, 0), (1, 0)), constant_values=-np.inf)
                log_counts = np.logaddexp(log_counts + log_right, one_more + log_wrong)
        return logsumexp(log_counts, 1)
