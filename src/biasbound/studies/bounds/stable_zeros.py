"""The greedy choice of sparsity of Muthukumar and Sulam (COLT 2023).

Each point takes, layer by layer, the most zeros that are stable under a relative perturbation eps.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.study.outputs import margins
from biasbound.support.errors import DataError, ModelError

_ROWS_AT_ONCE = 4096


def layer_epsilons(epsilon: float, layers: int) -> list[float]:
    """eps / (K + 1 - k) for hidden layer k. That is undefined for the output, which gets eps."""
    return [*(epsilon / (layers - k) for k in range(1, layers)), epsilon]


class StableZeros:
    """How many hidden units of each point stay off, for one or two hidden layers without biases."""

    def __init__(self, network: ReluNetwork, x: Tensor, y: Tensor, input_length: float) -> None:
        if any(bias is not None for bias in network.biases):
            raise ModelError("the published theorem covers no biases")
        if len(network.weights) not in (2, 3):
            raise ModelError("the greedy search covers one or two hidden layers")
        self.network, self.input_length = network, input_length
        # Each row is in rising order, so the n-th deepest unit is in column n - 1.
        self.ordered = [np.empty((len(y), width)) for width in network.widths[1:-1]]
        self.margins = np.empty(len(y))
        for start in range(0, len(y), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            block = x[rows].double()
            if float(block.norm(dim=1).max()) > input_length:
                raise DataError(f"an input is longer than input_length, {input_length}")
            *hidden, outputs = network.pre_activations(block)
            self.margins[rows] = margins(outputs, y[rows]).cpu().numpy()
            for ordered, values in zip(self.ordered, hidden, strict=True):
                ordered[rows] = np.sort(values.cpu().numpy())  # several times faster than torch's

    def counts(self, epsilons: Sequence[float]) -> np.ndarray:
        """The largest n_k with r_k >= 3 g_k, by hidden layer, point and eps. One unit is kept."""
        weights, layers = self.network.weights, len(self.network.weights)
        growths = np.array([np.cumprod(1 + np.array(layer_epsilons(e, layers))) for e in epsilons])
        needed = 3 * self.input_length * (growths.T - 1)
        first = self._below(0, needed[0] * _row_norms(weights[0])[0])
        if layers == 2:
            return first[None]
        scales = _stretches(weights[0]) * _row_norms(weights[1])
        return np.stack([first, self._below(1, needed[1] * scales[first])])

    def kept_shares(self, epsilon: float) -> np.ndarray:
        """For each point and layer, the share of its weights between units that may be on."""
        widths = self.network.widths
        active = 1 - self.counts([epsilon])[:, :, 0].T / widths[1:-1]
        active = np.pad(active, ((0, 0), (1, 1)), constant_values=1)
        return active[:, 1:] * active[:, :-1]

    def ratios(self, epsilon: float) -> np.ndarray:
        """Each point's effective dimensionality ratio."""
        sizes = np.array([a * b for a, b in pairwise(self.network.widths)])
        return self.kept_shares(epsilon) @ sizes / sizes.sum()

    def _below(self, layer: int, depths: np.ndarray) -> np.ndarray:
        ordered = torch.from_numpy(self.ordered[layer])
        limits = torch.from_numpy(-depths).expand(len(ordered), -1).contiguous()
        counts = torch.searchsorted(ordered, limits, right=True)
        return counts.clamp(max=ordered.shape[1] - 1).numpy()


def _row_norms(weight: Tensor) -> np.ndarray:
    """xi, for each number of columns left out."""
    squares = np.sort(weight.square().cpu().numpy())[:, ::-1]
    return np.sqrt(squares.cumsum(1).max(0))[::-1]


def _stretches(weight: Tensor) -> np.ndarray:
    """xi sqrt(1 + eta) on all the columns, for each number of rows left out."""
    gram = (weight @ weight.T).abs().cpu().numpy()
    longest = gram.diagonal().max()
    np.fill_diagonal(gram, 0)
    overlaps = np.sort(gram)[:, :0:-1].cumsum(1).max(0, initial=0)
    return np.sqrt(longest + np.append(0, overlaps))[::-1]
