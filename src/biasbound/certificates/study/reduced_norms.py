"""Upper bounds that hold for every sub-matrix of a given size at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biasbound.certificates.rounding import RELATIVE, round_up

_PRODUCTS_AT_ONCE = {"cpu": 2**21, "cuda": 2**26}


class ReducedNorms:
    """For W less any `rows` of its rows and any `columns` of its columns.

    `columns` must be one of `column_levels`, which share the dear part of the work.
    """

    def __init__(self, weight: Tensor, column_levels: Sequence[int] = (0,)) -> None:
        self.weight, self._levels = weight.double(), sorted(set(column_levels))
        self._overlaps: dict[int, Tensor] = {}

    def row_norm(self, columns: int) -> float:
        """xi: the longest row, when each keeps its biggest entries."""
        kept = self.weight.square().topk(self.weight.shape[1] - columns, dim=1).values
        return round_up(float(kept.sum(1).max().sqrt()))

    def babel(self, rows: int, columns: int) -> float:
        """eta: the largest sum of one row's overlaps with the other rows kept, over xi^2."""
        if not self._overlaps:
            self._overlaps = self._largest_overlaps()
        others = len(self.weight) - rows - 1
        total = float(self._overlaps[columns].topk(others, dim=1).values.sum(1).max())
        # An inner product can cancel, so its rounding error is relative to xi^2.
        return round_up(total / self.row_norm(columns) ** 2) + others * RELATIVE

    def spectral(self, rows: int, columns: int) -> float:
        """xi sqrt(1 + eta), by Gershgorin's theorem on the sub-matrix's Gram matrix."""
        return round_up(self.row_norm(columns) * (1 + self.babel(rows, columns)) ** 0.5)

    def _largest_overlaps(self) -> dict[int, Tensor]:
        """A_ij = max over J of |<w_i[J], w_j[J]>|: drop the least products, or the greatest."""
        weight = self.weight
        gram = weight @ weight.T
        overlaps = {level: gram.abs() for level in self._levels}
        if levels := [level for level in self._levels if level]:
            block = max(1, _PRODUCTS_AT_ONCE[weight.device.type] // weight.numel())
            for rows in torch.arange(len(weight), device=weight.device).split(block):
                sums = (weight[rows, None] * weight).sort(dim=2).values.cumsum(2)
                for level in levels:
                    least, greatest = sums[..., -1 - level], sums[..., -1] - sums[..., level - 1]
                    overlaps[level][rows] = torch.maximum(least.abs(), greatest.abs())
        return {level: values.fill_diagonal_(0) for level, values in overlaps.items()}
