"""A task from the user's own files."""

from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError, ResourceError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import fold, listed
from biasbound.tasks.files.points import Names, Points, Reading
from biasbound.tasks.files.prepare import split_mask, standardised
from biasbound.tasks.files.read import read_points
from biasbound.tasks.task import Task, infer_kind


def load_files(
    train: str | Path,
    test: str | Path | None = None,
    *,
    label: Names = None,
    kind: str | None = None,
    test_share: float = 0.2,
    seed: int = 0,
    standardise: bool = False,
    ignore: Names = (),
    keep: Names = (),
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int = 0,
    image_size: int | None = None,
    name: str | None = None,
) -> Task:
    """Read tables, NPZ files, IDX files or image folders, as `biasbound bits` does.

    The keywords are that command's data options. The task's `notes` say what was done to the data.

    Args:
        train: The training points, or all points if there is no `test`.
        test: The test points.
        label: The column or columns with the labels.
        kind: "classification" or "regression". By default it is inferred.
        test_share, seed: Without test points, this share is held out, chosen by `seed`.
        standardise: Give each feature mean 0 and deviation 1 on the training points.
        ignore: Columns that are not features.
        keep: Columns to take as they are, though they look like a row index or a missing label.
        header, separator, decimal, encoding, skip_rows: A table's format. By default it is
            detected.
        image_size: Resize every image to a square of this many pixels.
        name: What results call the task. By default, the name of `train`.
    """
    reading = Reading.of(
        label=label,
        kind=kind,
        ignore=ignore,
        keep=keep,
        image_size=image_size,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        skip_rows=skip_rows,
    )
    parts = read_points(train, test, reading)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    kind = _settle_kind(parts, kind)
    if kind == "classification":
        notes += _check_classes(parts)
    if len(parts) == 2:
        (x_train, y_train), (x_test, y_test) = ((part.x, part.y) for part in parts)
    else:
        x, y = parts[0].x, parts[0].y
        is_test = split_mask(len(x), test_share, seed, y if kind == "classification" else None)
        x_train, y_train, x_test, y_test = x[~is_test], y[~is_test], x[is_test], y[is_test]
        notes.append(f"{len(x_test):,} of {len(x):,} points were held out, with seed {seed}.")
    if standardise:
        x_train, x_test = standardised(x_train, x_test)
        notes.append("Features were standardised by the training points' means and deviations.")
    name = name or Path(train).name or str(train)
    task = Task(x_train, y_train, x_test, y_test, kind, name=name, notes=tuple(notes))
    task.held_out = None if len(parts) == 2 else is_test
    return task


def _settle_kind(parts: list[Points], kind: str | None) -> str:
    texts = [part for part in parts if part.y.dtype.kind == "U"]
    if texts and kind == "regression":
        raise DataError(f"{texts[0].where_label(0)} is text, but --kind regression needs numbers")
    for part in parts if texts else []:
        part.y = part.y.astype(str, copy=False)  # classes 1, 2 and "3+" may lack "3+" in one file
    if parts[0].y.shape[1:] != parts[-1].y.shape[1:]:
        raise DataError(
            f"the training labels have shape {parts[0].y.shape} and the test labels "
            f"{parts[-1].y.shape}: their outputs differ"
        )
    if kind is None and len(parts[0].labels) > 1:
        return "regression"
    try:
        return kind or infer_kind(np.concatenate([part.y for part in parts]))
    except DataError as error:
        raise DataError(f"{parts[0].file}, {parts[0].label_name}: {error} with --kind") from None


def _check_classes(parts: list[Points]) -> list[str]:
    """Refuse a class that only the test points have; return notes on classes that look mistyped."""
    train, test = parts[0], parts[-1]
    where = f"{train.file}, {train.label_name}"
    if train.y.ndim != 1:
        raise DataError(f"{where} has shape {train.y.shape}; for one-hot rows, save their argmax")
    classes, firsts, counts = np.unique(train.y, return_index=True, return_counts=True)
    if len(classes) < 2:
        raise DataError(f"{where}: every label is {classes[0].item()!r}; two classes are needed")
    if len(classes) > limits.CLASSES:
        raise ResourceError(
            f"{where} has {len(classes):,} classes, above the limit of {limits.CLASSES:,}. Check "
            "--label and --kind"
        )
    limits.check_memory(8 * len(train.y) * len(classes), f"one-hot targets for {where}")
    if (unseen := np.flatnonzero(~np.isin(test.y, classes))).size:
        raise DataError(
            f"{test.where_label(unseen[0])}: the class {test.y[unseen[0]].item()!r} is not among "
            f"the training classes ({listed([repr(name) for name in classes.tolist()])})"
        )
    notes = []
    if (lone := np.flatnonzero(counts == 1)).size:
        notes.append(
            f"Classes with a single point, perhaps mistyped: {len(lone):,}, such as "
            f"{classes[lone[0]].item()!r} ({train.where_label(firsts[lone[0]])})."
            + (
                " If they are measurements, pass --kind regression."
                if classes.dtype.kind in "iuf"
                else ""
            )
        )
    spellings: dict[str, str] = {}
    for name in map(str, classes):
        if (other := spellings.setdefault(fold(name), name)) != name:
            return [*notes, f"{other!r} and {name!r} were taken as different classes."]
    return notes
