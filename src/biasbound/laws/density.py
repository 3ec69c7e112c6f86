"""The non-central chi-squared log-density, finite where SciPy's underflows."""

import math

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import gammaln, ive

_DEBYE_RADIUS = 40.0
_DEBYE_TERMS = 8
_SMALL_ARGUMENT = 2e-3


def _debye_coefficients() -> np.ndarray:
    """Row k holds u_k(p) / p^k in powers of p^2, from the recurrence DLMF 10.41.9."""
    p, u = Polynomial([0, 1]), Polynomial([1])
    table = np.zeros((_DEBYE_TERMS, _DEBYE_TERMS))
    for k in range(_DEBYE_TERMS):
        table[k, : k + 1] = u.coef[k::2]
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
    return table


_DEBYE = _debye_coefficients()


def ncx2_logpdf(x: np.ndarray, df: np.ndarray | float, nc: np.ndarray | float) -> np.ndarray:
    """ln[ exp(-(x + nc) / 2) (x / nc)^(v / 2) I_v(sqrt(nc x)) / 2 ],  v = df / 2 - 1,  x > 0.

    The arguments broadcast. Either of `df` and `nc` may be zero.
    """
    x, shape, nc = np.broadcast_arrays(x, np.asarray(df) / 2, nc)
    argument = np.sqrt(nc) * np.sqrt(x)
    large = np.hypot(shape - 1, argument) >= _DEBYE_RADIUS
    small = ~large & (argument < _SMALL_ARGUMENT)
    result = np.empty(x.shape)
    for where, formula in ((large, _debye), (small, _series), (~large & ~small, _bessel)):
        if where.any():
            result[where] = formula(x[where], shape[where], nc[where], argument[where])
    return result - math.log(2)


def _debye(x: np.ndarray, shape: np.ndarray, nc: np.ndarray, argument: np.ndarray) -> np.ndarray:
    order = shape - 1
    radius = np.hypot(order, argument)
    # In terms of this ratio, which is near 1 in the bulk, the large parts cancel on paper.
    ratio = x / (order + radius)
    exponent = order * (np.log(ratio) - (ratio - 1)) - nc * (ratio - 1) ** 2 / 2
    terms = np.vander((order / radius) ** 2, _DEBYE_TERMS, increasing=True) @ _DEBYE.T
    correction = (terms * np.vander(1 / radius, _DEBYE_TERMS, increasing=True)).sum(axis=1)
    return exponent + np.log(correction / np.sqrt(2 * math.pi * radius))


def _series(x: np.ndarray, shape: np.ndarray, nc: np.ndarray, argument: np.ndarray) -> np.ndarray:
    q = argument**2 / 4
    series = shape + q * (1 + q / (2 * (shape + 1)) * (1 + q / (3 * (shape + 2))))
    return (shape - 1) * np.log(x / 2) - (x + nc) / 2 - gammaln(shape + 1) + np.log(series)


def _bessel(x: np.ndarray, shape: np.ndarray, nc: np.ndarray, argument: np.ndarray) -> np.ndarray:
    exponent = (shape - 1) / 2 * (np.log(x) - np.log(nc)) - (np.sqrt(x) - np.sqrt(nc)) ** 2 / 2
    return exponent + np.log(ive(shape - 1, argument))
