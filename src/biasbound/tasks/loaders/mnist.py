"""MNIST's handwritten digits and Fashion-MNIST's clothes, each from four IDX files."""

from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError
from biasbound.tasks.archives import read_expanded
from biasbound.tasks.idx import idx_array
from biasbound.tasks.images import Split, image_task
from biasbound.tasks.task import Task

_MOST_BYTES = 48_000_000


def load(folder: Path, *, train: int | None = None, test: int | None = None) -> Task:
    """The first `train` and `test` images, by default all."""
    return image_task("mnist", _split(folder, "train"), _split(folder, "t10k"), train, test)


def load_fashion(folder: Path, *, train: int | None = None, test: int | None = None) -> Task:
    """The first `train` and `test` images, by default all."""
    return image_task("fashion-mnist", _split(folder, "train"), _split(folder, "t10k"), train, test)


def _split(folder: Path, prefix: str) -> Split:
    images = _read_bytes(folder / f"{prefix}-images-idx3-ubyte.gz", 3)
    labels = _read_bytes(folder / f"{prefix}-labels-idx1-ubyte.gz", 1)
    return images[:, None], labels.astype(np.int64)


def _read_bytes(path: Path, dimensions: int) -> np.ndarray:
    values = idx_array(read_expanded(path, _MOST_BYTES), str(path))
    if (values.dtype, values.ndim) != (np.uint8, dimensions):
        raise DataError(f"{path} does not hold bytes in {dimensions} dimensions")
    return values
