"""What the points still to come will ask of a particle.

Without this, the first points would fix the directions in which all outputs move together, far
from where the later points need them. So each point stands in for itself, until its turn comes,
by the Gaussian factor exp(pull . y - stiffness |y|^2 / 2), where y is the distance of its outputs
from a path. Any guide leaves the filter unbiased; a good one makes it precise.
"""

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.accuracy.ordered import OrderedOutputs, single_precision
from biasbound.laws.accuracy.point import log_chance_right
from biasbound.laws.accuracy.saddle import Path

# Of the curvature on the path. A guide that is too stiff would hide where particles must go.
_STIFFNESS = 0.5
# Under this chance of an error, a free draw loses less than a conditioned one costs.
_EASY = 0.0025
_PANEL = 512


class Guide:
    """With all its factors, the law of the outputs is `path` + `factor` @ standard normal noise.

    A shift of all of a point's outputs changes nothing, so the noise has none, and k - 1 of the k
    outputs are free.

    Attributes:
        pull, stiffness: (n, k) and (n,). Without a path to follow they are 0.
        widening: (n,), by which a point's variance grows when its own factor is taken away.
        log_mass: The ln mean of the product of the factors.
        log_finish: (n + 1, errors + 2). Entry [i, b + 1] is the ln chance of at most b errors
            from point i on, if the points were independent.
        conditioned: (n,), where drawing a right answer on purpose repays its cost.
    """

    def __init__(self, outputs: OrderedOutputs, errors: int, path: Path | None) -> None:
        self.pull, self.stiffness = np.zeros_like(outputs.mean), np.zeros(len(outputs))
        self.path, self.factor, self.log_mass = outputs.mean, outputs.factor, 0.0
        if path is not None:
            self._follow(outputs, path)
        self.deviations = self.factor.diagonal().double().cpu().numpy()
        self.widening = 1 / (1 - self.stiffness * self.deviations**2)
        log_right = outputs.log_right
        if path is not None:
            variances = np.where(outputs.varies, self.widening * self.deviations**2, 1)[:, None]
            centres = (self.path - variances * self.pull) / np.sqrt(variances)
            log_right, _ = log_chance_right(outputs.gaps(centres))
        self.log_finish = _log_finish(log_right, errors)
        self.conditioned = outputs.varies & (np.minimum(log_right, outputs.log_right) < -_EASY)

    def _follow(self, outputs: OrderedOutputs, path: Path) -> None:
        free, varies = outputs.mean.shape[1] - 1, outputs.varies
        self.pull[varies] = (path.pull - path.pull.mean(axis=1, keepdims=True))[varies]
        share = _STIFFNESS * path.curvature[varies] / free
        self.stiffness[varies] = share / (1 - share) / outputs.deviations[varies] ** 2
        panels, pull = outputs.factor.split(_PANEL), torch.tensor(self.pull).to(self.factor.device)
        noise = sum(a.double().T @ b for a, b in zip(panels, pull.split(_PANEL), strict=True))
        self.path = outputs.mean + torch.cat([a.double() @ noise for a in panels]).cpu().numpy()
        self.factor, log_determinant = _stiffened(outputs.factor, self.stiffness)
        self.log_mass = (
            -(float(np.vdot(self.pull, self.path - outputs.mean)) + free * log_determinant) / 2
        )


def _stiffened(factor: Tensor, stiffness: np.ndarray) -> tuple[Tensor, float]:
    """With L the factor and T = diag(stiffness): that of (C^-1 + T)^-1, and ln det(I + L' T L).

    If I + L' T L = U U' with U upper triangular, the new factor is L U^-T.
    """
    n, roots = len(factor), torch.tensor(stiffness, device=factor.device).sqrt()
    ends = [(start, min(start + _PANEL, n)) for start in range(0, n, _PANEL)]
    # With rows and columns reversed, U is an ordinary Cholesky factor.
    precision = torch.eye(n, dtype=torch.float64, device=factor.device)
    for start, stop in ends:
        panel = (factor[start:stop, :stop] * roots[start:stop, None]).flip(1)
        precision[n - stop :, n - stop :].addmm_(panel.T, panel)
    reversed_root = torch.linalg.cholesky(precision)
    del precision
    stiffened = torch.zeros_like(factor)
    for start, stop in ends:
        panel, root = factor[start:stop, :stop].flip(1), reversed_root[n - stop :, n - stop :]
        solved = torch.linalg.solve_triangular(root, panel.double().T, upper=False)
        stiffened[start:stop, :stop] = single_precision(solved.T.flip(1))
    return stiffened, 2 * float(reversed_root.diagonal().log().sum())


def _log_finish(log_right: np.ndarray, errors: int) -> np.ndarray:
    table = np.zeros((len(log_right) + 1, errors + 2), np.float32)
    table[:, 0] = -np.inf
    row, log_wrong = table[-1].astype(np.float64), np.log(-np.expm1(log_right))
    for i in reversed(range(len(log_right))):
        row[1:] = np.logaddexp(log_right[i] + row[1:], log_wrong[i] + row[:-1])
        table[i] = np.maximum(row, -1e30, where=np.isfinite(row), out=row.copy())
    return table
