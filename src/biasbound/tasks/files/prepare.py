"""Splitting points, and what is then fitted on the training points alone."""

from typing import NamedTuple

import numpy as np

from biasbound.support.advice import option
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import listed
from biasbound.tasks.files.points import Points

# Squares of numbers within 2**±400 neither overflow nor vanish.
_SAFE_EXPONENT = 400


class Prepared(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    notes: list[str]


def split_mask(count: int, share: float, seed: int, classes: np.ndarray | None) -> np.ndarray:
    """True for a random `share` of the points. Each class keeps a point for training.

    The choice depends on the order of the points, but not on how their classes are spelled.
    """
    if positive_number(share, option("test_share")) >= 1:
        raise SettingError(f"{option('test_share')} must be below 1, such as 0.2, not {share!r}")
    order = np.random.default_rng(whole_number(seed, option("seed"), minimum=0)).permutation(count)
    groups = np.zeros(count) if classes is None else classes
    _, last_of_class = np.unique(groups[order[::-1]], return_index=True)
    candidates = np.delete(order, count - 1 - last_of_class)
    wanted = max(1, round(share * count))
    if wanted > len(candidates):
        reason = "" if classes is None else f" in {len(last_of_class):,} classes"
        raise DataError(
            f"{count:,} points{reason} are too few to hold out {wanted:,} and train on the rest. "
            f"Check {option('label')}, lower {option('test_share')} or give {option('test')}"
        )
    is_test = np.zeros(count, bool)
    is_test[candidates[:wanted]] = True
    return is_test


def filled(train: np.ndarray, test: np.ndarray, parts: list[Points], how: str) -> Prepared:
    """Missing numbers become the training points' mean or median, in place."""
    first, counts = parts[0], {}
    for place, column in enumerate(first.features):
        gaps = [np.isnan(x[:, place]) for x in (train, test)]
        if column in first.categories or not any(map(np.any, gaps)):
            continue
        if gaps[0].all():
            raise DataError(
                f"{first.file}: no training point has a value in column {column}. Leave it out "
                f"with {column.as_option('ignore')}"
            )
        known = train[~gaps[0], place]
        unit = _units(known)
        value = (np.mean if how == "mean" else np.median)(known / unit) * unit
        train[gaps[0], place] = test[gaps[1], place] = value
        counts[column] = sum(map(np.count_nonzero, gaps))
    each = listed([f"{count:,} in {column}" for column, count in counts.items()])
    note = f"Missing values were filled with the training points' {how}: {each}."
    return Prepared(train, test, [note] if counts else [])


def one_hot(train: np.ndarray, test: np.ndarray, parts: list[Points]) -> Prepared:
    """Each category among the training points becomes a feature, where its column stood.

    A missing value is a category of its own. One that only test points have sets no feature.
    """
    first, last = parts[0], parts[-1]
    codes: list[list[np.ndarray]] = []  # for each categorical column, of both splits
    places, sizes, notes = [], [], []
    for place, column in enumerate(first.features):
        if column not in first.categories:
            continue
        names = [*first.categories[column], None]
        test_names = [*last.categories[last.features[place]], None]
        in_train, in_test = (np.nan_to_num(x[:, place], nan=-1).astype(int) for x in (train, test))
        seen = {names[code]: new for new, code in enumerate(np.unique(in_train).tolist())}
        codes.append(
            [
                np.array([seen.get(name, -1) for name in each])[old]
                for each, old in ((names, in_train), (test_names, in_test))
            ]
        )
        places.append(place)
        sizes.append(len(seen))
        shown = listed(["(missing)" if name is None else repr(name) for name in seen])
        notes.append(f"Column {column} became {len(seen):,} features, one for each of {shown}.")
        if unseen := np.count_nonzero(codes[-1][1] < 0):
            notes.append(
                f"Test points whose category in column {column} no training point has, and which "
                f"have none of its features set: {unseen:,}."
            )
    widths = np.ones(train.shape[1], int)
    widths[places] = sizes
    limits.check_memory(8 * (len(train) + len(test)) * int(widths.sum()), "the encoded features")
    starts = np.cumsum(widths) - widths
    wide = [np.repeat(x, widths, axis=1) for x in (train, test)]
    for place, size, both in zip(places, sizes, codes, strict=True):
        for x, code in zip(wide, both, strict=True):
            x[:, starts[place] : starts[place] + size] = code[:, None] == np.arange(size)
    return Prepared(wide[0], wide[1], notes)


def standardised(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(x - mean) / deviation for each feature, by the training points alone.

    A feature that is constant in training is only centred.
    """
    dtype = np.float32 if train.dtype.itemsize <= 2 or train.dtype == np.float32 else np.float64
    # Rounding leaves a constant such as 0.1 with a tiny deviation, so compare the values.
    is_constant = (train == train[0]).all(axis=0)
    unit = _units(train)
    in_units = train if (unit == 1).all() else train / unit
    mean = in_units.mean(axis=0, dtype=np.float64)
    deviation = np.where(is_constant, 1.0, in_units.std(axis=0, dtype=np.float64))
    is_extreme_constant = is_constant & (unit != 1)
    mean = np.where(is_extreme_constant, train[0], mean)
    unit = np.where(is_extreme_constant, 1.0, unit)

    def scaled(x: np.ndarray) -> np.ndarray:
        centred = (x if (unit == 1).all() else x / unit) - mean
        centred /= deviation
        return centred.astype(dtype, copy=False)

    with np.errstate(over="ignore"):
        train, test = scaled(train), scaled(test)
    if not np.isfinite(test).all():
        raise DataError("a test point lies too far from the training points to be standardised")
    return train, test


def _units(x: np.ndarray) -> np.ndarray:
    """For each feature, 1 or, if its values are extreme, a power of two of their size."""
    largest = np.maximum(x.max(axis=0).astype(np.float64), -x.min(axis=0).astype(np.float64))
    _, exponent = np.frexp(largest)
    return np.where(abs(exponent) > _SAFE_EXPONENT, np.ldexp(0.5, exponent), 1.0)
