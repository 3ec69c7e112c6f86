"""A bandwidth from the data's own scale."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from biasbound.support.checks import finite_array, whole_number
from biasbound.support.errors import DataError


def median_distance(x: Any, *, points: int = 1000, seed: int = 0) -> float:
    """The median Euclidean distance between unequal rows of `x`.

    Args:
        x: The inputs, one for each point.
        points: With more rows than this, so many are drawn at random.
        seed: Fixes that draw.
    """
    array = finite_array(x, "x")
    points = whole_number(points, "points", minimum=2)
    rng = np.random.default_rng(whole_number(seed, "seed", minimum=0))
    if array.ndim == 0 or len(array) < 2 or array.size == 0:
        raise DataError(f"x has shape {array.shape}; a median distance needs two points or more")
    rows = array.reshape(len(array), -1)
    sample = rows
    if len(rows) > points:
        sample = rows[rng.choice(len(rows), points, replace=False)]
        if (sample == sample[0]).all():  # nearly all rows are one point: add the others
            sample = np.concatenate([sample, rows[(rows != sample[0]).any(axis=1)][:points]])
    distances = pdist(sample.astype(np.float64))
    if not distances.any():
        raise DataError("all points of x are equal, so they have no distance to set a bandwidth by")
    median = float(np.median(distances[distances > 0]))
    if not np.isfinite(median):
        raise DataError("distances between the points of x overflow; rescale them")
    return median
