"""IDX, the format of MNIST and its relatives: images in one file and labels in another."""

import math

import numpy as np

from biasbound.support.checks import finite_array
from biasbound.support.errors import DataError
from biasbound.tasks.files import limits
from biasbound.tasks.files.points import Points
from biasbound.tasks.files.sources import Source, idx_labels_path
from biasbound.tasks.images import unit_scale

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(source: Source) -> np.ndarray:
    if source.format != "idx":
        raise DataError(f"{source.name} is not an IDX file")
    with source.open() as file:
        *_, code, dimensions = file.read(4)
        dtype = np.dtype(_TYPES[code])
        shape = [int.from_bytes(file.read(4)) for _ in range(dimensions)]
        size = math.prod(shape) * dtype.itemsize
        limits.check_size(size, source.limit, source.name)
        limits.check_memory(math.prod(shape) * max(4, dtype.itemsize), source.name)
        content = file.read(size + 1)
    if len(content) != size or not size:
        raise DataError(f"{source.name} does not hold the shape {shape} that its header declares")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))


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
