"""Upper bounds on the norms of a matrix, and of the sub-matrices that each point selects.

A selection is a mask with one row for each point, holding 1.0 where a row or column is kept.
"""

from functools import cached_property

import torch
from torch import Tensor

from biasbound.certificates.rounding import ABSOLUTE, EPSILON, RELATIVE, round_up

_GATHERED_ENTRIES = {"cpu": 2**20, "cuda": 2**26}
_POWER_STEPS = 4


def spectral_bound(matrices: Tensor, squarings: int) -> Tensor:
    """An upper bound on ||B||_2 for each matrix, from ||B||_2^2 = ||B B^T||_2 and ||.||_F.

    It is at most rank^(1 / 2^(squarings + 1)) times too large. Matrix products are fast in
    batches on a GPU and have a simple error bound; eigenvalue routines are and have neither.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        matrices = matrices.mT
    # Covers one product of matrices of Frobenius norm 1, and the division that made them so.
    rounding = (matrices.shape[-1] + 4) * EPSILON
    scales = []
    for step in range(squarings + 1):
        matrices = matrices @ matrices.mT if step else matrices
        scales.append(round_up(torch.linalg.matrix_norm(matrices)))
        matrices = matrices / scales[-1][..., None, None]
    bound = torch.ones_like(scales[0])
    for scale in reversed(scales[1:]):
        bound = (scale * bound + rounding).sqrt()
    return round_up(scales[0] * bound)


class MatrixNorms:
    """The norms of one layer's W. All but `estimate` are upper bounds."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    @cached_property
    def squares(self) -> Tensor:
        return self.weight.square()

    @cached_property
    def whole(self) -> Tensor:
        """||W||_2."""
        return spectral_bound(self.weight, squarings=10)

    def rows(self, columns: Tensor) -> Tensor:
        """||W[i, J]|| for each point and row i."""
        return round_up((columns @ self.squares.T).sqrt())

    def differences(self, labels: Tensor, columns: Tensor | None = None) -> Tensor:
        """||(W[y] - W[j])[J]|| for each point and row j. `None` keeps every column."""
        if columns is None:
            classes = torch.arange(len(self.weight), device=labels.device)
            return self.differences(classes, torch.ones_like(self.weight))[labels]
        squares = columns @ self.squares.T
        both = squares + squares.gather(1, labels[:, None])
        products = (columns * self.weight[labels]) @ self.weight.T
        return round_up((both * (1 + RELATIVE) - 2 * products).clamp(min=0).sqrt())

    def cheap(self, rows: Tensor, row_norms: Tensor) -> Tensor:
        """||W[I, J]||_2 is at most ||W||_2, and at most ||W[I, J]||_F."""
        return torch.minimum(self.whole, round_up((rows * row_norms).norm(dim=1)))

    def tight(self, rows: Tensor, columns: Tensor) -> Tensor:
        """||W[I, J]||_2 to a few percent, at five products of sub-matrices for each point."""
        sizes = rows.sum(1) * columns.sum(1)
        largest = max(1, int(rows.sum(1).max()) * int(columns.sum(1).max()))
        bounds = torch.empty_like(sizes)
        for batch in sizes.argsort().split(max(1, _GATHERED_ENTRIES[sizes.device.type] // largest)):
            (row_kept, i), (column_kept, j) = _packed(rows[batch]), _packed(columns[batch])
            matrices = self.weight[i[:, :, None], j[:, None, :]]
            matrices *= row_kept[:, :, None]
            matrices *= column_kept[:, None, :]
            bounds[batch] = spectral_bound(matrices, squarings=4)
        return bounds

    def estimate(self, rows: Tensor, columns: Tensor) -> Tensor:
        """||W[I, J]||_2 from below, by power iteration. It guides the search and proves nothing."""
        weight, rows, columns = (self.weight / self.whole).float(), rows.float(), columns.float()
        vectors = columns * self._leading_direction
        for _ in range(_POWER_STEPS):
            images = rows * (_unit(vectors) @ weight.T)
            vectors = columns * (_unit(images) @ weight)
        return vectors.norm(dim=1) * self.whole.reshape(1)

    @cached_property
    def _leading_direction(self) -> Tensor:
        weight = self.weight / self.whole
        vector = torch.linspace(1, 2, weight.shape[1]).to(weight)
        for _ in range(30):
            vector = weight.T @ (weight @ vector)
            vector = vector / (vector.norm() + ABSOLUTE)
        return vector.float()


def _packed(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's kept indices first, cut to the longest list, and which of them are kept."""
    return mask.topk(max(1, int(mask.sum(1).max())), dim=1)


def _unit(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=1)
