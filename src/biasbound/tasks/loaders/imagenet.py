"""A seeded subset of the user's copy of ImageNet, or of any folders laid out like it."""

import inspect
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from biasbound.support.checks import whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.support.progress import progress
from biasbound.tasks.image_folder import channels_first, list_images, read_image
from biasbound.tasks.images import stratified_order, unit_scale
from biasbound.tasks.task import Task

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_CROP_SHARE = 224 / 256  # of the shorter side


class _Subset(NamedTuple):
    paths: list[Path]
    labels: np.ndarray
    available: int  # images in the whole folder
    classes: np.ndarray  # of the whole folder
    random: np.random.Generator  # goes on to place the crops


def load(
    *,
    train_folder: str | Path,
    test_folder: str | Path,
    train: int | None = 10_000,
    test: int | None = 1_000,
    resolution: int = 64,
    seed: int = 0,
) -> Task:
    """Each image gives one square crop at a seeded place, with ImageNet's normalisation.

    Both folders hold one folder for each class. A subset keeps the classes' shares, and a larger
    one begins with the smaller.
    """
    whole_number(resolution, "resolution")
    training, testing = _subsets(train_folder, test_folder, train, test, seed)
    note = (
        f"Not the full ImageNet task: {len(training.paths):,} of {training.available:,} training "
        f"and {len(testing.paths):,} of {testing.available:,} test images from the given folders "
        f"(seed {seed}), each as one fixed crop resized to {resolution} pixels, with ImageNet's "
        "normalisation."
    )
    return Task(
        _crops(training.paths, resolution, training.random),
        training.labels,
        _crops(testing.paths, resolution, testing.random),
        testing.labels,
        name="imagenet",
        notes=(note,),
        classes=training.classes,
    )


def used_files(**options: Any) -> list[Path]:
    """The images that `load` reads with these options: some thousands of ImageNet's 1.3 million."""
    given = inspect.signature(load).bind(**options)
    given.apply_defaults()
    del given.arguments["resolution"]
    return [path for subset in _subsets(**given.arguments) for path in subset.paths]


def _subsets(
    train_folder: str | Path,
    test_folder: str | Path,
    train: int | None,
    test: int | None,
    seed: int,
) -> tuple[_Subset, _Subset]:
    """Chosen by the files' names alone."""
    train_random, test_random = np.random.default_rng(whole_number(seed, "seed", 0)).spawn(2)
    train_root, test_root = Path(train_folder).expanduser(), Path(test_folder).expanduser()
    if train_root.resolve() == test_root.resolve():
        raise SettingError(f"train_folder and test_folder are both {train_root}")
    if any(test_root.glob("ILSVRC2012_val_*")):
        raise DataError(
            f"{test_root} holds ImageNet's validation images as they are distributed, without "
            "their classes. Move each into a folder named after its class, such as n01440764: "
            "docs/datasets.md shows how, under ImageNet"
        )
    train_paths, y_train = list_images(train_root)
    test_paths, y_test = list_images(test_root)
    if (unseen := np.setdiff1d(y_test, y_train)).size:
        raise DataError(f"{test_root / unseen[0]} is a class that {train_root} lacks")
    return (
        _choose(train_paths, y_train, train, "train", train_random),
        _choose(test_paths, y_test, test, "test", test_random),
    )


def _choose(
    paths: list[Path], labels: np.ndarray, count: int | None, name: str, random: np.random.Generator
) -> _Subset:
    if count is not None and whole_number(count, name) > len(labels):
        raise SettingError(f"{name} is {count:,}, but {name}_folder has {len(labels):,} images")
    chosen = stratified_order(labels, random)[:count]
    own = [paths[index] for index in chosen]
    return _Subset(own, labels[chosen], len(paths), np.unique(labels), random)


def _crops(paths: list[Path], resolution: int, random: np.random.Generator) -> np.ndarray:
    crops = np.empty((len(paths), 3, resolution, resolution), np.float32)
    with progress("Reading images", len(paths)) as advance:
        for crop, path in zip(crops, paths, strict=True):
            image = read_image(path)
            side = _CROP_SHARE * min(image.size)
            left, top = random.random(2) * (np.array(image.size) - side)
            box = left, top, left + side, top + side
            small = image.resize((resolution, resolution), Image.Resampling.BILINEAR, box)
            crop[:] = (unit_scale(channels_first(small)) - _MEAN) / _DEVIATION
            advance(1)
    return crops
