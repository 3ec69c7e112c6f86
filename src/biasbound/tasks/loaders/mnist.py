"""MNIST's handwritten digits, from the four IDX files."""

import math
from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError
from biasbound.tasks.archives import read_expanded
from biasbound.tasks.images import Split, image_task
from biasbound.tasks.task import Task

_MOST_BYTES = 48_000_000


def load(folder: Path, *, train: int | None = None, test: int | None = None) -> Task:
    """The first `train` and `test` images, by default all."""
    return image_task("mnist", _split(folder, "train"), _split(folder, "t10k"), train, test)


def _split(folder: Path, prefix: str) -> Split:
    images = _read_idx(folder / f"{prefix}-images-idx3-ubyte.gz", 3)
    labels = _read_idx(folder / f"{prefix}-labels-idx1-ubyte.gz", 1)
    return images[:, None], labels.astype(np.int64)


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    content, header = read_expanded(path, _MOST_BYTES), 4 + 4 * dimensions
    shape = [int.from_bytes(content[start : start + 4]) for start in range(4, header, 4)]
    if content[:4] != bytes([0, 0, 8, dimensions]) or len(content) != header + math.prod(shape):
        raise DataError(f"{path} is not a whole IDX file of bytes in {dimensions} dimensions")
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)
