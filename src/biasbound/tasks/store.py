"""A task as one file. The same task always gives the same bytes."""

from pathlib import Path

import numpy as np

from biasbound.support.errors import ArtifactError, DataError
from biasbound.support.records import read_arrays, write_arrays
from biasbound.tasks.task import Task

_INPUTS = ("x_train", "x_test")
_AS_BYTES = "_over_255"
_VALUES_PER_BLOCK = 1 << 18


def save_task(task: Task, path: str | Path) -> None:
    arrays = {
        "name": np.array(task.name, dtype=str),
        "kind": np.array(task.kind),
        "notes": np.array(task.notes, dtype=str),
        "y_train": np.ascontiguousarray(task.y_train),
        "y_test": np.ascontiguousarray(task.y_test),
    }
    if task.classes is not None:  # a subset keeps outputs that its labels no longer show
        arrays["classes"] = task.classes
    for key in _INPUTS:
        x = np.ascontiguousarray(getattr(task, key))
        pixels = _exact_bytes(x)
        arrays.update({key: x} if pixels is None else {key + _AS_BYTES: pixels})
    write_arrays(Path(path), arrays)


def read_task(path: str | Path) -> Task:
    arrays = read_arrays(Path(path))
    try:
        x_train, x_test = (
            arrays[key] if key in arrays else _from_bytes(arrays[key + _AS_BYTES])
            for key in _INPUTS
        )
        return Task(
            x_train,
            arrays["y_train"],
            x_test,
            arrays["y_test"],
            str(arrays["kind"]),
            name=str(arrays["name"]),
            notes=tuple(arrays["notes"].tolist()),
            classes=arrays.get("classes"),
        )
    except KeyError as error:
        raise ArtifactError(f"{path} is not a stored task: it has no array {error}") from None
    except DataError as error:
        raise ArtifactError(f"{path} holds a damaged task: {error}") from None


def _from_bytes(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels, np.float32(255), dtype=np.float32)


def _exact_bytes(x: np.ndarray) -> np.ndarray | None:
    """The bytes that give `x` back bit for bit, if there are any."""
    if x.dtype != np.float32:
        return None
    values, pixels = x.reshape(-1), np.empty(x.size, np.uint8)
    for start in range(0, x.size, _VALUES_PER_BLOCK):
        block = slice(start, start + _VALUES_PER_BLOCK)
        pixels[block] = np.rint(values[block].clip(0, 1) * 255)
        if _from_bytes(pixels[block]).tobytes() != values[block].tobytes():
            return None
    return pixels.reshape(x.shape)
