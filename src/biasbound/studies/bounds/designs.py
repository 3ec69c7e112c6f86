"""Bounds whose union also covers 10^`exponent` designs of a recipe that the sample helped to shape.

A wider union bound holds for the same network, so counting designs trains nothing again.
"""

import math
from bisect import bisect_left
from dataclasses import replace

from biasbound.certificates.inequality import binomial_bound, kl_inverse
from biasbound.certificates.rounding import round_up
from biasbound.studies.bounds.records import CertificateRecord, DrawnNetwork, Network


def widened(loss: float, complexity: float, points: int, exponent: int) -> tuple[float, float]:
    """The bound on the expected loss, and the complexity that gives it."""
    complexity += exponent * math.log(10) / points
    return kl_inverse(loss, complexity), complexity


def certified(terms: CertificateRecord, exponent: int) -> CertificateRecord:
    loss, complexity = widened(terms.empirical_loss, terms.complexity, terms.points, exponent)
    bound = min(1.0, round_up(loss / (1 - terms.p)))
    return replace(
        terms,
        bound=bound,
        curve_value=bound,
        vacuous=bound >= 1,
        complexity=complexity,
        settings=terms.settings * 10**exponent,
    )


def certified_draw(network: DrawnNetwork, exponent: int) -> DrawnNetwork:
    bound, complexity = widened(network.errors.sample, network.complexity, network.points, exponent)
    return replace(
        network,
        bound=bound,
        vacuous=network.vacuous or bound >= 1,
        complexity=complexity,
        log_settings=network.log_settings + exponent * math.log(10),
    )


def certified_prior(network: Network, delta: float, exponent: int) -> float:
    """The hold-out bound at `delta`, widened by Chernoff's bound: the exact tail underflows."""
    if not exponent:
        return network.prior_holdout
    # That bound also counted margins within the rounding error, which `prior.sample` may miss.
    points, stored = network.size, network.prior_holdout * (1 - 1e-9)
    errors = bisect_left(range(points), stored, key=lambda k: binomial_bound(k, points, delta))
    return widened(errors / points, -math.log(delta) / points, points, exponent)[0]
