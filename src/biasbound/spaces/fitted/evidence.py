"""The marginal likelihood of training targets under the kernel scale * (k + white * identity)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from torch import Tensor

from biasbound.spaces.kernel.spectrum import Spectrum
from biasbound.support.errors import ConvergenceError

# As shares of the kernel's mean diagonal. The least is well above float64's rounding.
WHITE_RANGE = 1e-8, 1e4
# As multiples of the points' typical distance from their mean.
BANDWIDTH_RANGE = 1 / 16, 64


@dataclass(frozen=True)
class Evidence:
    """The best scale and white part, and there the ln likelihood for each target value."""

    scale: float
    white: float
    log_likelihood: float


def fit_evidence(
    kernel: Tensor, targets: Tensor, outputs: int, white: float | None = None
) -> Evidence:
    """One eigendecomposition serves every white part, and the best scale has a closed form.

    Args:
        kernel: Of the training points. It is overwritten.
        targets: A row for each point.
        outputs: How many of their columns are free.
        white: A fixed white part; by default it is fitted.
    """
    size = float(kernel.diagonal().mean())
    spectrum = Spectrum(kernel)
    values = spectrum.values.clamp(min=0).cpu().numpy()
    squares = spectrum.to_eigenbasis(targets).square().sum(dim=1).cpu().numpy()

    def at(white: float) -> Evidence:
        if not (variances := values + white).min() > 1e-15 * values[-1]:
            return Evidence(math.nan, white, -math.inf)
        scale = max(float(np.mean(squares / variances)) / outputs, 1e-300)
        spread = math.log(2 * math.pi * scale) + float(np.log(variances).mean())
        return Evidence(scale, white, -(spread + 1) / 2)

    if white is None:
        white = size * maximise(
            lambda share: at(size * share).log_likelihood, WHITE_RANGE, 49, 1e-4
        )
    return at(white)


def singular(white: float) -> ConvergenceError:
    return ConvergenceError(
        f"the kernel matrix is singular with white={white:g}; raise white, or leave it to be fitted"
    )


def maximise(
    score: Callable[[float], float], limits: tuple[float, float], steps: int, tolerance: float
) -> float:
    """The best of a geometric grid, refined between its neighbours to a relative `tolerance`."""
    grid = np.linspace(math.log(limits[0]), math.log(limits[1]), steps)
    scores = [score(math.exp(point)) for point in grid]
    best = int(np.argmax(scores))
    refined = minimize_scalar(
        lambda point: -max(score(math.exp(point)), -1e30),
        bounds=(grid[max(best - 1, 0)], grid[min(best + 1, steps - 1)]),
        options={"xatol": tolerance},
    )
    return math.exp(refined.x if -refined.fun > scores[best] else grid[best])
