"""The inequalities that turn a loss on the sample into a bound on the expected loss."""

import math

from scipy import special

from biasbound.certificates.rounding import round_up

MIN_POINTS = 8  # Maurer's constant 2 sqrt(m) is proved from here on

_KL_ROUNDING = 1e-14


def binary_kl(a: float, b: float) -> float:
    """kl(a || b) = a ln(a / b) + (1 - a) ln((1 - a) / (1 - b))."""
    return float(special.rel_entr(a, b) + special.rel_entr(1 - a, 1 - b))


def kl_inverse(a: float, c: float) -> float:
    """The largest b with kl(a || b) <= c, rounded up."""
    low, high, limit = min(a, 1.0), 1.0, round_up(c) + _KL_ROUNDING
    for _ in range(60):
        middle = (low + high) / 2
        if binary_kl(a, middle) > limit:
            high = middle
        else:
            low = middle
    return high


def complexity(kl: float, settings: int, points: int, delta: float) -> float:
    """c = (KL + ln(2 N sqrt(m) / delta)) / m."""
    union = math.log(2 * settings) + math.log(points) / 2 - math.log(delta)
    return round_up((kl + union) / points)


def binomial_bound(errors: int, points: int, delta: float) -> float:
    """The largest error rate that gives `errors` or fewer with probability `delta` or more."""
    if errors == points:
        return 1.0
    return min(1.0, round_up(float(special.betainccinv(errors + 1, points - errors, delta))))
