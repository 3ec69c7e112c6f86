"""Certificates of wide networks, with a cheaper bound on each point's sub-matrix.

For any factors A and B, ||W[I, J]|| <= ||A[I] B[J]^T|| + ||W - A B^T||. With few columns in A and
B, the first term needs only small Gram matrices, and the second is the same for every point.
"""

import math
from functools import cached_property

import torch
from torch import Tensor

from biasbound.certificates.certify import Certifier
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.norms import MatrixNorms, spectral_bound
from biasbound.certificates.rounding import RELATIVE, round_up
from biasbound.certificates.sample import Sample
from biasbound.certificates.study.splits import Examples


class LowRankNorms(MatrixNorms):
    """Close to the true norm where a few singular values stand out, as they do after training."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__(weight)
        self.rank = rank

    def tight(self, rows: Tensor, columns: Tensor) -> Tensor:
        left, right, remainder = self._split
        # ||A B^T||^2 is the largest eigenvalue of (A^T A)(B^T B), so at most that product's norm.
        squares = spectral_bound(_grams(left, rows) @ _grams(right, columns), squarings=5)
        rounding = RELATIVE * left.square().sum() * right.square().sum()
        return torch.minimum(self.whole, round_up((squares + rounding).sqrt() + remainder))

    def estimate(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The search should aim at what can be proved."""
        return self.tight(rows, columns)

    @cached_property
    def _split(self) -> tuple[Tensor, Tensor, Tensor]:
        """A and B hold what the singular values have above the first one that is left out."""
        u, values, v = torch.linalg.svd(self.weight, full_matrices=False)
        floor = values[self.rank] if self.rank < len(values) else 0
        roots = (values[: self.rank] - floor).sqrt()
        left, right = u[:, : self.rank] * roots, v[: self.rank].T * roots
        rounding = RELATIVE * (self.weight.norm() + left.norm() * right.norm())
        return left, right, spectral_bound(self.weight - left @ right.T, squarings=10) + rounding


def low_rank_certifier(
    network: ReluNetwork,
    prior: ReluNetwork,
    points: Examples,
    *,
    delta: float,
    choices: int,
    rank: int,
) -> Certifier:
    """As in `certify_each`, but for the norms of sub-matrices."""
    distances = [math.sqrt(square) for square in network.squared_distances(prior)]
    certifier = Certifier(Sample(network, *points), distances, delta, choices)
    certifier.norms = [LowRankNorms(weight, rank) for weight in network.weights]
    return certifier


def _grams(factor: Tensor, masks: Tensor) -> Tensor:
    """F[I]^T F[I] for each point's mask I."""
    products = factor[:, :, None] * factor[:, None, :]
    return (masks @ products.flatten(1)).unflatten(1, products.shape[1:])
