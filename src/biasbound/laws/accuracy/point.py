"""One test point, whose outputs have independent standard normal noise.

`gaps` holds the true class's mean minus each rival's, with the rivals along the first axis. Given
the true class's noise t, the point is right with the probability prod_c Phi(t + gap_c).
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri, ndtri_exp

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(10)
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_UNDERFLOW = 1e-280


def log_chance_right(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ln P(right) and its gradient in the gaps, by quadrature: close enough to guide a filter."""
    centre, curvature = _likeliest_noise(gaps)
    width = curvature**-0.5
    noise = centre + width * _NODES[:, None]
    limits = gaps[:, None] + noise
    log_below = log_ndtr(limits)
    log_nodes = (np.log(_NODE_WEIGHTS) + _NODES**2 / 2 - _LOG_ROOT_TWO_PI)[:, None]
    terms = log_below.sum(axis=0) - noise**2 / 2 + log_nodes + np.log(width)
    log_chance = logsumexp(terms, axis=0)
    # Far out, the difference of two squares loses all its digits, and the slope is -limit.
    log_slopes = np.minimum(-(limits**2) / 2 - _LOG_ROOT_TWO_PI - log_below, 50)
    slopes = np.where(limits < -1e3, -limits, np.exp(log_slopes))
    shares = np.exp(terms - log_chance)
    return np.minimum(log_chance, -1e-12), (slopes * shares).sum(axis=1)


def draw_right(
    gaps: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Noise that makes the point right: the true class's, the rivals', and its ln weight.

    The weight's mean is P(right).
    """
    shift, _ = _likeliest_noise(gaps)
    own = shift + rng.standard_normal(len(shift))
    limits = gaps + own
    uniform = 1 - rng.random(gaps.shape)
    below = ndtr(limits)
    product = below.prod(axis=0)
    log_weight = np.log(np.maximum(product, _UNDERFLOW))
    rivals = ndtri(np.minimum(uniform * below, 1 - 1e-16))
    if (hopeless := product <= _UNDERFLOW).any():  # the same in logarithms, which are slower
        log_below = log_ndtr(limits[:, hopeless])
        log_weight[hopeless] = log_below.sum(axis=0)
        rivals[:, hopeless] = ndtri_exp(np.log(uniform[:, hopeless]) + log_below)
    return own, rivals, log_weight + shift * (shift / 2 - own)


def _likeliest_noise(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Roughly, the mode of t given that the point is right, and the curvature of its log density.

    These are Newton's steps, with a softplus for the slope of ln Phi.
    """
    noise = np.maximum(-gaps.min(axis=0) / 2, 0)
    for _ in range(2):
        excess = (0.55 - gaps - noise).astype(np.float32)
        odds = np.exp(np.float32(1.8) * excess.clip(-20, 20))
        slope = np.maximum(np.log1p(odds) / np.float32(1.8), excess).sum(axis=0)
        curvature = 1 + 0.85 * (odds / (1 + odds)).sum(axis=0, dtype=np.float64)
        noise = noise + (slope - noise) / curvature
    return noise, curvature
