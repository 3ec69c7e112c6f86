"""Checks of arguments and arrays that every public entry point shares."""

import math
import numbers
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.support.errors import DataError, SettingError

_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def as_array(values: Any, name: str) -> np.ndarray:
    """A NumPy view of a list, array or torch tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if str(values.dtype) == "torch.bfloat16":  # NumPy has no such type
            values = values.float()
        return values.numpy()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} is not a rectangular array: {error}") from None


def finite_array(values: Any, name: str) -> np.ndarray:
    """`as_array`, refusing anything but finite real numbers. The dtype is kept."""
    array = as_array(values, name)
    if array.dtype.kind == "O":
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must hold numbers only: {error}") from None
    if array.dtype.kind not in "biuf":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        where = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise DataError(f"{name}{list(where)} is {array[where]}; every value must be finite")
    return array


def whole_number(value: Any, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise SettingError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def positive_number(value: Any, name: str, *, allow_zero: bool = False) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not math.isfinite(value) or value < 0 or (value == 0 and not allow_zero):
        wanted = "zero or more" if allow_zero else "above zero"
        raise SettingError(f"{name} must be a finite number, {wanted}, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def figure_path(value: str | Path, name: str) -> Path:
    """A file that a figure can be written to."""
    path = Path(value)
    if path.suffix.lower() not in _FIGURE_SUFFIXES or path.is_dir():
        raise SettingError(
            f"{name} needs a file ending in {', '.join(_FIGURE_SUFFIXES)}, not {path}"
        )
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    if not existing.is_dir():
        raise SettingError(f"{name} {path} cannot be written: {existing} is not a folder")
    return path
