"""The chance that the gradient oracle's alarm stays silent, with noise in the output layer alone.

A score is a gap over its deviation. The alarm is silent if every noisy score stays above z(p).
"""

import math

import numpy as np
import torch
from scipy import special
from torch import Tensor

from biasbound.certificates.oracles.tails import normal_quantile

_NODES = np.linspace(-6, 6, 97)


def log_silence(scores: Tensor, p: float) -> Tensor:
    """ln prod_j Phi(score_j - z(p)): a lower bound, as the rivals share the true class's noise."""
    return torch.special.log_ndtr(scores - normal_quantile(p)).sum(1)


def silence(scores: Tensor, p: float) -> Tensor:
    """A close lower bound on E prod_j Phi(sqrt(2) (score_j - z(p)) + Z), which is exact.

    The product's logarithm is concave in Z. Between two nodes it lies above its chord, and by
    Jensen's inequality the product's mean there is at least exp(chord at the mean of Z).
    """
    masses = np.diff(special.ndtr(_NODES))
    means = -np.diff(np.exp(-(_NODES**2) / 2)) / math.sqrt(2 * math.pi) / masses
    shares = scores.new_tensor((means - _NODES[:-1]) / np.diff(_NODES))
    shifted = math.sqrt(2) * (scores - normal_quantile(p))
    logs = torch.stack([torch.special.log_ndtr(shifted + z).sum(1) for z in _NODES.tolist()], 1)
    return ((1 - shares) * logs[:, :-1] + shares * logs[:, 1:]).exp() @ scores.new_tensor(masses)
