"""A supervised task: training and test points with their targets."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from biasbound.support.advice import option
from biasbound.support.checks import as_array, finite_array, one_of, whole_number
from biasbound.support.errors import DataError, SettingError

KINDS = ("classification", "regression")
# More distinct integers than this are as likely to be counts as classes.
_MOST_INFERRED_CLASSES = 100


class Task:
    """Training and test points.

    Inputs keep their shape and scale. Classes become one-hot targets, one output each.

    Args:
        x_train, x_test: The inputs, one for each point, as arrays or tensors.
        y_train, y_test: A label, or one or more regression targets, for each point.
        kind: "classification" or "regression". By default, text and integer labels are classes and
            floats are regression targets; a doubtful case is refused.
        name: What results call the task.
        notes: How the data differ from the dataset that `name` suggests. They are printed with
            every result.
        classes: The outputs, where `y_train` lacks some.
    """

    # Where `load_files` chose the test points: true for those, in the order of the file.
    held_out: np.ndarray | None = None

    def __init__(
        self,
        x_train: Any,
        y_train: Any,
        x_test: Any,
        y_test: Any,
        kind: str | None = None,
        *,
        name: str = "task",
        notes: tuple[str, ...] = (),
        classes: Any = None,
    ) -> None:
        self.name, self.notes = name, (notes,) if isinstance(notes, str) else tuple(notes)
        if (order := _column_order(x_train, x_test)) is not None:
            x_test = x_test.iloc[:, order]
            self.notes += ("The columns of x_test were put in the order of those of x_train.",)
        self.x_train, self.x_test = _inputs(x_train, "x_train"), _inputs(x_test, "x_test")
        if self.x_train.shape[1:] != self.x_test.shape[1:]:
            raise DataError(
                f"a point of x_train has shape {self.x_train.shape[1:]}, "
                f"but a point of x_test has shape {self.x_test.shape[1:]}"
            )
        self.y_train = _labels(y_train, "y_train", len(self.x_train))
        self.y_test = _labels(y_test, "y_test", len(self.x_test))
        if (self.y_train.dtype.kind == "U") != (self.y_test.dtype.kind == "U"):
            raise DataError("one of y_train and y_test holds text and the other numbers")
        if self.y_train.shape[1:] != self.y_test.shape[1:]:
            raise DataError(
                f"y_train has shape {self.y_train.shape} and y_test {self.y_test.shape}: "
                "their outputs differ"
            )
        if kind is None and classes is not None:
            kind = "classification"
        elif kind is None:
            kind = infer_kind(np.concatenate([self.y_train, self.y_test]))
        self.kind = one_of(kind, "kind", KINDS)
        self.classes: np.ndarray | None = None
        if self.kind == "classification":
            self.classes = _classes(self.y_train, self.y_test, classes)
        elif classes is not None:
            raise SettingError("classes are given, but kind is 'regression'")
        elif self.y_train.dtype.kind == "U":
            raise DataError("kind='regression' needs numbers, but the labels are text")

    @property
    def n_train(self) -> int:
        return len(self.x_train)

    @property
    def n_test(self) -> int:
        return len(self.x_test)

    @property
    def features(self) -> int:
        return int(np.prod(self.x_train.shape[1:]))

    @property
    def outputs(self) -> int:
        if self.classes is not None:
            return len(self.classes)
        return int(np.prod(self.y_train.shape[1:]))

    @property
    def targets_train(self) -> np.ndarray:
        """What a hypothesis should output: float64 of shape (n_train, outputs)."""
        return self._targets(self.y_train)

    @property
    def targets_test(self) -> np.ndarray:
        return self._targets(self.y_test)

    def subset(self, train: int | None = None, test: int | None = None) -> Task:
        """The first `train` and `test` points. Outputs stay, even for a class that drops out.

        Args:
            train, test: How many to keep. By default, all.
        """
        for name, count, size in (("train", train, self.n_train), ("test", test, self.n_test)):
            if count is not None and whole_number(count, name) > size:
                raise SettingError(f"{name} is {count:,}, but {self.name} has {size:,} such points")
        part = copy.copy(self)
        part.x_train, part.y_train = self.x_train[:train], self.y_train[:train]
        part.x_test, part.y_test = self.x_test[:test], self.y_test[:test]
        part.held_out = None
        return part

    def __repr__(self) -> str:
        return (
            f"Task({self.name!r}, {self.kind}, train={self.n_train}, test={self.n_test}, "
            f"shape={self.x_train.shape[1:]}, outputs={self.outputs})"
        )

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return labels.reshape(len(labels), -1).astype(np.float64)
        return (labels[:, None] == self.classes).astype(np.float64)


def _is_frame(values: Any) -> bool:
    return hasattr(values, "iloc") and hasattr(values, "columns")


def _column_order(train: Any, test: Any) -> list[int] | None:
    """Where each training column is in the test DataFrame, if any is in another place."""
    if not (_is_frame(train) and _is_frame(test)):
        return None
    ours, theirs = list(train.columns), list(test.columns)
    shared = set(ours) & set(theirs)
    if len(ours) != len(theirs) or all(
        a == b or a not in shared for a, b in zip(ours, theirs, strict=True)
    ):
        return None
    if len(shared) < len(ours):
        raise DataError(f"the columns of x_train ({ours}) and of x_test ({theirs}) differ")
    return test.columns.get_indexer(ours).tolist()


def _inputs(values: Any, name: str) -> np.ndarray:
    _refuse_masked(values, name)
    try:
        array = finite_array(values, name)
    except DataError as error:
        if not _is_frame(values):
            raise
        raise DataError(
            f"{error}. biasbound.load_files takes a DataFrame with its labels, and can encode "
            "categories and fill missing values"
        ) from None
    if array.ndim == 0 or array.size == 0:
        raise DataError(f"{name} has shape {array.shape}; it needs a row of values for each point")
    return array


def _labels(values: Any, name: str, points: int) -> np.ndarray:
    _refuse_masked(values, name)
    array = as_array(values, name)
    if array.dtype.kind == "T" or (array.dtype.kind == "U" and array is not values):
        array = np.array(values, dtype=object)  # or a NaN among words would become the class "nan"
    if array.ndim == 0 or len(array) != points or array.size == 0:
        raise DataError(f"{name} has shape {array.shape}, but there are {points:,} points")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind == "O":
        is_text = [isinstance(label, str) for label in array.flat]
        if any(is_text) and not all(is_text):
            row = is_text.index(False)
            raise DataError(f"{name}[{row}] is {array.flat[row]!r} among text labels")
        array = as_array(array.tolist(), name)
    if array.dtype.kind == "S":
        try:
            array = np.strings.decode(array, "utf-8")
        except UnicodeDecodeError:
            raise DataError(f"{name} holds bytes that are not UTF-8; decode them first") from None
    return array if array.dtype.kind == "U" else finite_array(array, name)


def _refuse_masked(values: Any, name: str) -> None:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise DataError(f"{name} has masked values; fill them, or drop their points")


def is_one_hot(labels: np.ndarray) -> bool:
    return _is_binary_matrix(labels) and bool((labels.sum(axis=1) == 1).all())


def advice_on_label_rows(labels: np.ndarray) -> str:
    """For labels that should be classes, and have several values for each point."""
    if is_one_hot(labels):
        return "these are one-hot rows: give their argmax"
    regression = f"use {option('kind', 'regression')} to take each value as an output"
    if _is_binary_matrix(labels):
        return f"a point may have several classes or none (multi-label): {regression}"
    return regression if labels.dtype.kind != "U" else "give one of the columns"


def _is_binary_matrix(labels: np.ndarray) -> bool:
    return labels.ndim == 2 and labels.dtype.kind != "U" and bool(np.isin(labels, (0, 1)).all())


def infer_kind(labels: np.ndarray) -> str:
    if labels.dtype.kind in "Ub" and labels.ndim == 1:
        return "classification"
    distinct = np.unique(labels)
    few = len(distinct) <= _MOST_INFERRED_CLASSES
    if labels.dtype.kind == "f":
        if not few or (distinct != np.round(distinct)).any():
            return "regression"
        doubt = f"floats that take only {len(distinct)} whole values"
    elif labels.ndim > 1:
        raise DataError(
            f"the labels are not floats, and have shape {labels.shape[1:]} for each point; "
            + advice_on_label_rows(labels)
        )
    elif few:
        return "classification"
    else:
        doubt = f"{len(distinct):,} distinct integers"
    remedy = f"use {option('kind', 'classification')} or {option('kind', 'regression')}"
    raise DataError(
        f"the labels are {doubt}: {remedy if labels.ndim == 1 else advice_on_label_rows(labels)}"
    )


def _classes(y_train: np.ndarray, y_test: np.ndarray, listed: Any) -> np.ndarray:
    if y_train.ndim != 1:
        raise DataError(
            f"kind='classification' needs one label for each point, not shape {y_train.shape[1:]}; "
            + advice_on_label_rows(y_train)
        )
    if listed is not None and as_array(listed, "classes").ndim != 1:
        raise DataError(f"classes must list the labels, as range(10) does, not be {listed!r}")
    source = "y_train" if listed is None else "classes"
    classes = np.unique(y_train if listed is None else _labels(listed, source, len(listed)))
    if len(classes) < 2:
        raise DataError(f"{source} holds the single class {classes[0].item()!r}; two are needed")
    for name, labels in (("y_train", y_train), ("y_test", y_test)):
        same_type = (labels.dtype.kind == "U") == (classes.dtype.kind == "U")
        if (unseen := np.flatnonzero(~(np.isin(labels, classes) & same_type))).size:
            row = int(unseen[0])
            raise DataError(f"{name}[{row}] is {labels[row].item()!r}, a class that {source} lacks")
    return classes
