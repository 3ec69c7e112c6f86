"""A few weighted nodes that stand for a large sample in a log-likelihood."""

import numpy as np
from numpy.polynomial import chebyshev


def compress(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights whose weighted sum of a log-density equals its sum over a sorted sample.

    A log-density is analytic in ln x, so Chebyshev interpolation reproduces it to rounding. The
    cost of a fit then no longer depends on the number of losses.
    """
    logs = np.log(sample)
    centre, half_width = (logs[-1] + logs[0]) / 2, (logs[-1] - logs[0]) / 2
    size = 24 + int(12 * half_width)
    if len(sample) <= size:
        return sample, np.ones(len(sample))
    positions = np.clip((logs - centre) / half_width, -1, 1)
    sums, previous, current = np.empty(size), positions, np.ones(len(sample))
    for degree in range(size):
        sums[degree] = current.sum()
        previous, current = current, 2 * positions * current - previous
    sums[1:] *= 2
    nodes = chebyshev.chebpts1(size)
    return np.exp(centre + half_width * nodes), chebyshev.chebval(nodes, sums) / size
