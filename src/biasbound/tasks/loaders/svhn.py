"""SVHN's cropped digits, and a sample of them that never passes for the dataset."""

import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from biasbound.support.errors import DataError
from biasbound.tasks.images import Split, image_task, stratified_split
from biasbound.tasks.task import Task

_SPLIT_SIZES = {"train_32x32.mat": 73_257, "test_32x32.mat": 26_032}


def load(folder: Path, *, train: int | None = None, test: int | None = None) -> Task:
    """The first `train` and `test` images, by default all. The "extra" split is not used."""
    training, testing = (_read(folder / name, size) for name, size in _SPLIT_SIZES.items())
    return image_task("svhn", training, testing, train, test)


def load_sample(
    folder: Path,
    *,
    train: int | None = None,
    test: int | None = None,
    held_out: int = 2_000,
    seed: int = 0,
) -> Task:
    """`held_out` images form the test split; `train` and `test` take the first of each split."""
    images, labels = _read(folder / "sample_32x32.mat")
    training, testing = (
        (images[part], labels[part]) for part in stratified_split(labels, held_out, seed)
    )
    note = (
        f"Not the SVHN dataset: a sample of {len(labels):,} images, apparently from its test "
        f"split, divided with seed {seed}. Results are not comparable with SVHN's."
    )
    return image_task("svhn-sample", training, testing, train, test, (note,))


def _read(path: Path, size: int | None = None) -> Split:
    try:
        with path.open("rb") as file:
            stored = loadmat(file, variable_names=["X", "y"])
        images, labels = stored["X"], stored["y"].ravel()
    except (OSError, ValueError, LookupError, TypeError, MatReadError, zlib.error) as error:
        raise DataError(f"cannot read SVHN's X and y from {path}: {error}") from None
    if images.dtype != np.uint8 or images.shape != (32, 32, 3, len(labels)):
        raise DataError(f"{path} holds {images.dtype} of shape {images.shape}, not SVHN's images")
    if size is not None and len(labels) != size:
        raise DataError(f"{path} holds {len(labels):,} images, but that split of SVHN has {size:,}")
    return images.transpose(3, 2, 0, 1), labels.astype(np.int64) % 10  # 10 stands for the digit 0
