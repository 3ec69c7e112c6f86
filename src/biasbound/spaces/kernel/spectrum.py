"""The eigenvalues of a covariance matrix, and its eigenvectors as a rotation."""

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal, lapack
from torch import Tensor

# Above this size it pays on a CPU not to multiply out the eigenvectors.
_SMALLEST_FACTORED = 1500


class Spectrum:
    """C = U diag(values) U'. Only the lower triangle of C is read, and C is overwritten.

    Only a few columns are ever rotated, so a large U stays in the form Q Z: the reflectors that
    make C tridiagonal, and the eigenvectors of that.
    """

    def __init__(self, covariance: Tensor) -> None:
        self.device = covariance.device
        self.reflectors: tuple[np.ndarray, np.ndarray] | None = None
        if covariance.is_cuda or len(covariance) < _SMALLEST_FACTORED:
            try:
                self.values, self.vectors = torch.linalg.eigh(covariance)
                return
            except RuntimeError:  # cuSOLVER refuses large matrices, and can fail to converge
                pass
        # The transpose is in LAPACK's column order, so its upper triangle is read without a copy.
        matrix = covariance.cpu().contiguous().numpy().T
        work = int(lapack.dsytrd_lwork(len(matrix))[0])
        packed, diagonal, beside, tau, _ = lapack.dsytrd(matrix, lwork=work, overwrite_a=True)
        values, vectors = eigh_tridiagonal(diagonal, beside, check_finite=False)
        # Reversing rows and columns turns these reflectors into the form that dormqr applies.
        self.reflectors = np.asfortranarray(packed[-2::-1, :0:-1]), tau[::-1].copy()
        self.values = torch.from_numpy(values).to(self.device)
        self.vectors = torch.from_numpy(vectors)

    def to_eigenbasis(self, columns: Tensor) -> Tensor:
        """U' columns"""
        reflected = self._reflect(columns.to(self.vectors.device), "T")
        return (self.vectors.T @ reflected).to(self.device)

    def from_eigenbasis(self, columns: Tensor) -> Tensor:
        """U columns"""
        return self._reflect(self.vectors @ columns.to(self.vectors.device), "N").to(self.device)

    def _reflect(self, columns: Tensor, transpose: str) -> Tensor:
        if self.reflectors is None:
            return columns
        result = columns.numpy().copy()
        work = 64 * (result.shape[1] + 65)
        result[-2::-1] = lapack.dormqr("L", transpose, *self.reflectors, result[-2::-1], work)[0]
        return torch.from_numpy(result)
