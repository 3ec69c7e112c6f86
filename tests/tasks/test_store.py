import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from biasbound.support.errors import ArtifactError
from biasbound.support.records import write_arrays
from biasbound.tasks.images import unit_scale
from biasbound.tasks.store import read_task, save_task
from biasbound.tasks.task import Task


def image_task():
    x = unit_scale(np.arange(400_000).astype(np.uint8).reshape(4, 1, 100, 1000))
    return Task(x, ["é", "b", "c", "b"], x[:1], ["c"], name="my task", notes=("One.", "Two."))


def assert_same(read, task):
    assert (read.name, read.kind, read.notes) == (task.name, task.kind, task.notes)
    for field in ("x_train", "x_test", "y_train", "y_test", "targets_train", "targets_test"):
        ours, theirs = getattr(read, field), getattr(task, field)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes()


@given(
    st.sampled_from([np.float32, np.float64, np.int16, np.uint8, bool]).flatmap(
        lambda dtype: arrays(dtype, (3, 2), elements={"allow_nan": False, "allow_infinity": False})
    )
)
def test_a_task_comes_back_bit_for_bit(tmp_path_factory, x):
    task = Task(x, np.eye(3), x[::-1], np.eye(3), "regression")
    save_task(task, path := tmp_path_factory.getbasetemp() / "task.npz")
    assert_same(read_task(path), task)


@pytest.mark.parametrize(("last", "bytes_each"), [(1.0, 1), (0.5, 4), (-0.0, 4), (256 / 255, 4)])
def test_only_exact_pixels_are_stored_as_bytes(tmp_path, last, bytes_each):
    task = image_task()
    task.x_train.flat[-1] = last
    save_task(task, tmp_path / "task.npz")
    assert_same(read_task(tmp_path / "task.npz"), task)
    expected = task.x_train.size * bytes_each + task.x_test.size
    assert (tmp_path / "task.npz").stat().st_size == pytest.approx(expected, rel=0.01)


def test_a_subset_keeps_its_outputs(tmp_path):
    save_task(task := image_task().subset(train=1), tmp_path / "task.npz")
    assert_same(read_task(tmp_path / "task.npz"), task)


def test_the_bytes_depend_on_neither_the_time_nor_the_memory_layout(tmp_path, monkeypatch):
    save_task(task := image_task(), tmp_path / "first.npz")
    monkeypatch.setattr(time, "time", lambda: 1e9)
    task.x_train = np.asfortranarray(task.x_train)
    save_task(task, tmp_path / "second.npz")
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "second.npz").read_bytes()


def test_a_damaged_or_foreign_file_is_named(tmp_path):
    save_task(image_task(), path := tmp_path / "task.npz")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(ArtifactError, match="not a readable array file"):
        read_task(path)
    write_arrays(path, {"losses": np.ones(3)})
    with pytest.raises(ArtifactError, match="not a stored task"):
        read_task(path)
