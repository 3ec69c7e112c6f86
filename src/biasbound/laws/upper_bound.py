"""The upper bounds on inductive bias of Boopathy et al., ICML 2023, in bits.

They count the functions of bounded frequency on a sphere, and go by way of logarithms because the
counts pass 1e140. Distances are Euclidean, in the units of the inputs.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, logsumexp

from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import SettingError


def classification(
    *, points: int, dimension: int, classes: int, radius: float, margin: float, target: float
) -> float:
    """The bound for a classification task.

    Args:
        points: The number of training points.
        dimension: The inputs' intrinsic dimension.
        classes: Their number.
        radius: The largest norm of an input.
        margin: The least distance between inputs of different classes.
        target: The error to be reached.
    """
    classes = whole_number(classes, "classes", minimum=2)
    return _bound(
        log_points=math.log(whole_number(points, "points")),
        dimension=whole_number(dimension, "dimension"),
        manifolds=classes,
        log_outputs=math.log(classes - 1),
        output_bound=1.0,
        radius=positive_number(radius, "radius"),
        margin=positive_number(margin, "margin"),
        target=positive_number(target, "target"),
    )


def few_shot(
    *,
    ways: int,
    drawings: int,
    characters: Sequence[int],
    dimension: int,
    alphabet_dimension: int,
    radius: float,
    margin: float,
    target: float,
) -> float:
    """For one-shot tasks within an alphabet: the input is `ways` images, the output a classifier.

    Args:
        ways: The classes in an episode.
        drawings: The images of each character.
        characters: The number in each alphabet.
        dimension: The intrinsic dimension of all images.
        alphabet_dimension: That of one alphabet.
        radius: The largest norm of an input.
        margin: The least distance between inputs of different classes.
        target: The error to be reached.
    """
    ways = whole_number(ways, "ways", minimum=2)
    inner = whole_number(alphabet_dimension, "alphabet_dimension")
    radius, margin = positive_number(radius, "radius"), positive_number(margin, "margin")
    if not len(characters):
        raise SettingError("characters must give the size of at least one alphabet")
    choices = [_log_choose(max(whole_number(c, "characters"), ways), ways) for c in characters]
    pairs = ways * (ways - 1)
    return _bound(
        log_points=ways * math.log(whole_number(drawings, "drawings")) + float(logsumexp(choices)),
        dimension=whole_number(dimension, "dimension") + (ways - 1) * inner,
        manifolds=1,
        log_outputs=math.log(2 * pairs) + _log_harmonics(inner, _degree(inner, radius, margin)),
        output_bound=math.sqrt(pairs),
        radius=radius * math.sqrt(ways),
        margin=margin,
        target=positive_number(target, "target"),
    )


def control(*, points: int, margin: float, target: float) -> float:
    """(2 pi (2 pi / d)^2 - n) log2(4 pi^2 / (sqrt(3 n) d eps)), for a state of two dimensions.

    Args:
        points: n, the number of training points.
        margin: d, the finest distance between states that matters.
        target: eps, the error to be reached.
    """
    points, margin = whole_number(points, "points"), positive_number(margin, "margin")
    free = 2 * math.pi * (2 * math.pi / margin) ** 2 - points
    ratio = 4 * math.pi**2 / (math.sqrt(3 * points) * margin * positive_number(target, "target"))
    return max(free, 0.0) * max(math.log2(ratio), 0.0)


def _bound(
    *,
    log_points: float,
    dimension: int,
    manifolds: int,
    log_outputs: float,
    output_bound: float,
    radius: float,
    margin: float,
    target: float,
) -> float:
    """D (2 z E - n) log2(b D sqrt(z) K W / (R eps)), and 0 if either factor is negative.

    W = R sqrt(m / 6) (z area(S^m) / n)^(1 / m) is the distance from a test to a training point.
    """
    degree = _degree(dimension, radius, margin)
    log_free = math.log(2 * manifolds) + _log_harmonics(dimension, degree)
    half = (dimension + 1) / 2
    log_area = math.log(2 * manifolds) + half * math.log(math.pi) - math.lgamma(half)
    log_distance = math.log(dimension / 6) / 2 + (log_area - log_points) / dimension
    log_ratio = math.log(output_bound * math.sqrt(manifolds) * degree / target)
    log_ratio += log_outputs + log_distance
    if log_free <= log_points or log_ratio <= 0:
        return 0.0
    log_bits = log_outputs + log_free + math.log1p(-math.exp(log_points - log_free))
    with np.errstate(over="ignore"):
        return float(np.exp(log_bits + math.log(log_ratio / math.log(2))))


def _degree(dimension: int, radius: float, margin: float) -> float:
    """K, the degree of the spherical harmonic whose wavelength is the margin."""
    return (math.hypot(dimension - 1, 4 * math.pi * radius / margin) - (dimension - 1)) / 2


def _log_harmonics(dimension: int, degree: float) -> float:
    """ln E, where E = C(m + K, m) + C(m + K - 1, m) counts the harmonics up to degree K."""
    return _log_choose(dimension + degree, dimension) + math.log1p(degree / (dimension + degree))


def _log_choose(total: float, chosen: float) -> float:
    return -math.log1p(total) - float(betaln(total - chosen + 1, chosen + 1))
