"""The Gaussian process on one block of points. The dense solver has a single block.

With L L' = K(X, X) + noise I and W = K(X*, X) L^-T, the test outputs have the mean W L^-1 Y and
the covariance K(X*, X*) - W W'. The first p columns of W give those for the first p points.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from biasbound.spaces.kernel.cholesky import Arithmetic, NotPositiveError, TiledCholesky
from biasbound.spaces.kernel.duplicates import Problem
from biasbound.spaces.kernel.gram import Gram, spans
from biasbound.spaces.kernel.spectrum import Spectrum


class Block:
    """The factorisation for the points `rows`, which ascend, so training points come first."""

    def __init__(
        self,
        gram: Gram,
        rows: np.ndarray,
        n_train: int,
        noise: float,
        jitters: Sequence[float],
        arithmetic: Arithmetic,
    ) -> None:
        self.train, self.test = rows[rows < n_train], rows[rows >= n_train]
        self.gram, self.arithmetic = gram.take(rows), arithmetic
        for jitter in jitters:
            try:
                self.factor = TiledCholesky(self.gram, len(self.train), noise + jitter, arithmetic)
                break
            except NotPositiveError:
                continue
        else:
            raise NotPositiveError
        self.jitter = jitter
        self.parts = list(spans(len(self.test), arithmetic.tile))
        self.whitened = [self.factor.whiten(self._in_gram(part)) for part in self.parts]

    def mean(self, solved: Tensor) -> Tensor:
        """W solved, in float64"""
        parts = [panel[:, : len(solved)] @ solved for panel in self.whitened]
        return torch.cat([solved[:0], *parts]).double()

    def covariance(self, size: int) -> Tensor:
        """The lower triangle of the test covariance, given the first `size` training points."""
        covariance = self.gram.x.new_zeros((len(self.test), len(self.test)))
        for i, (rows, a) in enumerate(zip(self.parts, self.whitened, strict=True)):
            for columns, b in zip(self.parts[: i + 1], self.whitened, strict=False):
                explained = a.new_zeros((len(a), len(b)))
                self.arithmetic.subtract_product(explained, a[:, :size], b[:, :size])
                prior = self.gram(self._in_gram(rows), self._in_gram(columns))
                covariance[rows, columns] = prior.add_(explained)
            self.arithmetic.advance((rows.stop**2 - rows.start**2) * size)
        return covariance

    def _in_gram(self, part: slice) -> slice:
        return slice(len(self.train) + part.start, len(self.train) + part.stop)


class Posterior:
    """One block, conditioned on the training points of `problem`.

    A test point that stands for m equal ones is scaled by sqrt(m), so that the summed squared
    error is a plain squared norm.
    """

    def __init__(self, block: Block, problem: Problem) -> None:
        self.block, device = block, block.gram.x.device
        free = np.flatnonzero(problem.test_counts[block.test])
        self.train, self.test = block.train[problem.is_train[block.train]], block.test[free]
        self.free = block.gram.index(free)
        self.scales = torch.from_numpy(np.sqrt(problem.test_counts[self.test, None])).to(device)
        self.targets = torch.from_numpy(problem.targets[self.train]).to(device)
        solved = block.factor.solve_lower(self.targets)
        self.alpha = block.factor.solve_upper(solved).double()
        self.mean = block.mean(solved)[self.free]
        covariance = block.covariance(len(self.train))
        if len(free) < len(block.test):
            covariance = covariance[self.free[:, None], self.free]
        self.spectrum = Spectrum(covariance.mul_(self.scales).mul_(self.scales.T))
        self.eigenvalues = _above_rounding(self.spectrum.values, block.arithmetic.dtype)
        misses = torch.from_numpy(problem.targets[self.test]).to(device) - self.mean
        self.residuals = self.spectrum.to_eigenbasis(self.scales * misses)

    def lift(self, directions: Tensor) -> tuple[Tensor, Tensor]:
        """For directions v in the eigenbasis: d = (-K^-1 K(X, X*) v, v), and C v.

        The joint kernel matrix of training and test points maps d to (0, C v).
        """
        block, size = self.block, len(self.train)
        on_test = self.spectrum.from_eigenbasis(directions) * self.scales
        image = self.spectrum.from_eigenbasis(directions * self.eigenvalues[:, None]) / self.scales
        padded = on_test.new_zeros((len(block.test), on_test.shape[1]))
        padded = padded.index_copy_(0, self.free, on_test).to(block.arithmetic.dtype)
        whitened = padded.new_zeros((size, padded.shape[1]))
        for part, panel in zip(block.parts, block.whitened, strict=True):
            whitened.addmm_(panel[:, :size].T, padded[part], alpha=-1)
        return torch.cat([block.factor.solve_upper(whitened).double(), on_test]), image


def _above_rounding(eigenvalues: Tensor, dtype: torch.dtype) -> Tensor:
    """Zero those that rounding could have made: no larger than eps or than a negative one."""
    if not len(eigenvalues):
        return eigenvalues
    smallest, largest = float(eigenvalues[0]), float(eigenvalues[-1])
    level = max(torch.finfo(dtype).eps * max(largest, 1), -smallest)
    return torch.where(eigenvalues > level, eigenvalues, 0)
