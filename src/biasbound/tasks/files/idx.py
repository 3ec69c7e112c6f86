"""IDX, the format of MNIST and its relatives: images in one file and labels in another."""

import math

import numpy as np

from biasbound.support.checks import finite_array
from biasbound.support.errors import DataError
from biasbound.tasks.files import limits
from biasbound.tasks.files.points import Points
from biasbound.tasks.files.sources import Source, idx_labels_path
from biasbound.tasks.idx import idx_array, idx_header
from biasbound.tasks.images import unit_scale


def read_idx(source: Source) -> np.ndarray:
    header = idx_header(source.head, source.name)
    limits.check_size(header.file_size, source.limit, source.name)
    limits.check_memory(math.prod(header.shape) * max(4, header.dtype.itemsize), source.name)
    with source.open() as file:
        return idx_array(file.read(header.file_size + 1), source.name)


def read_idx_points(source: Source) -> Points:
    labels_path = idx_labels_path(source.path)
    if labels_path is None:
        raise DataError(
            f"{source.name} has no labels file beside it. Give the images, named as in MNIST: "
            "NAME-images-idx3-ubyte goes with NAME-labels-idx1-ubyte"
        )
    x, y = finite_array(read_idx(source), source.name), read_idx(Source(labels_path))
    if y.shape != (len(x),):
        raise DataError(
            f"{source.name} has {len(x):,} images, but {labels_path} has shape {y.shape}"
        )
    notes = []
    if x.dtype == np.uint8:
        x, notes = unit_scale(x), ["Pixels were divided by 255."]
    y = y if y.dtype.kind == "f" else y.astype(np.int64)
    return Points(x, y, str(labels_path), "labels", notes)
