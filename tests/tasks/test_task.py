import numpy as np
import pandas as pd
import pytest

from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.task import Task

X = np.arange(24).reshape(4, 2, 3)
Y = [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        ([7, -1, 7, 30], [1, 0, 1, 2]),
        ([[7], [-1], [7], [30]], [1, 0, 1, 2]),
        (["b", "a", "b", "c"], [1, 0, 1, 2]),
        ([b"b", b"a", b"b", b"c"], [1, 0, 1, 2]),
        ([word.encode() for word in "éaéü"], [1, 0, 1, 2]),
        (np.array(list("babc"), "T"), [1, 0, 1, 2]),
        (pd.Series(list("babc"), dtype="category"), [1, 0, 1, 2]),
        (pd.Series([7, -1, 7, 30], dtype="Int64"), [1, 0, 1, 2]),
        ([True, False, True, True], [1, 0, 1, 1]),
    ],
)
def test_classes_become_one_hot_rows_in_sorted_order(labels, columns):
    task = Task(X, labels, X[:1], labels[:1])
    assert (task.kind, task.features, task.outputs) == ("classification", 6, max(columns) + 1)
    np.testing.assert_array_equal(task.targets_train, np.eye(task.outputs)[columns])
    np.testing.assert_array_equal(task.targets_test, task.targets_train[:1])
    np.testing.assert_array_equal(task.x_train, X, strict=True)


@pytest.mark.parametrize("shape", [(4,), (4, 1), (4, 3), (4, 2, 2)])
def test_floats_are_regression_targets(shape):
    y = np.random.default_rng(0).random(shape, np.float32)
    task = Task(X, y, X, y)
    assert (task.kind, task.outputs, task.targets_test.dtype) == ("regression", y[0].size, "f8")
    np.testing.assert_array_equal(task.targets_train, y.reshape(4, -1))


@pytest.mark.parametrize("y", [np.array(Y, float), np.arange(101), np.eye(4, dtype=int)])
def test_a_doubtful_kind_must_be_given(y):
    x = np.zeros((len(y), 1))
    with pytest.raises(DataError, match=r"use kind=|argmax"):
        Task(x, y, x, y)
    assert Task(x, y, x, y, "regression").outputs == y[0].size


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_train": np.where(X == 8, np.nan, X)}, r"x_train\[1, 0, 2\] is nan"),
        ({"x_train": [[1, 2], [3]]}, "not a rectangular array"),
        ({"x_train": X * 1j}, "real numbers"),
        ({"x_test": X[:0], "y_test": []}, "x_test has shape"),
        ({"x_test": X[:, 0]}, r"x_test has shape \(3,\)"),
        ({"y_test": Y[:3]}, "there are 4 points"),
        ({"y_test": [0, 1, 2, 1]}, r"y_test\[2\] is 2, a class that y_train lacks"),
        ({"y_test": list("0101")}, "text and the other numbers"),
        ({"y_train": [0, 1, None, 1]}, "y_train"),
        ({"y_train": ["a", None, "b", "a"]}, r"y_train\[1\] is None among text"),
        ({"y_train": ["a", np.nan, "b", "a"]}, r"y_train\[1\] is nan among text"),
        ({"y_train": [b"\xff"] * 4}, "y_train holds bytes that are not UTF-8"),
        ({"y_train": np.ma.masked_equal([0, 1, -9, 1], -9)}, "y_train has masked values"),
        ({"x_test": np.ma.masked_equal(X, 3)}, "x_test has masked values"),
        ({"y_train": [1] * 4}, "single class 1"),
        ({"y_train": np.eye(4), "y_test": np.eye(4), "kind": "classification"}, "argmax"),
        ({"y_train": list("abab"), "y_test": list("abab"), "kind": "regression"}, "needs numbers"),
        ({"y_train": [list("ab")] * 4, "y_test": [list("ab")] * 4}, "for each point"),
        ({"classes": [1, 2]}, r"y_train\[0\] is 0, a class that classes lacks"),
        ({"classes": ["0", "1"]}, "a class that classes lacks"),
        ({"classes": 2}, "classes must list the labels"),
    ],
)
def test_bad_data_are_named(changes, message):
    with pytest.raises(DataError, match=message):
        Task(**{"x_train": X, "y_train": Y, "x_test": X, "y_test": Y, **changes})


def test_listed_classes_add_outputs():
    task = Task(X, [1] * 4, X, [2] * 4, classes=range(3), notes="One note.")
    assert (task.targets_test[0].tolist(), task.notes) == ([0, 0, 1], ("One note.",))
    with pytest.raises(SettingError, match="kind is 'regression'"):
        Task(X, Y, X, Y, "regression", classes=range(3))


def test_a_subset_is_the_first_points_with_every_output():
    task = Task(X, [2, 1, 0, 1], X, Y)
    part = task.subset(train=1)
    assert (part.targets_train.tolist(), part.n_test, task.n_train) == ([[0, 0, 1]], 4, 4)
    for count in (0, -1, 5, 2.0):
        with pytest.raises(SettingError, match="test"):
            task.subset(test=count)


def test_the_columns_of_dataframes_are_matched_by_name():
    frame = pd.DataFrame({"a": [1.0, 2], "b": pd.array([3, 4], "Int64"), "c": [True, False]})
    labels = pd.Series(["u", "v"], dtype="category")
    task = Task(frame, labels, frame[["c", "a", "b"]], labels)
    assert task.x_test.tolist() == task.x_train.tolist() == [[1, 3, 1], [2, 4, 0]]
    with pytest.raises(DataError, match="differ"):
        Task(frame, labels, frame.set_axis(["b", "a", "d"], axis=1), labels)
    with pytest.raises(DataError, match=r"'north'.*load_files"):
        Task(frame.assign(a="north"), labels, frame, labels)


@pytest.mark.parametrize("dtype", [int, float, bool])
@pytest.mark.parametrize("kind", [None, "classification"])
def test_several_labels_for_a_point_are_not_taken_for_one_hot_rows(dtype, kind):
    x, y = np.eye(3), np.array([[1, 1], [0, 1], [0, 0]], dtype)
    with pytest.raises(DataError, match=r"multi-label\): use kind='regression'"):
        Task(x, y, x, y, kind)
    assert Task(x, y, x, y, "regression").outputs == 2
