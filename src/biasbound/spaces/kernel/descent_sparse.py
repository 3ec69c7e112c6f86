"""Algorithm 1's steps on a CPU, for a kernel so narrow that nearly all of its matrix is zero."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from biasbound.spaces.kernel.cost import SPARSE_SHARE
from biasbound.spaces.kernel.descent_state import DescentState, TrainingKernel, adam_step
from biasbound.spaces.kernel.gram import Gram, spans

NEGLIGIBLE = 1e-8  # less than float32 can add to the diagonal's 1
_TILE = 1024
_SAMPLED_ROWS = 256
_SLAB_ENTRIES = 2**19


def is_sparse(gram: Gram, size: int) -> bool:
    """Whether few of the training kernel's entries count, as evenly spaced rows suggest."""
    rows = torch.arange(0, size, max(1, size // _SAMPLED_ROWS))
    kept = sum(int((gram(rows, part) > NEGLIGIBLE).sum()) for part in spans(size, 8 * _TILE))
    return kept <= SPARSE_SHARE * len(rows) * size


class SparseKernel(TrainingKernel):
    """K(X, X) + noise I in float32, without its negligible entries."""

    def __init__(self, gram: Gram, size: int, noise: float) -> None:
        super().__init__(gram, size, noise, _TILE, torch.float32, cached=False)
        strips = [self._left_of_diagonal(rows) for rows in spans(size, _TILE)]
        lower = sparse.vstack(strips, format="csr")
        del strips
        diagonal = sparse.eye_array(size, dtype=np.float32, format="csr") * np.float32(1 + noise)
        self.matrix = lower + lower.T + diagonal

    def _left_of_diagonal(self, rows: slice) -> sparse.csr_array:
        strip = np.zeros((rows.stop - rows.start, rows.stop), np.float32)
        for columns in spans(rows.stop, _TILE):
            strip[:, columns] = self.entries(rows, columns).numpy()
        strip[:, rows] = np.tril(strip[:, rows], -1)
        kept = np.flatnonzero(strip > NEGLIGIBLE)
        places = [index.astype(np.int32) for index in np.divmod(kept, rows.stop)]
        return sparse.csr_array((strip.ravel()[kept], places), shape=(len(strip), self.size))


class SparseState(DescentState):
    """Each training point's weights lie together, so an entry of the kernel meets a whole row."""

    kernel: SparseKernel

    def run_epoch(self, order: np.ndarray) -> list[float]:
        self.losses.zero_()
        for start in range(0, len(order), self.batch_size):
            batch = order[start : start + self.batch_size]
            misses = self._misses(torch.from_numpy(batch))
            self.losses[: len(batch)].addcmul_(misses, misses)
            misses *= self.factors / (len(batch) if self.uses_adam else 1)
            self._descend(self.kernel.matrix[batch].T.tocsr(), misses)
        return self._epoch_losses(len(order))

    def _zeros(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return torch.zeros(shape[::-1], dtype=dtype).t()

    def _misses(self, batch: Tensor) -> Tensor:
        return _product(self.kernel.matrix[batch.numpy()], self.weights.T).sub_(self.goals[batch])

    def _descend(self, columns: sparse.csr_array, misses: Tensor) -> None:
        """One pass over the weights, in slabs whose gradient stays in the processor's cache."""
        if not self.uses_adam:
            self.weights.T.sub_(_product(columns, misses))
            return
        steps = self.tensors["a_steps"]
        # One call takes one rate. So alpha steps from zero at A's, and that step is then rescaled.
        alpha = self.weights[self.parts[0]]
        before = alpha.clone()
        alpha.zero_()
        for rows in spans(self.kernel.size, max(1, _SLAB_ENTRIES // len(self.weights))):
            slabs = [self.tensors[name].T[rows] for name in ("weights", "first", "second")]
            adam_step(slabs, _product(columns, misses, rows), steps.clone(), self.rates[1])
        alpha.mul_(self.rates[0] / self.rates[1]).add_(before)
        steps += 1
        self.tensors["alpha_steps"] += 1


def _product(matrix: sparse.csr_array, dense: Tensor, rows: slice = slice(None)) -> Tensor:
    """matrix[rows] @ dense. Torch's sums of embeddings are several times faster than SciPy's."""
    start, stop, _ = rows.indices(matrix.shape[0])
    edges = matrix.indptr[start : stop + 1]
    own = slice(edges[0], edges[-1])
    indices, values = torch.from_numpy(matrix.indices[own]), torch.from_numpy(matrix.data[own])
    starts = torch.from_numpy(edges[:-1] - edges[0])
    return embedding_bag(indices, dense, starts, mode="sum", per_sample_weights=values)
