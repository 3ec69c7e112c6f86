"""Labelled points from one or two paths, whatever their format."""

import re
from pathlib import Path

from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.files.arrays import read_npz_points
from biasbound.tasks.files.columns import align, fold
from biasbound.tasks.files.folders import match_channels, read_folder_points
from biasbound.tasks.files.idx import read_idx_points
from biasbound.tasks.files.points import FOLDER_LABELS, Points, Reading
from biasbound.tasks.files.sources import Source
from biasbound.tasks.files.table_points import read_table_points


def read_points(train: str | Path, test: str | Path | None, reading: Reading) -> list[Points]:
    """[points], or [training points, test points] with their features in the same order."""
    parts = _read(train, reading, None)
    if test is not None:
        parts += _read(test, reading, parts[0])
        if len(parts) > 2:
            raise SettingError("an NPZ file that holds both splits needs no --test; leave it out")
    for name, error in parts[0].unmatched.items():
        if all(name in part.unmatched for part in parts):
            raise error
    if not any(part.features for part in parts):
        _refuse_table_options(parts[0], reading)
    if len(parts) == 2:
        _match(*parts)
    return parts


def _read(path: str | Path, reading: Reading, like: Points | None) -> list[Points]:
    if Path(path).is_dir():
        return [read_folder_points(Path(path), reading.image_size)]
    if reading.image_size is not None:
        raise SettingError(f"--image-size resizes a folder of images, which {path} is not")
    source = Source(path)
    if source.format == "npy":
        raise DataError(
            f"{source.name} is one array, so it has no labels. Save both, with "
            "numpy.savez(file, x=x, y=y)"
        )
    if source.format == "npz":
        return read_npz_points(source)
    if source.format == "idx":
        return [read_idx_points(source)]
    if re.match(rb'\s*(\[\s*[\[{]|\{\s*")', source.head):
        raise DataError(f"{source.name} is JSON. Save the data as CSV or NPZ")
    return [read_table_points(source, reading, like if like and like.features else None)]


def _refuse_table_options(points: Points, reading: Reading) -> None:
    other_labels = [name for name in reading.labels if fold(name) != fold(points.label_name)]
    given = {"--label": other_labels, "--ignore": reading.ignore, "--keep": reading.keep}
    for option, names in given.items():
        if names:
            raise SettingError(f"{option} picks a column of a table, which {points.file} is not")


def _match(train: Points, test: Points) -> None:
    if train.features and test.features:
        order = align(train.features, test.features, (train.file, test.file))
        if order != sorted(order):
            test.x, test.features = test.x[:, order], [test.features[place] for place in order]
    elif train.label_name == test.label_name == FOLDER_LABELS:
        match_channels(train, test)
    if train.x.shape[1:] != test.x.shape[1:]:
        remedy = "; pass --image-size" if train.label_name == FOLDER_LABELS else ""
        raise DataError(
            f"a training point in {train.file} has shape {train.x.shape[1:]}, but a test point in "
            f"{test.file} has shape {test.x.shape[1:]}{remedy}"
        )
