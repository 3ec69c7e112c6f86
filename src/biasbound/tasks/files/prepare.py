"""Splitting points into training and test sets, and standardising their features."""

import numpy as np

from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import DataError, SettingError


def split_mask(count: int, share: float, seed: int, classes: np.ndarray | None) -> np.ndarray:
    """True for a random `share` of the points. Each class keeps a point for training.

    The choice depends on the order of the points, but not on how their classes are spelled.
    """
    if positive_number(share, "--test-share") >= 1:
        raise SettingError(f"--test-share must be below 1, such as 0.2, not {share!r}")
    order = np.random.default_rng(whole_number(seed, "--seed", minimum=0)).permutation(count)
    groups = np.zeros(count) if classes is None else classes
    _, last_of_class = np.unique(groups[order[::-1]], return_index=True)
    candidates = np.delete(order, count - 1 - last_of_class)
    wanted = max(1, round(share * count))
    if wanted > len(candidates):
        reason = "" if classes is None else f" in {len(last_of_class):,} classes"
        raise DataError(
            f"{count:,} points{reason} are too few to hold out {wanted:,} and train on the rest. "
            "Check --label, lower --test-share or give --test"
        )
    is_test = np.zeros(count, bool)
    is_test[candidates[:wanted]] = True
    return is_test


def standardised(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(x - mean) / deviation for each feature, by the training points alone.

    A feature that is constant in training is only centred.
    """
    dtype = np.float32 if train.dtype.itemsize <= 2 or train.dtype == np.float32 else np.float64
    mean, deviation = train.mean(axis=0, dtype=np.float64), train.std(axis=0, dtype=np.float64)
    # Rounding leaves a constant such as 0.1 with a tiny deviation, so compare the values.
    deviation = np.where((train == train[0]).all(axis=0), 1.0, deviation)

    def scaled(x: np.ndarray) -> np.ndarray:
        centred = x - mean
        centred /= deviation
        return centred.astype(dtype, copy=False)

    return scaled(train), scaled(test)
