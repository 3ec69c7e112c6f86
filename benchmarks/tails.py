"""GeneralizedChi2.logcdf against mpmath over a seeded sweep, and its time at 10,000 weights.

python benchmarks/tails.py [--cases 40]
"""

import argparse
import itertools
import time

import mpmath as mp
import numpy as np
from mpmath.calculus.quadrature import GaussLegendre

from biasbound.laws.generalized_chi2 import GeneralizedChi2


def series_logcdf(weights, df, nc, x):
    """Ruben's mixture of central laws, in 80 digits. It shares no method with the product."""
    with mp.workdps(80):
        weights, df, nc = ([mp.mpf(float(v)) for v in values] for values in (weights, df, nc))
        least, shape = min(weights), sum(df) / 2
        y, ratios = mp.mpf(float(x)) / least / 2, [1 - least / w for w in weights]
        mixture = mp.exp(-sum(nc) / 2) * mp.fprod(
            (1 - r) ** (k / 2) for r, k in zip(ratios, df, strict=True)
        )
        poisson = mp.exp(shape * mp.log(y) - y - mp.loggamma(shape + 1))
        # Running sums turn the convolution in Ruben's recurrence into constant work per term.
        plain, weighted = [0] * len(df), [0] * len(df)
        cumulative, total = mixture, mixture * poisson
        for j in itertools.count(1):
            following = 0
            for i, r in enumerate(ratios):
                weighted[i] = mixture + r * weighted[i] + plain[i]
                plain[i] = r * (mixture + plain[i])
                following += df[i] * plain[i] + nc[i] * (1 - r) * weighted[i]
            mixture = following / (2 * j)
            cumulative += mixture
            poisson *= y / (shape + j)
            total += cumulative * poisson
            if j + shape > y and cumulative * poisson < total * mp.eps:
                return float(mp.log(total))


def quadrature_logcdf(weights, df, nc, x):
    """Gauss-Legendre along a straight ray in 40 digits, for laws that the series cannot reach."""
    with mp.workdps(40):
        terms = [
            (2 * mp.mpf(float(w)) / float(x), mp.mpf(float(k)) / 2, mp.mpf(float(m)) / 2)
            for w, k, m in zip(weights, df, nc, strict=True)
        ]

        def exponent(s):
            return s - sum(a * mp.log(1 + w * s) + m * w * s / (1 + w * s) for w, a, m in terms)

        def slope(s):
            return 1 - 1 / s - sum(w * (a + m / (1 + w * s)) / (1 + w * s) for w, a, m in terms)

        lower = sum(w * (a + m) for w, a, m in terms) > 1
        edge = -1 / max(w for w, _, _ in terms)
        left, right = (0, 2 + sum(a + m for _, a, m in terms)) if lower else (edge, 0)
        for _ in range(90):
            saddle = (left + right) / mp.mpf(2)
            left, right = (saddle, right) if slope(saddle) < 0 else (left, saddle)

        height, direction = exponent(saddle), mp.expjpi(mp.mpf(3) / 5)
        curvature = sum((a + 2 * m / (1 + w * saddle)) / (1 / w + saddle) ** 2 for w, a, m in terms)
        start, end, total = 0, min(abs(saddle), saddle - edge, 1 / mp.sqrt(curvature)), 0
        nodes = GaussLegendre(mp.mp).get_nodes(0, 1, 4, mp.mp.prec)
        while True:
            piece = 0
            for position, weight in nodes:
                s = saddle + direction * (start + (end - start) * position)
                piece += weight * (end - start) * direction * mp.exp(exponent(s) - height) / s
            total += piece.imag
            if abs(piece) < 1e-20 * abs(total):
                tail = abs(total) / mp.pi * mp.exp(height)
                return float(mp.log(tail) if lower else mp.log1p(-tail))
            start, end = end, 2 * end


def log_uniform(generator, low, high, size=None):
    return np.exp(generator.uniform(np.log(low), np.log(high), size))


def one_weight(generator):
    nc = log_uniform(generator, 0.01, 2000, 1) * (generator.random() < 0.7)
    return log_uniform(generator, 1e-12, 1e6, 1), log_uniform(generator, 1, 1e6, 1), nc


def one_degree_each(generator):
    size = generator.integers(1, 5)
    return generator.uniform(1, 8, size), np.ones(size), generator.exponential(2, size)


def tiny_df(generator):
    df, nc = log_uniform(generator, 1e-10, 1, (2, 3))
    return generator.uniform(1, 4, 3), df, nc


def sixteen_orders(generator):
    weights = np.append(log_uniform(generator, 1e-16, 1, 6), [1, 1e-16])
    return weights, generator.integers(1, 4, 8), log_uniform(generator, 1e-3, 1e3, 8)


def nearly_constant_terms(generator):
    weights = log_uniform(generator, 1e-16, 1, 6)
    return weights, np.full(6, 10), log_uniform(generator, 1e-6, 1, 6) / weights


def many_weights(generator):
    """Ten distinct terms here; `worst_error` gives the product each as 1,000 separate ones."""
    weights = log_uniform(generator, generator.choice([0.3, 1e-16]), 1, 10)
    return weights, np.full(10, generator.choice([1e3, 1e4])), generator.uniform(0, 1e4, 10)


FAMILIES = {
    one_weight: series_logcdf,
    one_degree_each: series_logcdf,
    tiny_df: series_logcdf,
    sixteen_orders: quadrature_logcdf,
    nearly_constant_terms: quadrature_logcdf,
    many_weights: quadrature_logcdf,
}


def worst_error(family, cases, seed=0):
    """The largest relative error of logcdf, and the least and most bits met."""
    generator = np.random.default_rng(seed)
    copies = 1000 if family is many_weights else 1
    errors, bits = [], []
    for case in range(cases):
        weights, df, nc = family(generator)
        law = GeneralizedChi2(*(np.repeat(v, copies) for v in (weights, df / copies, nc / copies)))
        deviation = law.variance**0.5
        x = [
            law.mean * log_uniform(generator, 1e-18, 1e-2),
            law.mean * generator.uniform(0.01, 0.9),
            law.mean * np.exp(generator.normal() * min(1, deviation / law.mean)),
            law.mean + generator.uniform(2, 12) * (deviation + weights.max()),
        ][case % 4]
        truth = FAMILIES[family](weights, df, nc, x)
        errors.append(abs(law.logcdf(x) / truth - 1))
        bits.append(-truth / np.log(2))
    return np.max(errors), min(bits), max(bits)


def slowest_milliseconds(weights, df, generator):
    law = GeneralizedChi2(weights, df, generator.exponential(1, len(weights)))
    times = []
    for x in (1e-12 * law.mean, 1e-3 * law.mean, law.mean, law.mean + 5 * law.variance**0.5):
        started = time.perf_counter()
        for _ in range(10):
            law.logcdf(x)
        times.append(100 * (time.perf_counter() - started))
    return max(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=40, help="for each family of laws")
    cases = parser.parse_args().cases
    print(f"{'family':24}{'reference':12}{'worst relative error':>21}   bits")
    for family, reference in FAMILIES.items():
        error, least, most = worst_error(family, cases)
        method = reference.__name__.removesuffix("_logcdf")
        print(f"{family.__name__:24}{method:12}{error:21.1e}   {least:.1e} to {most:.1e}")

    generator = np.random.default_rng(0)
    spectra = {
        "nearly equal": generator.uniform(0.5, 1, 10_000),
        "1 / rank^2": np.arange(1.0, 10_001) ** -2,
        "16 orders": log_uniform(generator, 1e-16, 1, 10_000),
    }
    print(f"\n{'10,000 weights':24}{'wall ms, df 1':>14}{'df 10':>8}   (slowest of four points)")
    for name, weights in spectra.items():
        one, ten = (slowest_milliseconds(weights, df, generator) for df in (1, 10))
        print(f"{name:24}{one:14.1f}{ten:8.1f}")


if __name__ == "__main__":
    main()
