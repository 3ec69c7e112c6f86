"""A folder with one subfolder of images for each class."""

from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError
from biasbound.tasks.files.columns import listed
from biasbound.tasks.files.labels import normal_label
from biasbound.tasks.files.limits import check_memory
from biasbound.tasks.files.points import FOLDER_LABELS, Points
from biasbound.tasks.image_folder import list_images, read_image, read_image_folder

_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder_points(folder: Path, size: int | None) -> Points:
    parts = sorted(part.name for part in folder.iterdir() if part.is_dir())
    if splits := [part for part in parts if part.lower() in {"train", "training"}]:
        others = [part for part in parts if part.lower() in _SPLIT_NAMES and part not in splits]
        if others:  # "train" alone may be a vehicle
            raise DataError(
                f"the subfolders of {folder} ({listed(parts)}) are splits, not classes. Give "
                f"{folder / splits[0]} as the data, and one of the others with --test"
            )
    _check_fits(folder, size)
    x, names = read_image_folder(folder, size)
    resized = "" if size is None else f" and resized to {size} x {size}"
    y = np.array([normal_label(name) for name in names])
    return Points(x, y, str(folder), FOLDER_LABELS, [f"Images were scaled to [0, 1]{resized}."])


def _check_fits(folder: Path, size: int | None) -> None:
    """Judged by the first image, before the others are read."""
    paths, _ = list_images(folder)
    first = read_image(paths[0])
    width, height = first.size if size is None else (size, size)
    what = f"{len(paths):,} images of {width} x {height} pixels (--image-size sets that)"
    check_memory(4 * len(paths) * len(first.getbands()) * width * height, what)


def match_channels(train: Points, test: Points) -> None:
    """A small test set can be all grey where the training set has colour, or the reverse."""
    if train.x.shape[1] != test.x.shape[1]:
        grey = min(train, test, key=lambda points: points.x.shape[1])
        grey.x = grey.x.repeat(3, axis=1)
